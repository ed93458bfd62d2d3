"""The process that reports for `runyard.track`. It outlives a script that crashes, and tells of that too.

Its input is two lines of JSON: the order, and at the end the outcome. Its output is the run as a line of
JSON, and plain lines for the user.
"""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import select
import shutil
import sys
import threading
import time
from typing import Any, NoReturn
from urllib.parse import urlsplit

from runyard.agent.connection import Connection, complain, open_connection
from runyard.agent.outputs import Mirror
from runyard.agent.reporter import Reporter, clean_message
from runyard.agent.wire import clean_text

LINGER = 30 * 60.0  # seconds for which it keeps trying after the script has ended
RETRY_INTERVAL = 1.0
_PASSING_STATUSES = (408, 429)
_VANISHED = {"exit_code": 255, "message": "Its process ended without a word: it was killed, or it crashed."}


class Courier:
    def __init__(self, order: dict[str, Any]) -> None:
        self._url, self._token, self._folder = order["url"], order["token"], order["folder"]
        self._request = json.dumps(order["request"]).encode()
        self._outcome: dict[str, Any] = _VANISHED
        self._has_ended = threading.Event()

    def deliver(self) -> NoReturn:
        run = self._create_run()
        with contextlib.suppress(OSError):
            os.write(1, json.dumps({"id": run["id"], "url": run["url"]}).encode() + b"\n")
        batches, files = (Connection(self._revoked, url=self._url, token=run["token"]) for _ in range(2))
        reporter = Reporter(batches, self._folder)
        samples = Mirror(files, os.path.join(self._folder, "samples"), "samples", reporter.warn)
        samples.watch()
        self._has_ended.wait()
        samples.finish()
        outcome, message = self._outcome, self._outcome.get("message")
        reporter.add_lines([clean_text(line) for line in outcome.get("lines", ())], live="")
        reporter.finish(
            {
                "phase": "command",
                "exit_code": outcome["exit_code"],
                "stopped": outcome.get("stopped", False),
                "message": message and clean_message(message),
            }
        )
        self.leave()

    def await_the_end(self, script: int, lines: Lines) -> NoReturn:
        self._outcome = lines.read(script) or _VANISHED
        self._has_ended.set()
        time.sleep(LINGER)
        self.leave()

    def leave(self, why: str = "") -> NoReturn:
        if why:
            complain(why)
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)

    def _revoked(self) -> NoReturn:
        self.leave("this run is tracked no longer: it was stopped in Runyard, or given up as lost.")

    def _create_run(self) -> dict[str, Any]:
        headers = {
            "Authorization": f"Bearer {self._token}",
            "Content-Type": "application/json",
            "Idempotency-Key": os.urandom(16).hex(),
        }
        has_complained = False
        while True:
            try:
                status, body = self._post(headers)
                if status == 201:
                    return dict(json.loads(body))
                if status < 500 and status not in _PASSING_STATUSES:
                    self.leave(f"this run is not tracked: {_refusal_in(body) or f'status {status}'}")
                fault = f"status {status}"
            except (OSError, http.client.HTTPException) as error:
                fault = str(error)
            except ValueError:  # Its words might hold the token.
                self.leave("this run is not tracked: the address or the token is malformed.")
            if not has_complained:
                complain(f"{self._url} does not answer ({fault}). What is logged is kept until it does.")
            has_complained = True
            time.sleep(RETRY_INTERVAL)

    def _post(self, headers: dict[str, str]) -> tuple[int, bytes]:
        with contextlib.closing(open_connection(urlsplit(self._url))) as connection:
            connection.request("POST", "/api/v1/external-runs", self._request, headers)
            response = connection.getresponse()
            return response.status, response.read()


class Lines:
    """Of JSON, from standard input."""

    def __init__(self) -> None:
        self._unread = b""

    def read(self, script: int) -> dict[str, Any] | None:
        """None once the script has gone. Its forked children may keep the pipe open after that."""
        while b"\n" not in self._unread:
            has_gone = os.getppid() != script
            if select.select([0], [], [], 0 if has_gone else 1)[0]:
                if not (data := os.read(0, 1 << 16)):
                    return None
                self._unread += data
            elif has_gone:
                return None
        line, _, self._unread = self._unread.partition(b"\n")
        return dict(json.loads(line))


def _refusal_in(body: bytes) -> str | None:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, KeyError, TypeError):
        return None


def main() -> None:
    script, lines = int(sys.argv[2]), Lines()
    if order := lines.read(script):
        courier = Courier(order)
        threading.excepthook = lambda failure: courier.leave(f"tracking failed: {failure.exc_value!r}")
        threading.Thread(target=courier.await_the_end, args=(script, lines), daemon=True).start()
        courier.deliver()
