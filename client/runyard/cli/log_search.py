"""Finding lines in a run's log, and saving it."""

import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runyard.cli.api import Api, Json
from runyard.cli.errors import Failure
from runyard.cli.logs import PAGE_LINES, LogChoice, chosen_run, printer_for, tell_of_expiry
from runyard.cli.terminal import ERASE_LINE, is_terminal, note, print_json, say
from runyard.cli.wording import run_label, size_text

PROGRESS_AFTER_SECONDS = 0.5


def print_matches(api: Api, reference: str, choice: LogChoice, *, as_json: bool, **query: Any) -> bool:
    """Says whether there were any. `query` has the API's q, match_case and errors."""
    run = chosen_run(api, reference, choice)
    printer, lines, any_found = printer_for(run, choice, "text", numbered=True), [], False
    for page in _searched(api, run, choice, limit=PAGE_LINES, **query):
        any_found = any_found or bool(page["results"])
        if as_json:
            lines += page["results"]
        else:
            printer.print_lines(page["results"])
    if as_json:
        print_json(page | {"results": lines})
    tell_of_expiry(page)
    if not any_found:
        note("No line matches.")
    return any_found


def print_first_error(api: Api, reference: str, choice: LogChoice, context: int, *, as_json: bool) -> bool:
    """Says whether there is one."""
    run = chosen_run(api, reference, choice)
    for page in _searched(api, run, choice, errors=True, limit=1):
        if page["results"]:
            note(f"The first error is on line {page['results'][0]['number']}.")
            _print_around(api, run, choice, page["results"][0]["number"], context, as_json)
            break
    else:
        note(f"The log of {run_label(run)} shows no error.")
        if as_json:
            print_json(page)
    tell_of_expiry(page)
    return bool(page["results"])


def print_line(
    api: Api, reference: str, choice: LogChoice, line: int, context: int, *, as_json: bool
) -> None:
    _print_around(api, chosen_run(api, reference, choice), choice, line, context, as_json)


def _print_around(api: Api, run: Json, choice: LogChoice, line: int, context: int, as_json: bool) -> None:
    page = api.get(f"/runs/{run['id']}/logs", **choice.filters, around=line, limit=2 * context + 1)
    if line <= page["expired_lines"]:
        raise Failure(f"Line {line} has expired, with all up to {page['expired_lines']}.")
    if line > page["lines"]:
        raise Failure(f"The log of {run_label(run)} has no line {line}. Its last is {page['lines']}.")
    if as_json:
        print_json(page)
    else:
        printer_for(run, choice, "text", numbered=True).print_lines(page["results"])


def _searched(api: Api, run: Json, choice: LogChoice, **query: Any) -> Iterator[Json]:
    """To where the log ended at the start, or the search of a talkative run would never end."""
    began, cursor, end = time.monotonic(), 0, None
    while end is None or cursor < end:
        shows = end and is_terminal(sys.stderr) and time.monotonic() - began > PROGRESS_AFTER_SECONDS
        if end and shows:
            print(f"{ERASE_LINE}Searching… {cursor / end:.0%}", end="", file=sys.stderr, flush=True)
        page = api.get(f"/runs/{run['id']}/logs/search", **choice.filters, **query, after=cursor)
        if shows:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
        cursor, end = page["cursor"], end or page["lines"]
        yield page


def save_log(api: Api, reference: str, choice: LogChoice, target: Path, *, as_json: bool) -> None:
    """A download that breaks off leaves what was at `target`."""
    run = chosen_run(api, reference, choice)
    status = api.get(f"/runs/{run['id']}/logs/status")
    if target.exists() and not target.is_file():
        raise Failure(f"{target} is not a plain file. Name one.")
    partial = target.with_name(f".{target.name}.partial")
    try:
        with partial.open("wb") as file, api.stream(
            "GET", f"/runs/{run['id']}/logs.txt", choice.filters
        ) as reply:
            file.writelines(reply.iter_bytes())
        partial.replace(target)
    except OSError as error:
        raise Failure(f"{target}: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()
    tell_of_expiry(status)
    if as_json:
        print_json(status)
    else:
        say(f"Saved the log of {run_label(run)} to {target}, {size_text(target.stat().st_size)}.")
