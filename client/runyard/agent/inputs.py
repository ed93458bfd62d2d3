"""What a replica needs before it starts: its code, its earlier outputs and its Python environment."""

from __future__ import annotations

import contextlib
import json
import os
import threading

from runyard.agent.connection import Cancelled, Connection, Refused, Reply

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Callable

CHUNK_BYTES = 1 << 20
SETUP_POLL = 0.02


class SetupFailed(Exception):
    """The replica cannot start; the message says why."""


def fetch_code(connection: Connection, folder: str) -> None:
    import tarfile  # Slow to import, and a job may have no code.

    def unpack(reply: Reply) -> None:
        stream: Any = reply
        with tarfile.open(fileobj=stream, mode="r|", bufsize=65_536, encoding="utf-8") as archive:
            for member in archive:
                if member.isdir():
                    continue
                source = archive.extractfile(member) if member.isreg() else None
                if source is None:
                    raise ValueError(f"{member.name!r} is not a regular file")
                _write(_inside(folder, member.name), source.read, executable=bool(member.mode & 0o100))

    try:
        connection.get("code", unpack)
    except (Refused, OSError, ValueError, tarfile.TarError) as error:
        raise SetupFailed(f"The code could not be fetched: {error}") from None


def restore_output(connection: Connection, folder: str, file: dict[str, Any]) -> None:
    import hashlib

    def download(reply: Reply) -> None:
        digest = hashlib.sha256()

        def read(size: int) -> bytes:
            chunk = reply.read(size)
            digest.update(chunk)
            return chunk

        _write(path, read, executable=file["executable"])
        if digest.hexdigest() != file["sha256"]:
            os.unlink(path)
            raise ValueError("its bytes do not match their hash")

    try:
        root, _, relative = file["path"].partition("/")
        if root != "output":
            raise ValueError("it is not in the output folder")
        path = _inside(folder, relative)
        connection.get(f"files/{file['sha256']}", download)
    except (Refused, OSError, ValueError) as error:
        raise SetupFailed(f"{file['path']} could not be restored: {error}") from None


def is_environment_built(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "status"))


def follow_environment_build(folder: str, write: Callable[[bytes], None], cancel: threading.Event) -> None:
    """Copy the backend's log of the build until it has ended."""
    copied = 0
    while True:
        built = is_environment_built(folder)  # Asked first, so that the log's last lines are not missed.
        with contextlib.suppress(FileNotFoundError), open(os.path.join(folder, "log"), "rb") as log:
            log.seek(copied)
            while chunk := log.read(65_536):
                write(chunk)
                copied += len(chunk)
        if built:
            break
        if cancel.wait(SETUP_POLL):
            raise Cancelled
    with open(os.path.join(folder, "status"), "rb") as file:
        status = json.load(file)
    if not status["ok"]:
        raise SetupFailed(status.get("message") or "The environment could not be built.")


def _inside(folder: str, relative: str) -> str:
    root = os.path.realpath(folder)
    path = os.path.realpath(os.path.join(root, relative))
    if not path.startswith(root + os.sep):
        raise ValueError(f"the path {relative!r} leaves its folder")
    return path


def _write(path: str, read: Callable[[int], bytes], *, executable: bool) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "wb") as file:
        while chunk := read(CHUNK_BYTES):
            file.write(chunk)
    os.chmod(path, 0o755 if executable else 0o644)
