"""The folder in which an installation keeps its database, keys and files."""

import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def prepare_home(path: str) -> Path:
    home = Path(path).expanduser().resolve()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise SystemExit(f"Cannot use {home} as Runyard's home: {error.strerror}.") from None
    return home


def write_private(path: Path, text: str) -> None:
    """Replaces the file in one step, with mode 0600."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(text)
    os.replace(draft.name, path)


def stored_key(path: Path, generate: Callable[[], str]) -> str:
    """Made on first use. A link never replaces a file, so processes that race agree on one key."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft, suppress(FileExistsError):
            draft.write(generate())
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, path)
    return path.read_text().strip()
