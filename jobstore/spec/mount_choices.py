"""A mount as one line, KIND:NAME, which is how a launch fills a slot or changes what a job mounts."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath

from accounts.errors import Problem, Refused
from jobstore.spec.job import JobSpec
from jobstore.spec.mounts import READ_ONLY_KINDS, Mount
from jobstore.spec.scalars import shown

_NAMED = re.compile(r"(?P<kind>dataset|model|workspace|storage):(?P<name>[^,]+)(?:,(?P<mode>ro|rw))?")
_S3 = re.compile(r"(?:s3:)?(?P<name>s3://.+),connection=(?P<connection>[^,]+?)(?:,ro)?")
_FORMS = (
    "Write dataset:NAME[@N], model:NAME[@N], workspace:NAME[,ro], storage:NAME[,ro] "
    "or s3://BUCKET/PREFIX,connection=NAME."
)


def choice_of(mount: Mount) -> str:
    """Empty for a slot."""
    if mount.s3:
        return f"{mount.s3},connection={mount.connection}"
    return "" if mount.slot else f"{mount.kind}:{mount.name}"


def with_mounts(spec: JobSpec, choices: Mapping[str, str | None]) -> JobSpec:
    """By path. An empty choice removes a mount, but not a slot. A problem's field is mounts.PATH."""
    if not choices:
        return spec
    before = {mount.path: mount for mount in spec.mounts}
    after, problems = {path: mount.to_data() for path, mount in before.items()}, []
    for written, choice in choices.items():
        path = str(PurePosixPath(written.strip()))
        earlier, text = before.get(path), (choice or "").strip()
        if text and (chosen := _read(text, earlier)):
            after[path] = chosen | {"path": path}
        elif text:
            problems.append(Problem(f"{shown(text)} names nothing to mount.", f"mounts.{path}", _FORMS))
        elif earlier is None:
            problems.append(Problem(f"The job mounts nothing at {shown(path)}.", f"mounts.{path}"))
        elif not earlier.slot:
            after.pop(path, None)
    if problems:
        raise Refused(problems)
    try:
        return spec.with_settings({"mounts": list(after.values())})
    except Refused as refused:
        raise Refused(by_path(problem, list(after)) for problem in refused.problems) from None


def by_path(problem: Problem, paths: list[str]) -> Problem:
    """With the path of the mount that its field gives the number of."""
    found = re.match(r"mounts\.([0-9]+)", problem.field or "")
    return replace(problem, field=f"mounts.{paths[int(found[1])]}") if found else problem


def _read(text: str, earlier: Mount | None) -> dict[str, object] | None:
    if found := _S3.fullmatch(text):
        return {"s3": found["name"], "connection": found["connection"]}
    if not (found := _NAMED.fullmatch(text)):
        return None
    # What the job only reads stays read-only, whatever takes its place.
    inherited = found["kind"] in READ_ONLY_KINDS or bool(earlier and earlier.read_only)
    read_only = found["mode"] == "ro" if found["mode"] else inherited
    chosen: dict[str, object] = {found["kind"]: found["name"], "read_only": read_only}
    # Only the job's own name is made, so that a mistyped one is refused.
    if earlier and earlier.create and choice_of(earlier) == f"{found['kind']}:{found['name']}":
        chosen |= {"create": True, "size": earlier.size}
    return chosen
