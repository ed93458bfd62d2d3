"""Reading an uploaded zip or tar. No name from it ever becomes a path on this machine."""

import gzip
import re
import shutil
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from io import SEEK_END, SEEK_SET
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any, cast

from accounts.errors import Problem, Refused, TooLarge
from storage.manifest import FileEntry, check_paths

MAX_ARCHIVE_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 256 * 2**20
MAX_ENTRIES = 5_000
LIMITS = (
    f"{MAX_ARCHIVE_BYTES // 2**20} MiB, {MAX_UNPACKED_BYTES // 2**20} MiB unpacked, "
    f"and {MAX_ENTRIES:,} files and folders"
)
# Both libraries believe a header's length, and hold all headers in memory.
_MAX_ZIP_HEADER_BYTES = 2 * 2**20
_MAX_TAR_HEADER_BYTES = 12 * 2**20
_CLUTTER = re.compile(r"(^|/)(__MACOSX|\.git|__pycache__|\.DS_Store|\._[^/]*|Thumbs\.db)(/|$)")
_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, EOFError)
_NONSENSE = (ValueError, NotImplementedError, RecursionError, OverflowError, IndexError)


@dataclass(frozen=True)
class Unpacked:
    source: Path
    executable: bool


@dataclass(frozen=True)
class _Member:
    name: str
    kind: str  # file, folder, or what else it is
    size: int
    mode: int
    open: Callable[[], IO[bytes] | None]


@contextmanager
def unpacked(archive: IO[bytes]) -> Iterator[dict[str, Unpacked]]:
    """Its files by path, without the folder that holds them all, if one does."""
    if archive.seek(0, SEEK_END) > MAX_ARCHIVE_BYTES:
        raise _too_large("is too large")
    archive.seek(0)
    with TemporaryDirectory(prefix="runyard-archive-") as scratch:
        try:
            files = _unpack(archive, Path(scratch))
        except UnicodeError:
            raise _refusal("A name in the archive is not UTF-8.", "Rename it, or pack it with tar.") from None
        except (*_DAMAGE, *_NONSENSE):
            raise _refusal("This is not a whole zip, tar or tar.gz archive.", "Pack it again.") from None
        yield files


def _unpack(archive: IO[bytes], scratch: Path) -> dict[str, Unpacked]:
    magic = archive.read(4)
    archive.seek(0)
    is_zip = magic in (b"PK\3\4", b"PK\5\6")
    stream = _Rationed(
        gzip.GzipFile(fileobj=archive, mode="rb") if magic.startswith(b"\x1f\x8b") else archive,
        _MAX_ZIP_HEADER_BYTES if is_zip else _MAX_TAR_HEADER_BYTES,
    )
    with (_zip_members if is_zip else _tar_members)(cast(IO[bytes], stream)) as members:
        wanted = _checked(members)
        stream.ration = 2 * MAX_UNPACKED_BYTES
        files = {}
        for number, (path, member) in enumerate(wanted):
            files[path] = Unpacked(scratch / str(number), bool(member.mode & stat.S_IXUSR))
            with files[path].source.open("wb") as target, cast(IO[bytes], member.open()) as content:
                shutil.copyfileobj(content, target)
    top, slash, _ = next(iter(files)).partition("/")
    if slash and all(path.startswith(f"{top}/") for path in files):
        return {path.removeprefix(f"{top}/"): file for path, file in files.items()}
    return files


def _checked(members: Iterable[_Member]) -> list[tuple[str, _Member]]:
    """By the headers alone, so that a refusal comes before any unpacking."""
    wanted, size = [], 0
    for count, member in enumerate(members, 1):
        size += abs(member.size)
        if count > MAX_ENTRIES or size > MAX_UNPACKED_BYTES:
            raise _too_large("has too many entries" if count > MAX_ENTRIES else "unpacks to too much")
        names = [name for name in member.name.split("/") if name not in ("", ".")]
        shown = repr(member.name[:200])
        if re.match("/|[A-Za-z]:/", member.name) or ".." in re.split(r"[/\\]", member.name):
            raise _refusal(f"The path {shown} leads out of the archive.", "Pack the folder from beside it.")
        if member.kind == "folder" or _CLUTTER.search(member.name):
            continue
        if member.kind != "file":
            raise _refusal(f"{shown} is {member.kind}.", "Pack plain files only.")
        wanted.append(("/".join(names), member))
    if not wanted:
        raise _refusal("The archive holds no files.", None)
    try:
        check_paths([FileEntry(path, "", 0) for path, _ in wanted])
    except Refused as refused:
        raise _refusal(refused.problems[0].message, None) from None
    return wanted


@contextmanager
def _zip_members(stream: IO[bytes]) -> Iterator[Iterable[_Member]]:
    def member(entry: zipfile.ZipInfo) -> _Member:
        name, mode = entry.filename.replace("\\", "/"), entry.external_attr >> 16  # PowerShell writes \
        kind = "file"
        if name.endswith("/"):
            kind = "folder"
        elif stat.S_ISLNK(mode):
            kind = "a link"
        elif entry.flag_bits & 1:
            kind = "encrypted"
        elif entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            kind = "compressed by another method than Deflate"  # which zipfile unpacks without a bound
        if entry.header_offset < 0:
            raise zipfile.BadZipFile
        return _Member(name, kind, entry.file_size, mode, partial(packed.open, entry))

    with zipfile.ZipFile(stream, metadata_encoding="utf-8") as packed:
        yield map(member, packed.infolist())


@contextmanager
def _tar_members(stream: IO[bytes]) -> Iterator[Iterable[_Member]]:
    def member(entry: tarfile.TarInfo) -> _Member:
        kind = "a link" if entry.issym() or entry.islnk() else "not a plain file"
        kind = "folder" if entry.isdir() else "file" if entry.isfile() and not entry.issparse() else kind
        entry.name.encode()  # raises for bytes that were not UTF-8
        return _Member(entry.name, kind, entry.size, entry.mode, partial(packed.extractfile, entry))

    with tarfile.open(fileobj=stream, mode="r:", encoding="utf-8") as packed:
        yield map(member, packed)


class _Rationed:
    """A stream from which only so much can be read."""

    def __init__(self, stream: IO[bytes] | gzip.GzipFile, ration: int) -> None:
        self._stream, self.ration = stream, ration

    def read(self, size: int = -1) -> bytes:
        data = self._stream.read(size if 0 <= size <= self.ration else self.ration + 1)
        self.ration -= len(data)
        if self.ration < 0:
            raise _too_large("has too many entries, or names that are too long")
        return data

    def seek(self, offset: int, whence: int = SEEK_SET) -> int:
        if whence == SEEK_SET and not 0 <= offset <= 2 * MAX_UNPACKED_BYTES:
            raise EOFError
        return self._stream.seek(offset, whence)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


def _refusal(message: str, cure: str | None) -> Refused:
    return Refused([Problem(message, "archive", cure)])


def _too_large(fault: str) -> TooLarge:
    cure = "Leave out data and checkpoints, or use runyard launch, which takes more."
    return TooLarge.because(f"The archive {fault}. The limits are {LIMITS}.", field="archive", cure=cure)
