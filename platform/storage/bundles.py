"""Many small files in one upload: for each a line `SHA256 SIZE`, and then its bytes."""

import hashlib
import re

from accounts.errors import Refused, TooLarge
from storage.blobs import Readable, chunks_of, wrong_bytes
from storage.downloads import MAX_BUNDLE_FILES

MAX_BUNDLE_BYTES = 9 * 2**20  # 8 MiB of files, and their lines
_LINE = re.compile(rb"([0-9a-f]{64}) ([0-9]{1,8})\n")


def read_bundle(stream: Readable, length: int) -> dict[str, bytes]:
    """The contents by their hashes, which are verified."""
    if length > MAX_BUNDLE_BYTES:
        raise _too_large()
    body, position, count = b"".join(chunks_of(stream)), 0, 0
    contents: dict[str, bytes] = {}
    while position < len(body):
        if (count := count + 1) > MAX_BUNDLE_FILES:
            raise _too_large()
        if not (line := _LINE.match(body, position)):
            raise Refused.because(f"File {count} of the bundle does not begin with a line `SHA256 SIZE`.")
        position = line.end() + int(line[2])
        sha256, content = line[1].decode(), body[line.end() : position]
        if position > len(body) or hashlib.sha256(content).hexdigest() != sha256:
            raise wrong_bytes()
        contents[sha256] = content
    return contents


def _too_large() -> TooLarge:
    limits = f"{MAX_BUNDLE_FILES:,} files and {MAX_BUNDLE_BYTES // 2**20} MiB"
    return TooLarge.because(f"A bundle may hold at most {limits}.", cure="Send several.")
