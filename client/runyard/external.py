"""`runyard.track`: a run for code that Runyard did not launch.

The training process only writes to a spool, as it does in a job. A courier process does all the talking.
"""

from __future__ import annotations

import argparse
import atexit
import contextlib
import dataclasses
import json
import math
import os
import re
import shutil
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Iterator, Mapping
from types import TracebackType
from typing import Any, Sequence

from runyard import pace, sdk
from runyard.records import SAMPLES_VARIABLE, SPOOL_VARIABLE

EXIT_WAIT = 15.0  # seconds
MAX_VALUE_CHARS = 6000
_PARAMS_VARIABLE = "RUNYARD_PARAMS_FILE"
_COURIER = "import sys; sys.path.append(sys.argv[1]); from runyard.courier import main; main()"

_current: TrackedRun | None = None


class NotLoggedIn(Exception):
    pass


def track(
    name: str, parameters: Any = None, project: str | None = None, tags: Sequence[str] = ()
) -> TrackedRun:
    """Begin a run that `runyard.log`, `runyard.params` and samples report to, until the block or script ends.

    `parameters` is a mapping, an argparse namespace or a dataclass. This never waits for the server.
    Inside a run that Runyard launched it does nothing.
    """
    global _current
    if _current and _current.is_ours:
        _current.finish()
    run = TrackedRun()
    if not os.environ.get(SPOOL_VARIABLE):
        _current = run
        run._begin(name, _as_dict(parameters), project, [tags] if isinstance(tags, str) else list(tags))
    return run


class TrackedRun:
    """`id` and `url` are None until the server has answered."""

    def __init__(self) -> None:
        self.id: str | None = os.environ.get("RUNYARD_RUN_ID")
        self.url: str | None = None
        self._pid = os.getpid()
        self._courier: subprocess.Popen[bytes] | None = None
        self._is_recording = False
        self._earlier_error = getattr(sys, "last_value", None)

    @property
    def is_ours(self) -> bool:
        """A forked child logs to its parent's run, and must not end it."""
        return self._pid == os.getpid()

    def __enter__(self) -> TrackedRun:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self.finish(error)

    def finish(self, error: BaseException | None = None) -> None:
        """End the run, as failed if there is an error. It waits at most EXIT_WAIT for the server."""
        if not (self._courier and self.is_ours):
            return
        courier, self._courier = self._courier, None
        atexit.unregister(self._at_exit)
        self._stop_recording()
        assert courier.stdin
        with contextlib.suppress(OSError), courier.stdin:  # It may have left, having been refused.
            courier.stdin.write(_line(_outcome_of(error)))
        self._listener.join(EXIT_WAIT)
        if self._listener.is_alive():
            _say("the server does not have everything yet. The rest is sent in the background.")

    def _begin(self, name: str, parameters: dict[str, Any], project: str | None, tags: list[str]) -> None:
        sdk.params._loaded = parameters
        folder = None
        try:
            url, token, project = _credentials(project)
            folder = tempfile.mkdtemp(prefix="runyard-")
            places = _lay_out(folder, parameters)
            request = {"name": name, "project": project, "parameters": dict(_flat(parameters)), "tags": tags}
            order = _line({"url": url, "token": token, "folder": folder, "request": request})
            courier = _start_courier(order)
        except (NotLoggedIn, OSError) as error:
            _say(f"this run is not tracked: {error}")
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
            return
        os.environ.update(places)  # for the processes that the script starts
        sdk.record_in(places[SPOOL_VARIABLE])
        self._courier, self._is_recording = courier, True
        self._listener = threading.Thread(target=self._listen, args=(courier, folder), daemon=True)
        self._listener.start()
        atexit.register(self._at_exit)

    def _listen(self, courier: subprocess.Popen[bytes], folder: str) -> None:
        assert courier.stdout
        with courier.stdout:
            for line in courier.stdout:
                if line.startswith(b"{"):
                    created = json.loads(line)
                    self.id, self.url = created["id"], created["url"]
                    _say(f"tracking this run at {self.url}")
                else:
                    _say(line.decode(errors="replace").rstrip().replace("runyard agent: ", "", 1))
        courier.wait()
        self._stop_recording()
        shutil.rmtree(folder, ignore_errors=True)

    def _stop_recording(self) -> None:
        was_recording, self._is_recording = self._is_recording, False
        if was_recording:
            pace.flush()
            sdk.record_in(None)
            for name in (SPOOL_VARIABLE, SAMPLES_VARIABLE, _PARAMS_VARIABLE):
                os.environ.pop(name, None)

    def _at_exit(self) -> None:
        error = getattr(sys, "last_value", None)
        # At a prompt, an error ends nothing.
        self.finish(None if error is self._earlier_error or hasattr(sys, "ps1") else error)


