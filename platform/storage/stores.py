"""Where blobs' bytes are kept, by RUNYARD_STORAGE_URL."""

import os
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Protocol

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured


class FileStore(Protocol):
    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """Durable when it returns. If `chunks` raises, nothing is stored."""

    def open(self, key: str) -> IO[bytes]: ...


class FolderStore:
    def __init__(self, root: Path) -> None:
        self.root = root

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        target = self.root / key
        target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.root, prefix="incoming-") as scratch:
            draft = Path(scratch, "blob")
            with draft.open("wb") as file:
                file.writelines(chunks)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)

    def open(self, key: str) -> IO[bytes]:
        return (self.root / key).open("rb")


def file_store() -> FileStore:
    if settings.STORAGE_FOLDER:
        return FolderStore(settings.STORAGE_FOLDER)
    raise ImproperlyConfigured("RUNYARD_STORAGE_URL must look like file:///a/folder.")
