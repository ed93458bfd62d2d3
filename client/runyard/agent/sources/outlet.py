"""Where the sources put what they find: the spool, the samples folder and the agent's warnings."""

from __future__ import annotations

import contextlib
import json
import os
import threading

from runyard.agent.masking import Masker
from runyard.records import MAX_KEY_CHARS, SYSTEM, is_valid_key, qualified
from runyard.segments import Segments

MAX_WARNINGS = 30  # The agent's other parts need some of its hundred.


class Outlet:
    def __init__(self, spool: str, samples: str, prefix: str, masker: Masker) -> None:
        self.mask = masker.mask
        self._segments = Segments(spool)
        self._samples = samples
        self._prefix = prefix
        self._sample_files = self._sample_bytes = 0
        self._warnings: set[str] = set()
        self._saying = threading.Lock()

    def key(self, name: str) -> str | None:
        """As the run knows it, if it can be a key."""
        key = self._prefix + self.mask(name)
        if name and is_valid_key(key):
            return key
        self.warn(
            f"{key!r:.80} is left out: a key has 1 to {MAX_KEY_CHARS} characters and no control character."
        )
        return None

    def put(self, names: list[str], numbers: list[float], step: int, time_ms: int) -> None:
        """Under qualified keys."""
        try:
            self._segments.append_at(names, numbers, step, time_ms)
        except OSError as error:
            self.warn(f"Some points were lost: the spool could not be written ({error.strerror or error}).")

    def put_system(self, replica: str, readings: dict[str, float], now: float) -> None:
        if readings:
            names = [qualified(SYSTEM, f"{replica}/{name}") for name in readings]
            self.put(names, list(readings.values()), int(now), int(now * 1000))

    def put_text(self, key: str, step: int, text: str) -> None:
        from runyard.samples import MAX_TEXT_CHARS, TEXT  # Few jobs need these, and all wait for the imports.

        self._put_sample(key, step, 0, TEXT, self.mask(text)[:MAX_TEXT_CHARS].encode())

    def put_image(self, key: str, step: int, position: int, data: bytes) -> None:
        from runyard.rasters import MAX_IMAGE_BYTES, suffix_of

        suffix = suffix_of(data)
        if suffix and len(data) <= MAX_IMAGE_BYTES:
            self._put_sample(key, step, position, suffix, data)
        else:
            self.warn(
                f"Images of {key} are left out that are over {MAX_IMAGE_BYTES >> 20} MiB "
                "or are not PNG, JPEG, GIF or WebP."
            )

    def _put_sample(self, key: str, step: int, position: int, suffix: str, data: bytes) -> None:
        from runyard.samples import MAX_AT_A_STEP, MAX_BYTES, MAX_FILES, write_sample

        if position >= MAX_AT_A_STEP:
            self.warn(f"Only the first {MAX_AT_A_STEP} images of {key} at a step are kept.")
        elif self._sample_files >= MAX_FILES or self._sample_bytes + len(data) > MAX_BYTES:
            self.warn(
                f"Only the first {MAX_FILES:,} samples and {MAX_BYTES >> 30} GiB of event files are kept."
            )
        else:
            self._sample_files += 1
            self._sample_bytes += len(data)
            try:
                write_sample(self._samples, key, step, position, suffix, data)
            except OSError as error:
                self.warn(f"Some samples were lost: they could not be written ({error.strerror}).")

    def warn(self, message: str) -> None:
        if message not in self._warnings and len(self._warnings) < MAX_WARNINGS:
            self._warnings.add(message)
            self._say(json.dumps(message))

    def say_goodbye(self) -> None:
        self._say("")

    def _say(self, line: str) -> None:
        with self._saying, contextlib.suppress(BrokenPipeError):
            os.write(1, f"{line}\n".encode())
