"""From a job file or a template to a run."""

import os
import secrets
from pathlib import Path

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure, Unreachable
from runyard.cli.logs import LogChoice, follow_log
from runyard.cli.plan import Plan, print_plan
from runyard.cli.prompts import ask as ask_user
from runyard.cli.scan import scan_code
from runyard.cli.settings import read_settings
from runyard.cli.snapshot import offer, upload
from runyard.cli.terminal import escaped, note, print_json, say
from runyard.cli.transfers import PATIENCE_SECONDS
from runyard.cli.wording import run_label

MAX_JOB_FILE_BYTES = 256 * 1024
MAX_NAME_CHARS = 100
_MAYBE_LAUNCHED = "The server may have made the run. Look before you launch again: runyard runs"


def prepare(api: Api, target: str, group: str | None, parameters: list[str], settings: list[str]) -> Plan:
    body: Json = {"project": api.project, "group": group, "parameters": _parameters(parameters)}
    body["settings"] = read_settings(settings)
    if target.startswith("job:"):
        raise Failure("Launching a saved job by job:NAME is not available yet. Give a file, or store:SLUG.")
    if target.startswith("store:"):
        if not (slug := target.removeprefix("store:")):
            raise Failure("Name a template after store:. To see them, run: runyard store list")
        body["template"] = slug
        return Plan(body, _preview(api, body), None)

    path = Path(target, "job.yaml") if os.path.isdir(target) else Path(target)
    body |= {"job_file": _read_job_file(path), "filename": escaped(str(path))[-1024:]}
    first = _preview(api, body)
    if not first["spec"].get("name"):
        body["settings"]["name"] = _default_name(path)
    snapshot = None
    if first["code"] is not None:
        snapshot = offer(api, scan_code(_code_folder(path, first["code"]), path.parent))
        body["files"] = snapshot.manifest
    # Again with the name and the paths, so that whatever is refused is refused before the upload.
    return Plan(body, _preview(api, body), snapshot)


def rehearse(plan: Plan, *, as_json: bool) -> None:
    print_plan(plan)
    note("This was a dry run: nothing was sent or launched.")
    if as_json:
        print_json(plan.preview)


def launch(api: Api, plan: Plan, *, ask: bool) -> Json:
    print_plan(plan)
    if ask:
        unanswered = "Nothing was launched, as there was no answer. Pass --yes to launch without asking."
        if ask_user("Launch? [y/N]", unanswered=unanswered).lower() not in ("y", "yes"):
            raise Failure("Nothing was launched.")
    if plan.snapshot:
        upload(api, plan.snapshot)
    headers = {"Idempotency-Key": secrets.token_hex(16)}
    try:
        return api.patiently(
            lambda: api.call("POST", "/runs", json=plan.body, headers=headers), PATIENCE_SECONDS
        )
    except Unreachable as outage:
        raise Failure(*outage.args, _MAYBE_LAUNCHED) from None
    except KeyboardInterrupt:
        note(_MAYBE_LAUNCHED)
        raise


def announce(run: Json, *, as_json: bool) -> None:
    if as_json:
        print_json(run)
    else:
        say(_announcement(run))


def follow(api: Api, run: Json, *, as_json: bool) -> Json:
    """Standard output gets the log or, as JSON, the run once it has ended."""
    note(_announcement(run))
    ended = follow_log(api, run, LogChoice(), form="aside" if as_json else "text")
    if as_json:
        print_json(ended)
    return ended


def _announcement(run: Json) -> str:
    return f"Launched {run_label(run)} as {run['id']}: {run['url']}"


def _preview(api: Api, body: Json) -> Json:
    preview = api.call("POST", "/runs/preview", json=body)
    if "spec" not in preview:
        raise api.not_runyard()
    return preview


def _parameters(assignments: list[str]) -> dict[str, str]:
    """As text: the server knows each one's type. The last of a name counts."""
    values = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not name.strip():
            raise Failure(f'-p takes NAME=VALUE, not "{assignment}".')
        values[name.strip()] = value
    return values


def _read_job_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_JOB_FILE_BYTES + 1)
    except FileNotFoundError:
        raise Failure(f"{path}: There is no such job file. Give a file, its folder, or store:SLUG.") from None
    if len(content) > MAX_JOB_FILE_BYTES:
        raise Failure(f"{path}: A job file may have at most {MAX_JOB_FILE_BYTES // 1024} KiB.")
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        pass
    raise Failure(f"{path}: This is not UTF-8 text. Save it as UTF-8.")


def _default_name(path: Path) -> str:
    name = path.parent.resolve().name if path.stem == "job" else path.stem
    return " ".join(escaped(name).split())[:MAX_NAME_CHARS].strip() or "job"


def _code_folder(job_file: Path, code: str) -> Path:
    folder = job_file.parent / code
    if not os.path.isdir(folder):
        fault = "is not a folder" if os.path.exists(folder) else "does not exist"
        raise Failure(
            f"{job_file}: code: {os.path.abspath(folder)} {fault}. "
            "Name a folder relative to the job file, or write `code: null` for no code."
        )
    return folder
