"""Quick compression, for points and logs."""

import threading

import zstandard


class _Codecs(threading.local):
    """Making one costs more than a small chunk does, and none may be shared between threads."""

    def __init__(self) -> None:
        self.compressor, self.decompressor = zstandard.ZstdCompressor(1), zstandard.ZstdDecompressor()


codecs = _Codecs()
