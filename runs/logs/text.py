"""A log as a plain file."""

import re
from collections.abc import Iterator
from itertools import islice

from runs.logs.store import Log

_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def plain_log(log: Log) -> Iterator[bytes]:
    """Lines say whose they are where that could be in doubt."""
    several = len({replica.name for replica in log.replicas.values()}) > 1
    texts = (f"[{line.replica}] {line.text}\n" if several else f"{line.text}\n" for line in log.after(0))
    while block := "".join(islice(texts, 2000)):
        yield without_colours(block).encode()
