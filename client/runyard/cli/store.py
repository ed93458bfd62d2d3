"""The Job Store: listing templates, and taking one as a job or as a folder."""

import hashlib
import shlex
from pathlib import Path, PurePath
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.receiving import receive
from runyard.cli.terminal import note, print_json, print_table, say
from runyard.cli.transfers import Advance, hash_of, transfer
from runyard.cli.wording import counted

JOB_FILE = "job.yaml"
_MAX_NAMED = 10


def list_templates(api: Api, filters: Json, *, as_json: bool) -> None:
    listing = api.listing("/templates", **filters)
    if as_json:
        print_json(listing)
        return
    if not listing["results"]:
        note("No template matches.")
        return
    keys = ("slug", "tab", "category", "hardware", "title")
    print_table([key.upper() for key in keys], ([each[key] for key in keys] for each in listing["results"]))
    note("To launch one: runyard launch store:SLUG", "dim")


def import_template(api: Api, slug: str, name: str | None, *, as_json: bool) -> None:
    job = api.call("POST", f"{_route(slug)}/import", json={"project": api.project, "name": name})
    if as_json:
        print_json(job)
        return
    say(f"Imported as {job['name']}, in {job['project']}.")
    note(f"To launch it: runyard launch {shlex.quote('job:' + job['name'])}", "dim")


def pull_template(api: Api, slug: str, folder: Path, *, force: bool, as_json: bool) -> None:
    listing = api.get(f"{_route(slug)}/folder")
    text = listing["job_file"].encode()
    hashes = {file["path"]: file["sha256"] for file in listing["files"]}
    hashes[JOB_FILE] = hashlib.sha256(text).hexdigest()
    for path in hashes:
        _check_place(folder, path)
    found = {path: hash_of(folder / path) for path in hashes if (folder / path).exists()}
    if (differing := sorted(path for path in found if found[path] != hashes[path])) and not force:
        raise Failure(
            *(f"{folder / path} differs from the template's." for path in differing[:_MAX_NAMED]),
            f"Nothing was written. Choose another folder, or replace {counted(len(differing), 'file')} "
            "with --force.",
        )

    def fetch(file: Json, reach: Advance) -> None:
        target = folder / file["path"]
        target.parent.mkdir(parents=True, exist_ok=True)
        if not receive(api, f"{_route(slug)}/files/{quote(file['path'])}", file, target, reach):
            raise Failure(f"{file['path']}: The template changed meanwhile. Pull it again.")

    wanted = [file for file in listing["files"] if found.get(file["path"]) != file["sha256"]]
    folder.mkdir(parents=True, exist_ok=True)
    transfer("Downloading", wanted, sum(file["size"] for file in wanted), fetch)
    (folder / JOB_FILE).write_bytes(text)
    for warning in listing["warnings"]:
        note(warning, "yellow")
    if as_json:
        print_json(listing)
        return
    replaced = f" Replaced {counted(len(differing), 'file')}." if differing else ""
    say(f"Pulled version {listing['version']}, {counted(len(hashes), 'file')}, to {folder}.{replaced}")
    note(f"To launch it: runyard launch {shlex.quote(str(folder / JOB_FILE))}", "dim")


def _route(slug: str) -> str:
    if not (slug := slug.strip().removeprefix("store:")).strip(".") or "/" in slug:
        raise Failure(f'"{slug}" is not the slug of a template. See: runyard store list')
    return f"/templates/{quote(slug)}"


def _check_place(folder: Path, path: str) -> None:
    """A template is a stranger's work, and git runs what it finds in .git."""
    names = path.split("/")
    if any(n.lower() in ("..", ".git") or "\0" in n or PurePath(n).parts != (n,) for n in names):
        raise Failure(f'The template has "{path}", which is not safe to write. Nothing was written.')
    for depth, name in enumerate(names, 1):
        if (folder := folder / name).is_symlink():
            raise Failure(f"{folder} is a link, and nothing is written through one. Choose another folder.")
        if folder.exists() and folder.is_dir() == (depth == len(names)):
            raise Failure(f"{folder} is in the way of {path}. Move it, or choose another folder.")
