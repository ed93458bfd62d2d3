"""Opening a run's port in the browser."""

import os
import sys
import webbrowser

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.runs import find_run
from runyard.cli.terminal import note, print_json, say
from runyard.cli.wording import run_label


def open_port(api: Api, reference: str, port: int | None, *, in_browser: bool, as_json: bool) -> None:
    run = find_run(api, reference)
    ticket = api.call("POST", f"/runs/{run['id']}/ports/{port or _only_port(run)}/open")
    if as_json:
        print_json(ticket)
    elif in_browser and _has_desktop() and webbrowser.open(ticket["url"]):
        say(f"Port {ticket['port']} of {run_label(run)} is opening in your browser.")
    else:
        note(
            f"Open this within {ticket['expires_in']} seconds. It works once, and lets its holder in as you."
        )
        print(ticket["url"])


def _only_port(run: Json) -> int:
    ports = [each["port"] for each in run["ports"]]
    if not ports:
        raise Failure(f"{run_label(run)} has no ports. A job lists them in job.yaml: ports: [8888]")
    if len(ports) > 1:
        raise Failure(f"{run_label(run)} has several ports. Name one: {', '.join(map(str, ports))}.")
    return int(ports[0])


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in this terminal, and spend the link on it."""
    return sys.platform != "linux" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