def _lay_out(folder: str, parameters: dict[str, Any]) -> dict[str, str]:
    """The variables that name its parts."""
    points, samples, file = (os.path.join(folder, name) for name in ("points", "samples", "parameters.json"))
    os.mkdir(points)
    os.mkdir(samples)
    with open(file, "w", encoding="utf-8") as written:
        json.dump(_plain(parameters), written)
    return {SPOOL_VARIABLE: points, SAMPLES_VARIABLE: samples, _PARAMS_VARIABLE: file}


def _start_courier(order: bytes) -> subprocess.Popen[bytes]:
    """It holds none of our streams, or a pipeline would wait for it, and Ctrl-C does not reach it."""
    package_home = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    courier = subprocess.Popen(
        [sys.executable, "-I", "-S", "-c", _COURIER, package_home, str(os.getpid())],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert courier.stdin
    courier.stdin.write(order)
    courier.stdin.flush()
    return courier


def _outcome_of(error: BaseException | None) -> dict[str, Any]:
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return {"exit_code": 0}
    if isinstance(error, KeyboardInterrupt):
        return {"exit_code": 130, "stopped": True}
    if isinstance(error, SystemExit) and isinstance(error.code, int):
        return {"exit_code": error.code % 256}
    told = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    summary = "".join(traceback.format_exception_only(type(error), error)).strip()
    return {"exit_code": 1, "message": f"It raised {summary}", "lines": told.splitlines()}


def _credentials(project: str | None) -> tuple[str, str, str | None]:
    """By the same rules as the command line's, whose module needs more than the standard library."""
    url, token, chosen = (
        os.environ.get(f"RUNYARD_{name}", "").strip() for name in ("URL", "TOKEN", "PROJECT")
    )
    url, project = url and _origin(url), project or chosen or None
    home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    path = os.path.join(home, "runyard", "credentials.json")
    if not (url and token and project) and os.path.exists(path):
        try:
            with open(path, encoding="utf-8-sig") as file:
                saved = json.load(file)
            if url in ("", _origin(saved["url"])):  # A saved token goes to its own server alone.
                return _origin(saved["url"]), token or saved["token"], project or saved.get("project")
        except (ValueError, KeyError, TypeError):
            raise NotLoggedIn(f"{path} is not JSON with a url and a token. Run: runyard login URL") from None
    if not (url and token):
        raise NotLoggedIn(f"run `runyard login {url or 'URL'}`, or set RUNYARD_URL and RUNYARD_TOKEN.")
    return url, token, project


def _origin(address: str) -> str:
    if "://" not in address:
        is_local = re.match(r"(localhost|127\.0\.0\.1|\[::1\])(:|/|$)", address)
        address = f"{'http' if is_local else 'https'}://{address}"
    return "/".join(address.split("/")[:3])


def _as_dict(parameters: Any) -> dict[str, Any]:
    if isinstance(parameters, argparse.Namespace) or dataclasses.is_dataclass(parameters):
        return {field: getattr(parameters, field) for field in _fields_of(parameters)}
    return dict(parameters or {})


def _fields_of(holder: Any) -> list[str]:
    return (
        [each.name for each in dataclasses.fields(holder)]
        if dataclasses.is_dataclass(holder)
        else [*vars(holder)]
    )


def _plain(value: Any) -> Any:
    """As JSON can hold it. What it cannot becomes text."""
    if isinstance(value, Mapping) or (dataclasses.is_dataclass(value) and not isinstance(value, type)):
        return {str(name): _plain(each) for name, each in _as_dict(value).items()}
    if isinstance(value, (list, tuple)):
        return [_plain(each) for each in value]
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    is_json = value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else str(value).encode(errors="replace").decode().replace("\0", "")


def _flat(parameters: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested ones joined with "/", so that runs can be compared by each, and long ones cut."""
    for name, value in _plain(parameters).items():
        if isinstance(value, dict) and value:
            yield from _flat(value, f"{prefix}{name}/")
        else:
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            yield prefix + name, value if len(text) <= MAX_VALUE_CHARS else text[: MAX_VALUE_CHARS - 1] + "…"


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message, default=str).encode() + b"\n"


def _say(message: str) -> None:
    with contextlib.suppress(Exception):  # A closed stderr is no reason to end the training.
        sys.stderr.write(f"runyard: {message}\n")
