"""What shipping needs of each kind of destination."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import timedelta

from accounts.encryption import decrypt
from runs.logs.chunks import Line
from runs.models import Run
from runs.models.logs import LogDestination
from runs.outbound.requests import Reply

REQUEST_SECONDS = 30
_MOST_QUOTED = 300


class NotTaken(Exception):
    """The destination answered, and took none of the lines. They are sent again after a pause."""

    def __init__(self, message: str, reply: Reply) -> None:
        super().__init__(message)
        asked = reply.headers.get("Retry-After", "")
        self.pause = int(asked) if asked.isascii() and asked.isdigit() and len(asked) < 10 else 0


class TooMany(Exception):
    """It wants fewer lines at a time."""


@dataclass(frozen=True)
class Rejection:
    """Lines that it will never take as they are."""

    count: int
    message: str


@dataclass(frozen=True)
class Carrier:
    send: Callable[[LogDestination, Run, Sequence[Line]], Rejection | None]
    most_lines: int
    most_chars: int
    gathering: timedelta  # for how long a live run's lines wait for company


def credentials_of(destination: LogDestination) -> dict[str, str]:
    stored = destination.credentials_ciphertext
    return json.loads(decrypt(stored, "Its credentials' text")) if stored else {}


def answer(destination: LogDestination, reply: Reply, said: object) -> str:
    """For viewers to read, so without any credential that the destination quotes."""
    if 300 <= reply.status < 400:
        return f"It answered {reply.status}, a redirect, which is not followed. Give the final address."
    text = said if isinstance(said, str) else ""
    for value in credentials_of(destination).values():
        for secret in (value, *value.split()[-1:]):  # the whole, and what follows "Bearer"
            text = text.replace(secret, "***") if secret else text
    text = "".join(filter(str.isprintable, " ".join(text.split())[:_MOST_QUOTED]))
    return f"It answered {reply.status}: {text}" if text else f"It answered {reply.status}."
