"""A container's argument list and variables, as shell text that means the same."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass

_REFERENCE = re.compile(r"\$\$|\$\(([A-Za-z_][A-Za-z0-9_]*)\)")
_MAX_EXPANDED = 65_536


@dataclass(frozen=True)
class Late:
    """A variable whose value is known only in the replica."""

    name: str


Text = tuple[str | Late, ...]


def expanded(text: str, known: Mapping[str, str], late: Collection[str]) -> Text:
    """Kubernetes' rule: `$(NAME)` expands if it is defined and stays if not, and `$$` is one `$`."""

    def pieces() -> Iterator[str | Late]:
        end, room = 0, _MAX_EXPANDED
        for found in _REFERENCE.finditer(text):
            yield text[end : found.start()]
            end, name = found.end(), found[1]
            if name in known and len(known[name]) <= room:
                room -= len(known[name])
                yield known[name]
            elif name in known or name in late:
                yield Late(name)
            else:
                yield found[0] if name else "$"
        yield text[end:]

    merged: list[list[str] | Late] = []
    for piece in filter(None, pieces()):
        if isinstance(piece, Late):
            merged.append(piece)
        elif merged and isinstance(merged[-1], list):
            merged[-1].append(piece)
        else:
            merged.append([piece])
    return tuple(piece if isinstance(piece, Late) else "".join(piece) for piece in merged)


def plain(text: Text) -> str | None:
    """None if a part of it is late."""
    return None if any(isinstance(piece, Late) for piece in text) else "".join(map(str, text))


def word(text: Text) -> str:
    """Exactly one word to a shell."""
    parts = (f'"${{{piece.name}}}"' if isinstance(piece, Late) else _quoted(piece) for piece in text)
    return "".join(parts) or "''"


def _quoted(text: str) -> str:
    return f'"{text}"' if "'" in text and not re.search(r'["$`\\!]', text) else shlex.quote(text)
