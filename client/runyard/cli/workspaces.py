"""Making, listing and deleting workspaces and their files."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from runyard.agent.workspace.calls import Remote
from runyard.agent.workspace.files import Fault, Files, Removal
from runyard.cli.api import PAGE_SIZE, Api, Json
from runyard.cli.errors import Failure, Missing
from runyard.cli.prompts import ask
from runyard.cli.terminal import print_json, print_table, say
from runyard.cli.wording import local_time, size_text

PATIENCE_SECONDS = 300  # a cluster may first have to pull an image, or a move to end


def find(api: Api, name: str) -> Json:
    if found := api.listing("/workspaces", project=api.project, name=name)["results"]:
        return dict(found[0])
    argument = ("-- " if name.startswith("-") else "") + shlex.quote(name)
    raise Missing(f"The project has no workspace {name}. Create it: runyard workspace create {argument}")


def files_of(api: Api, workspace: Json) -> Files:
    def send(call: str, message: bytes) -> bytes:
        with api.stream("POST", f"/workspaces/{workspace['id']}/calls/{call}", content=message) as response:
            return response.read()

    return Remote(lambda call, message: api.patiently(lambda: send(call, message), PATIENCE_SECONDS))


@contextmanager
def faults_as_failures() -> Iterator[None]:
    try:
        yield
    except Fault as fault:
        raise Failure(str(fault)) from None


def create(api: Api, name: str, group: str | None, size: str | None, *, as_json: bool) -> None:
    body = {"name": name, "group": group, "size": size}
    workspace = api.call("POST", "/workspaces", {"project": api.project}, json=body)
    if as_json:
        print_json(workspace)
    else:
        where = f" on the cluster {workspace['cluster']}" if workspace["cluster"] else ""
        say(f"Created the workspace {name}{where}. It moves to the cluster of each run that mounts it.")


def list_all(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/workspaces", project=api.project)
    if as_json:
        print_json(listing)
    elif not listing["results"]:
        say("There are no workspaces. Make one: runyard workspace create NAME")
    else:
        rows = [
            [
                each["name"],
                _place(each),
                f"{each['file_count']:,}",
                size_text(each["used_bytes"]),
                each["message"],
            ]
            for each in listing["results"]
        ]
        print_table(["NAME", "CLUSTER", "FILES", "USED", ""], rows)


def list_files(api: Api, name: str, folder: str, *, recursive: bool, as_json: bool) -> None:
    address = f"/workspaces/{find(api, name)['id']}/files"
    query: Json = {"path": _plain(folder), "recursive": recursive, "limit": PAGE_SIZE}
    listing: Json = {"results": [], "next": None}
    while True:
        page = api.patiently(lambda: api.call("GET", address, query), PATIENCE_SECONDS)
        listing["results"] += page["results"]
        if not page["next"]:
            break
        query["cursor"] = httpx.URL(page["next"]).params["cursor"]
    if as_json:
        print_json(listing)
    elif not listing["results"]:
        say("There are no files.")
    else:
        print_table(["PATH", "SIZE", "MODIFIED"], map(_file_row, listing["results"]))


def remove_files(api: Api, name: str, paths: list[str], *, recursive: bool) -> None:
    tree, faults = files_of(api, find(api, name)), []
    for path in paths:
        with faults_as_failures():
            [result] = tree.delete([Removal(_plain(path), recursive=recursive)])
        if result.fault:
            faults.append(f"{path}: {result.message}")
        else:
            say(f"Deleted {path}.")
    if faults:
        raise Failure(*faults)


def delete(api: Api, name: str, *, yes: bool) -> None:
    workspace = find(api, name)
    question = f"Delete the workspace {name} and all its files? [y/N]"
    if not yes and ask(question, unanswered="Nothing was deleted. Add --yes.").lower() not in ("y", "yes"):
        raise Failure("Nothing was deleted.")
    api.call("DELETE", f"/workspaces/{workspace['id']}")
    say(f"Deleted the workspace {name}.")


def _plain(path: str) -> str:
    return "/".join(name for name in path.split("/") if name not in ("", "."))


def _place(workspace: Json) -> str:
    return (
        f"moving to {workspace['moving_to']}"
        if workspace["moving_to"]
        else workspace["cluster"] or "none yet"
    )


def _file_row(entry: Json) -> list[str]:
    marks = {"file": "", "folder": "/", "link": f" -> {entry['target']}"}
    size = size_text(entry["size"]) if entry["kind"] == "file" else ""
    name = entry["path"] + marks.get(entry["kind"], f" ({entry['kind']})")
    return [name, size, f"{local_time(entry['modified_at']):%Y-%m-%d %H:%M}"]
