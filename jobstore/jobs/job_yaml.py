"""A version's spec is what runs. A job.yaml at the top of its code that says the same is kept in step.

That copy holds the comments and the layout. Any other job.yaml is a file like the rest.
"""

import re
from collections.abc import Iterable

from accounts.errors import Refused
from jobstore.jobs.contents import exact_text
from jobstore.models import JobVersion
from jobstore.spec import JobSpec, read_job_file
from jobstore.spec.yaml_writer import dump_yaml

JOB_YAML = "job.yaml"
_NAME_LINE = re.compile(r"(?:^|(?<=\ufeff))name:[^\r\n]*", re.MULTILINE)


def spec_copy(version: JobVersion) -> str | None:
    """The text of the code's job.yaml, if it says what the spec says."""
    file = next((file for file in version.files if file.path == JOB_YAML), None)
    text = exact_text(version, file) if file else None
    written = _spec_in(text) if text else None
    where = {"name": version.spec.name, "code": version.spec.code}
    return text if written and _is_same(written.model_copy(update=where), version.spec) else None


def written(spec: JobSpec, drafts: Iterable[str | None]) -> str:
    """The spec as the first draft that says the same, or would under another name. Else afresh."""
    name_line = dump_yaml({"name": spec.name}).strip()
    for draft in filter(None, drafts):
        renamed = _NAME_LINE.sub(lambda _: name_line, draft, count=1)
        for text in (draft, renamed, f"{name_line}\n{draft}"):
            if (read := _spec_in(text)) and _is_same(read, spec):
                return text
    return spec.to_yaml()


def _is_same(one: JobSpec, other: JobSpec) -> bool:
    """Mappings are equal in any order, but that of stages and presets counts."""
    return one == other and [*one.stages, *one.presets] == [*other.stages, *other.presets]


def _spec_in(text: str) -> JobSpec | None:
    try:
        file = read_job_file(text)
    except Refused:
        return None
    return file.spec if file.format == "runyard" and not file.secrets else None
