"""JSON lines, plain or packed with gzip or zstd, read one row at a time."""

import gzip
import io
import json
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PIECE_BYTES = 1 << 16


class DataError(Exception):
    """Something is wrong with the user's data. The message names the file and the cause."""


def read_texts(path: Path, field: str = "text") -> Iterator[str]:
    """The text in `field` of each row."""
    for number, row in read_rows(path):
        if field not in row:
            keys = ", ".join(row) or "none"
            raise DataError(f'{path}, line {number}: the row has no "{field}". Its keys are: {keys}.')
        text = row[field]
        if not isinstance(text, str):
            raise DataError(f'{path}, line {number}: "{field}" is {json.dumps(text)[:40]}, not text.')
        try:
            text.encode()
        except UnicodeEncodeError as error:
            half = json.dumps(text[error.start])
            raise DataError(f"{path}, line {number}: the text has half of a character, {half}.") from None
        yield text


def read_rows(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each row with its line number. Blank lines are skipped."""
    for number, line in enumerate(_lines(path), start=1):
        try:
            text = line.decode("utf-8-sig")
            if not text.strip():
                continue
            row = json.loads(text)
        except UnicodeDecodeError:
            raise DataError(f"{path}, line {number}: it is not UTF-8. Save the file as UTF-8.") from None
        except json.JSONDecodeError as error:
            raise DataError(
                f"{path}, line {number}, column {error.pos + 1}: it is not JSON ({error.msg}). "
                "Each line must be one whole object."
            ) from None
        if not isinstance(row, dict):
            raise DataError(f"{path}, line {number}: each line must be one object, in curly brackets.")
        yield number, row


def _lines(path: Path) -> Iterator[bytes]:
    try:
        if path.suffix == ".zst":
            yield from _split(_unpack_zstd(path))
        else:
            with gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
                yield from file
    except EOFError:
        raise DataError(f"{path} is truncated: its packed data ends too soon.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise DataError(f"{path} is corrupt, or is not gzip: {error}.") from None
    except OSError as error:
        raise DataError(f"Cannot read {path}: {error.strerror}.") from None


def _unpack_zstd(path: Path) -> Iterator[bytes]:
    """Frame by frame, because zstandard's own readers take a truncated file for a whole one."""
    import zstandard  # only templates that read .zst install it

    decompressor = zstandard.ZstdDecompressor(max_window_size=1 << 31)  # as `zstd --long` may use
    frame = decompressor.decompressobj()
    with path.open("rb") as file:
        while piece := file.read(PIECE_BYTES):
            while piece:
                if frame.eof:
                    frame = decompressor.decompressobj()
                try:
                    yield frame.decompress(piece)
                except zstandard.ZstdError as error:
                    raise DataError(f"{path} is corrupt, or is not zstd: {error}.") from None
                piece = frame.unused_data
    if not frame.eof:
        raise EOFError


def _split(pieces: Iterator[bytes]) -> Iterator[bytes]:
    begun: list[bytes] = []
    for piece in pieces:
        for part in io.BytesIO(piece):
            begun.append(part)
            if part.endswith(b"\n"):
                yield b"".join(begun)
                begun.clear()
    if begun:
        yield b"".join(begun)
