"""Checkpoints and storage quotas."""

import re
from decimal import Decimal
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.runs import find_run
from runyard.cli.terminal import note, print_json, print_table, say
from runyard.cli.wording import local_time, size_text

_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,20})?) *(?:([kmgt])(i?)b?|b)", re.IGNORECASE)


def list_checkpoints(api: Api, reference: str, *, as_json: bool) -> None:
    listing = api.get(f"/runs/{find_run(api, reference)['id']}/checkpoints")
    if as_json:
        print_json(listing)
    elif listing["results"]:
        print_table(
            ["NAME", "STATE", "ATTEMPT", "SIZE", "COMMITTED", "REPLICAS"], map(_row, listing["results"])
        )
    else:
        note("It has committed none. A job does so with runyard.checkpoint, or by renaming from *.tmp.")


def show_quota(api: Api, size: str | None, organization: str | None, *, as_json: bool) -> None:
    usage = api.get(_path(organization)) if organization else api.get("/storage-usage", project=api.project)
    if size is not None:
        usage = api.call("PUT", _path(usage["organization"]), json={"quota_bytes": _bytes(size)})
    if as_json:
        print_json(usage)
        return
    quota, used = usage["quota_bytes"], usage["used_bytes"]
    limit = ", and has no quota" if quota is None else f" of {size_text(quota)}"
    say(f"{usage['organization']} stores {size_text(used)}{limit}.")
    if usage["kinds"]:
        print_table(["KIND", "SIZE"], ([kind, size_text(size)] for kind, size in usage["kinds"].items()))
    if usage["unreferenced_bytes"]:
        note(
            f"Another {size_text(usage['unreferenced_bytes'])} is waiting to be removed, and does not count."
        )
    if quota is not None and used > quota:
        note("It is over its quota, so uploads and new launches are refused.")


def _row(checkpoint: Json) -> list[str]:
    name = checkpoint["name"] + (f" (commit {checkpoint['count']})" if checkpoint["count"] > 1 else "")
    lacking = f"; lacks {', '.join(checkpoint['awaited'])}" if checkpoint["awaited"] else ""
    when = f"{local_time(checkpoint['committed_at']):%Y-%m-%d %H:%M:%S}"
    size, replicas = size_text(checkpoint["size"]), ", ".join(checkpoint["replicas"]) + lacking
    return [name, checkpoint["state"], str(checkpoint["attempt"]), size, when, replicas]


def _bytes(size: str) -> int | None:
    if size.lower() == "none":
        return None
    if not (match := _SIZE.fullmatch(size)):
        raise Failure(f"{size} is not a size. Write one with its unit, such as 500Gi or 2TB, or none.")
    amount, prefix, is_binary = match.groups()
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    return int(Decimal(amount) * (1024 if is_binary else 1000) ** power)


def _path(organization: str) -> str:
    return f"/storage-quotas/{quote(organization, safe='')}"
