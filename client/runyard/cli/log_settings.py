"""When logs expire, and where they are shipped."""

import os
import sys
from urllib.parse import quote

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.runs import find_run
from runyard.cli.terminal import Cell, print_fields, print_json, print_table, say
from runyard.cli.wording import counted, local_time

_STYLES = {"working": "green", "failing": "red"}


def print_status(api: Api, reference: str, *, as_json: bool) -> None:
    status = api.get(f"/runs/{find_run(api, reference)['id']}/logs/status")
    if as_json:
        print_json(status)
        return
    expiry: list[Cell] = []
    if expired := status["expired_lines"]:
        which = "All lines" if expired == status["lines"] else f"Lines 1 to {expired:,}"
        expiry.append((f"{which} expired, the last on {_when(status['expired_at'])}.", "yellow"))
    if status["begins_expiring_at"]:
        begins, ends = _when(status["begins_expiring_at"]), _when(status["ends_expiring_at"])
        expiry.append(
            f"Lines expire on {ends}." if begins == ends else f"Lines expire from {begins} to {ends}."
        )
    fields: list[tuple[str, list[Cell]]] = [
        ("Lines", [f"{status['lines']:,}"]),
        ("First error", [f"line {status['first_error']}"] if status["first_error"] else []),
        ("Kept for", [counted(status["retention_days"], "day"), *expiry]),
    ]
    for each in status["shipments"]:
        failing = [(each["last_error"], "red")] if each["state"] == "failing" else []
        fields.append(
            (f"To {each['destination']}", [f"{each['shipped']:,} shipped, {_counts(each)}", *failing])
        )
    print_fields(fields, sys.stdout)


def retention(api: Api, days: int | None, *, as_json: bool) -> None:
    projects = api.listing("/projects")["results"]  # a token opens one organization
    if not projects:
        raise Failure("This token opens no project.")
    path = f"/log-retention/{quote(organization := projects[0]['organization'])}"
    reply = api.get(path) if days is None else api.call("PUT", path, json={"days": days})
    _answer(reply, f"{organization} keeps logs for {counted(reply['days'], 'day')}.", as_json)


def list_destinations(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/log-destinations", project=api.project)
    if as_json or not listing["results"]:
        _answer(listing, "The project has no log destinations.", as_json)
        return
    rows: list[list[Cell]] = [
        [
            each["name"],
            (each["state"], _STYLES.get(each["state"], "")),
            "all" if each["all_runs"] else "named",
            each["url"],
            _counts(each),
            f"{_when(each['failed_at'])} {each['last_error']}" if each["last_error"] else "",
        ]
        for each in listing["results"]
    ]
    print_table(["NAME", "STATE", "RUNS", "ADDRESS", "LINES", "LAST ERROR"], rows)


def set_destination(api: Api, name: str, body: Json, headers: list[str] | None, *, as_json: bool) -> None:
    """Credentials come from variables, as arguments are no secret. `headers` are NAME=VARIABLE."""
    if headers is not None:
        pairs = (each.partition("=") for each in headers)
        body["headers"] = {header: _variable(variable) for header, _, variable in pairs}
    if body["protocol"] == "s3":
        keys = {"access_key": "RUNYARD_LOG_ACCESS_KEY", "secret_key": "RUNYARD_LOG_SECRET_KEY"}
        body |= {field: os.environ[variable] for field, variable in keys.items() if os.environ.get(variable)}
    reply = api.call("PUT", _path(name), {"project": api.project}, json=body)
    _answer(reply, f"{name} ships to {reply['url']}.", as_json)


def retry_destination(api: Api, name: str, *, as_json: bool) -> None:
    _answer(
        api.call("POST", f"{_path(name)}/retry", {"project": api.project}), f"Trying {name} again.", as_json
    )


def delete_destination(api: Api, name: str) -> None:
    api.call("DELETE", _path(name), {"project": api.project})
    say(f"Deleted {name}.")


def list_ranges(api: Api, *, as_json: bool) -> None:
    listing = api.listing("/allowed-ranges")
    if as_json or not listing["results"]:
        _answer(listing, "No range is allowed.", as_json)
        return
    print_table(["RANGE", "NOTE"], [[each["network"], each["note"]] for each in listing["results"]])


def allow_range(api: Api, network: str, remark: str, *, as_json: bool) -> None:
    reply = api.call("POST", "/allowed-ranges", json={"network": network, "note": remark})
    _answer(reply, f"Allowed {reply['network']}.", as_json)


def remove_range(api: Api, network: str) -> None:
    for each in api.listing("/allowed-ranges")["results"]:
        if each["network"] in (network, f"{network}/128" if ":" in network else f"{network}/32"):
            api.call("DELETE", f"/allowed-ranges/{each['id']}")
            say(f"Removed {each['network']}.")
            return
    raise Failure(f"{network} is not in the list. See it with: runyard outbound list")


def _variable(name: str) -> str:
    if not os.environ.get(name):
        # Without the name, which may be the credential itself.
        raise Failure(
            "--header takes NAME=VARIABLE, where the environment variable holds the header's value."
        )
    return os.environ[name]


def _path(name: str) -> str:
    return f"/log-destinations/{quote(name, safe='')}"


def _answer(reply: Json, words: str, as_json: bool) -> None:
    if as_json:
        print_json(reply)
    else:
        say(words)


def _counts(row: Json) -> str:
    lost = {"expired unshipped": row["expired"], "rejected": row["rejected"]}
    return ", ".join([f"{row['waiting']:,} waiting", *(f"{n:,} {what}" for what, n in lost.items() if n)])


def _when(timestamp: str) -> str:
    return f"{local_time(timestamp):%Y-%m-%d %H:%M}"
