"""`runyard.Image` and `runyard.Text`, and the files that hold them.

A sample is the file KEY/STEP_POSITION.SUFFIX in the folder that `RUNYARD_SAMPLES_DIR` names when it is
logged. Its caption is a file beside it.
"""

from __future__ import annotations

import base64
import contextlib
import os
import re
from typing import Any, NamedTuple
from urllib.parse import quote, unquote

from runyard import sdk
from runyard.rasters import encoded, suffix_of
from runyard.records import SAMPLES_VARIABLE, is_valid_key

TEXT, CAPTION = ".txt", ".caption"
MAX_TEXT_CHARS = 100_000
MAX_CAPTION_CHARS = 1000
MAX_AT_A_STEP = 100  # under one key
# Of one process. Samples share the replica's disk and the run's limit on files with its checkpoints.
MAX_FILES, MAX_BYTES = 20_000, 2 << 30

_NAME_CHARS = 240
_CODE_POINT_BITS = 21
_PACKED = "="  # which `quote` never leaves
_FILE_NAME = re.compile(r"(0|-?[1-9][0-9]{0,18})_(0|[1-9][0-9]{0,8})(\.[a-z0-9]{1,10})")


class SampleFile(NamedTuple):
    key: str
    step: int
    position: int
    suffix: str


def sample_path(key: str, step: int, position: int, suffix: str) -> str:
    """Relative to the samples folder. `suffix` is such as ".png", TEXT or CAPTION; its dot is optional."""
    name = f"{step}_{position}.{suffix.lstrip('.').lower()}"
    if not is_valid_key(key) or not _FILE_NAME.fullmatch(name):
        raise ValueError(f"{key!r:.80} and {name!r:.80} name no sample")
    return f"{key_folder(key)}/{name}"


def write_sample(folder: str, key: str, step: int, position: int, suffix: str, data: bytes) -> None:
    """The file appears whole or not at all."""
    path = os.path.join(folder, sample_path(key, step, position, suffix))
    os.makedirs(os.path.dirname(path), exist_ok=True)
    partial = os.path.join(folder, f".{os.urandom(8).hex()}.partial")
    try:
        with open(partial, "xb") as file:
            file.write(data)
        os.replace(partial, path)
    except BaseException:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        raise


def parse_sample_path(path: str) -> SampleFile | None:
    """The reverse of `sample_path`, or None for a path that it never gives."""
    folder, _, name = path.rpartition("/")
    key, parts = key_of_folder(folder), parse_file_name(name)
    return SampleFile(key, *parts) if key and parts else None


def parse_file_name(name: str) -> tuple[int, int, str] | None:
    """The step, the position and the suffix."""
    match = _FILE_NAME.fullmatch(name)
    if not match or not -(2**63) <= int(match[1]) < 2**63:
        return None
    return int(match[1]), int(match[2]), match[3]


def key_folder(key: str) -> str:
    quoted = re.sub(r"^\.|\.\Z", "%2E", quote(key, safe=""))
    if len(quoted) <= _NAME_CHARS:
        return quoted
    # The longest keys pass the limit on a whole path even as plain UTF-8, but not at 21 bits a character.
    number = sum(ord(each) << _CODE_POINT_BITS * place for place, each in enumerate(key))
    packed = base64.urlsafe_b64encode(number.to_bytes((number.bit_length() + 7) // 8, "little")).decode()
    return "/".join(_PACKED + packed[at : at + _NAME_CHARS] for at in range(0, len(packed), _NAME_CHARS))


def key_of_folder(folder: str) -> str | None:
    try:
        key = _unpacked(folder) if folder.startswith(_PACKED) else unquote(folder)
    except ValueError:
        return None
    return key if is_valid_key(key) and key_folder(key) == folder else None


def _unpacked(folder: str) -> str:
    packed = "".join(name[len(_PACKED) :] for name in folder.split("/"))
    number = int.from_bytes(base64.urlsafe_b64decode(packed), "little")
    shifts = range(0, number.bit_length(), _CODE_POINT_BITS)
    return "".join(chr(number >> shift & (1 << _CODE_POINT_BITS) - 1) for shift in shifts)


class _Stored(sdk.Sample):
    _files = _bytes = 0  # that this process has written

    def __init__(self, source: Any, caption: object) -> None:
        self._source, self._caption = source, caption
        self._content: tuple[str, bytes] | None = None
        # At once, since the caller may reuse its array or figure. `save` meets a fault again, and tells.
        if sdk.segments:
            with contextlib.suppress(Exception):
                self._content, self._source = self._encode(source), None

    def _encode(self, source: Any) -> tuple[str, bytes]:
        """The suffix and the bytes."""
        raise NotImplementedError

    def save(self, key: str, step: int, position: int) -> None:
        folder = os.environ.get(SAMPLES_VARIABLE)
        if not folder:
            return
        if position >= MAX_AT_A_STEP:
            raise ValueError(f"only the first {MAX_AT_A_STEP} samples of a list are kept")
        suffix, data = self._content or self._encode(self._source)
        if _Stored._files >= MAX_FILES or _Stored._bytes + len(data) > MAX_BYTES:
            raise ValueError(f"a process may log {MAX_FILES:,} sample files and {MAX_BYTES >> 30} GiB")
        if self._caption is None:
            with contextlib.suppress(FileNotFoundError):  # That of a sample which this one replaces.
                os.unlink(os.path.join(folder, sample_path(key, step, position, CAPTION)))
        else:
            write_sample(folder, key, step, position, CAPTION, _cut(self._caption, MAX_CAPTION_CHARS))
        write_sample(folder, key, step, position, suffix, data)
        _Stored._files += 1 if self._caption is None else 2
        _Stored._bytes += len(data)


class Image(_Stored):
    """A picture for `runyard.log`.

    `image` is an array or a tensor (HW, HWC or CHW; floats from 0 to 1, or bytes), a PIL image,
    a Matplotlib figure, or the bytes or the path of a PNG, JPEG, GIF or WebP file.
    """

    def __init__(self, image: Any, caption: object = None) -> None:
        super().__init__(image, caption)

    def _encode(self, source: Any) -> tuple[str, bytes]:
        data = encoded(source)
        suffix = suffix_of(data)
        if suffix is None:
            raise ValueError("this is not a PNG, JPEG, GIF or WebP file")
        return suffix, data


class Text(_Stored):
    """Plain text for `runyard.log`."""

    def __init__(self, text: object, caption: object = None) -> None:
        super().__init__(text, caption)

    def _encode(self, source: Any) -> tuple[str, bytes]:
        return TEXT, _cut(source, MAX_TEXT_CHARS)


def _cut(value: object, limit: int) -> bytes:
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    if len(text) > limit:
        sdk.warn_once(f"cut {limit}", f"a sample's text or caption was cut to {limit:,} characters")
        text = text[: limit - 1] + "…"
    return text.encode(errors="replace")
