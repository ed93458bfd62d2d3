"""Lists of files, and the rules that make one safe to unpack."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from accounts.errors import Refused

MAX_PATH_BYTES = 1024
MAX_NAME_BYTES = 255


@dataclass(frozen=True, order=True)
class FileEntry:
    path: str
    sha256: str
    size: int
    executable: bool = False


def check_paths(files: Sequence[FileEntry]) -> None:
    """Each path stays inside the tree, and names one thing."""
    seen: set[str] = set()
    for file in files:
        names = file.path.split("/")
        if "\0" in file.path or {"", ".", ".."} & set(names):
            raise _refusal(file.path, "is not a plain relative path")
        if len(file.path.encode()) > MAX_PATH_BYTES or any(len(n.encode()) > MAX_NAME_BYTES for n in names):
            raise _refusal(file.path, f"is over {MAX_PATH_BYTES} bytes, or has a name over {MAX_NAME_BYTES}")
        if file.path in seen:
            raise _refusal(file.path, "is listed twice")
        seen.add(file.path)
    folders = {str(folder) for path in seen for folder in PurePosixPath(path).parents}
    if both := folders & seen:
        raise _refusal(min(both), "is both a file and a folder")


def _refusal(path: str, fault: str) -> Refused:
    return Refused.because(f"The path {path[:200]!r} {fault}.", field="files")
