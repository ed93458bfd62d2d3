"""From a folder and a tag to a key that is the same in the next run, whenever and wherever that is."""

from __future__ import annotations

import os
import re

_SPLIT = re.compile(
    r"(?:^|[_-])(train(?:ing)?|val(?:id(?:ation)?)?|eval(?:uation)?|test(?:ing)?|dev)$", re.IGNORECASE
)
_STAMP = re.compile(
    r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d"  # SummaryWriter's default
    r"|(?<!\d)(?:19|20)\d\d([-_.]?)[01]\d\1[0-3]\d(?:[-_T ]{0,2}\d\d(?:[-_:.]?\d\d){1,2}(?:\.\d+)?)?(?!\d)"
    r"|(?<!\d)\d\d[-:]\d\d[-:]\d\d(?!\d)"
    r"|\d{9,}(?:\.\d+)?"
    r"|^version_\d+$"  # Lightning's
)


class EventKeys:
    """A key cannot change once it has points, so of two folders with one tag the first keeps it plain."""

    def __init__(self) -> None:
        self.folders: set[tuple[str, ...]] = set()  # those that hold event files
        self._keys: dict[tuple[tuple[str, ...], str], str] = {}
        self._holders: dict[str, tuple[str, ...]] = {}
        self._last_steps: dict[str, int] = {}
        passing = filter(None, (os.uname().nodename, os.environ.get("RUNYARD_RUN_ID")))
        self._passing = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, passing))})(?![^\W_])")

    def __len__(self) -> int:
        return len(self._keys)

    def knows(self, folder: tuple[str, ...], tag: str) -> bool:
        return (folder, tag) in self._keys

    def key(self, folder: tuple[str, ...], tag: str, step: int) -> str:
        key = self._keys.get((folder, tag))
        if key is None:
            key = self._keys[folder, tag] = self._free_key(folder, self._natural_key(folder, tag), step)
            self._holders[key] = folder
        self._last_steps[key] = step
        return key

    def _natural_key(self, folder: tuple[str, ...], tag: str) -> str:
        # `add_scalars` writes each curve under the same tag, in a folder beneath the writer's own.
        for depth in range(len(folder) - 1, 0, -1):
            if folder[:depth] in self.folders:
                beneath = "/".join(folder[depth:])
                for start in (tag.replace("/", "_") + "_", tag + "/"):  # PyTorch's, tensorboardX's
                    if beneath.startswith(start) and beneath != start:
                        return f"{tag}/{beneath[len(start) :]}"
        split = _SPLIT.search(self._lasting(folder[-1]))
        if split and not tag.lower().startswith(split[1].lower()):
            return f"{split[1]}/{tag}"
        return tag

    def _free_key(self, folder: tuple[str, ...], key: str, step: int) -> str:
        if key not in self._holders:
            return key
        common = set(map(self._lasting, self._holders[key]))
        differing = [name for name in map(self._lasting, folder[1:]) if name and name not in common]
        key = candidate = "/".join([*differing, key])
        number = 1
        # Folders that differ only by their time hold one curve, if the later goes on where the earlier ended.
        while candidate in self._holders and step <= self._last_steps[candidate]:
            number += 1
            candidate = f"{key} ({number})"
        return candidate

    def _lasting(self, name: str) -> str:
        name = os.fsencode(name).decode(errors="replace")
        return re.sub(r"([-_. ])[-_. ]+", r"\1", self._passing.sub("", _STAMP.sub("", name))).strip("-_. ")
