"""Watching a run until it ends, through restarts of the server."""

import math
import re
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from runyard.cli.api import Api, Json
from runyard.cli.diagnosis import diagnosis_fields
from runyard.cli.errors import Failure, Unreachable
from runyard.cli.runs import ENDED, STATE_STYLES, find_run
from runyard.cli.terminal import note, print_fields, print_json
from runyard.cli.wording import run_label

PATIENCE_SECONDS = 300
# A server that has not answered once is more likely off, or elsewhere, than restarting.
FIRST_PATIENCE_SECONDS = 10
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


class Narrator:
    """Says each change of a run's state, or of its reason to wait or its place, once."""

    def __init__(self) -> None:
        self._last: object = None

    def tell(self, run: Json) -> None:
        state = run["state"]
        text = f"{run_label(run)} {'' if state in ENDED else 'is '}{state}."
        if reason := (run["failure"] if state in ENDED else run["waiting"]):
            text += f" {reason['message']}"
        # Not the message of a wait, whose minutes count down.
        waiting = run["waiting"]
        news = (state, waiting["reason"], waiting["position"], not waiting["starts_at"]) if waiting else text
        if news != self._last:
            self._last = news
            if state == "failed":  # first, since scripts take the last line for the outcome
                print_fields(diagnosis_fields(run), sys.stderr)
            for line in text.split("\n"):
                note(line, STATE_STYLES[state] if state in ENDED else "dim")


def pause_after(quiet_seconds: float) -> float:
    """Quick while things happen, and easy on the server while they do not."""
    return min(2, 0.1 + quiet_seconds / 10)


@contextmanager
def leaving_it_going(run: Json) -> Iterator[None]:
    advice = f"Follow it with `runyard logs -f {run['id']}`, or end it with `runyard stop {run['id']}`."
    try:
        yield
    except KeyboardInterrupt:
        note()
        note(f"{run_label(run)} goes on. {advice}")
        raise
    except Unreachable as outage:
        raise Failure(*outage.args, f"{run_label(run)} was not stopped. {advice}") from None


def wait_for_run(api: Api, reference: str, timeout: str | None, *, as_json: bool) -> Json:
    start, narrator = time.monotonic(), Narrator()
    deadline = start + (math.inf if timeout is None else _seconds(timeout))

    def time_left() -> float:
        return max(0, deadline - time.monotonic())

    run = api.patiently(lambda: find_run(api, reference), min(FIRST_PATIENCE_SECONDS, time_left()))
    path = f"/runs/{run['id']}"
    with leaving_it_going(run):
        narrator.tell(run)
        while run["state"] not in ENDED and time_left():
            time.sleep(min(pause_after(time.monotonic() - start), time_left()))
            run = api.patiently(lambda: api.get(path), min(PATIENCE_SECONDS, time_left()))
            narrator.tell(run)
    if run["state"] not in ENDED:
        note(f"The timeout has passed, and {run_label(run)} is still {run['state']}.", "red")
    if as_json:
        print_json(run)
    return run


def _seconds(duration: str) -> float:
    part = r"(\d+(?:\.\d+)?)([smhd]|$)"
    if not re.fullmatch(f"({part})+", duration):
        raise Failure(f'--timeout takes seconds, or a duration such as 20m or 1h30m, not "{duration}".')
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(part, duration))
