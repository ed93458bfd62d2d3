"""`runyard.log` and `runyard.params`. This runs inside the training process, so it imports very little."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping

from runyard.records import FIRST_STEP_VARIABLE, MAX_KEY_CHARS, SPOOL_VARIABLE, is_valid_key
from runyard.segments import Segments

TYPE_CHECKING = False  # Importing `typing` would cost more than the rest of this module.
if TYPE_CHECKING:
    from typing import Any, SupportsIndex

MAX_WARNINGS = 1000

segments: Segments | None = None  # None outside a run
_warned: set[str] = set()


class Sample:
    """A value that is stored as a file, such as an image."""

    def save(self, key: str, step: int, position: int) -> None:
        """`position` is its place in a list of samples under one key."""
        raise NotImplementedError


def record_in(spool: str | None, first_step: int = 0) -> None:
    """From now on, or with None no longer."""
    global segments
    before, segments = segments, Segments(spool, first_step) if spool else None
    if before:
        before.close()


def log(values: Mapping[str, Any], step: SupportsIndex | None = None) -> None:
    """Record numbers at a step, which by default is one more than this process's last.

    Nested mappings are flattened with "/". What is not a number is skipped with a warning.
    This never raises, never touches the network, and does nothing outside a run.
    """
    writer = segments
    if writer is None:
        return
    try:
        is_plain = type(values) is dict and (step is None or type(step) is int)
        if is_plain and writer.append_like_before(values, step):  # type: ignore[arg-type]
            return
        if not isinstance(values, Mapping):
            warn_once("values", f'log takes a mapping such as {{"loss": 0.3}}, not {type(values).__name__}')
            return
        whole_step = None if step is None else _whole_number(step)
        if step is not None and whole_step is None:
            warn_once("step", f"skipped a call to log: its step {step!r:.60} is not a 64-bit whole number")
            return
        keys: list[str] = []
        numbers: list[float] = []
        samples: list[tuple[str, int, Sample]] = []
        _flatten(values, "", keys, numbers, samples, (id(values),))
        whole_step = writer.append(keys, numbers, whole_step)
        for key, position, sample in samples:
            try:
                sample.save(key, whole_step, position)
            except Exception as error:
                warn_once(f"value {key}", f"skipped {key!r}: {error}")
    except Exception as error:
        warn_once("spool", f"some points could not be recorded: {error}")


def _flatten(
    values: Mapping[str, Any],
    prefix: str,
    keys: list[str],
    numbers: list[float],
    samples: list[tuple[str, int, Sample]],
    parents: tuple[int, ...],
) -> None:
    for name, value in values.items():
        if not (isinstance(name, str) and name and is_valid_key(prefix + name)):
            rule = f"a key is text of 1 to {MAX_KEY_CHARS} characters, with no control characters"
            warn_once(f"key {prefix}{name!r}", f"skipped the key {prefix}{name!r:.80}: {rule}")
            continue
        key = prefix + name
        if type(value) is not float:
            if isinstance(value, Mapping) and id(value) not in parents:
                _flatten(value, key + "/", keys, numbers, samples, (*parents, id(value)))
                continue
            listed = value if isinstance(value, (list, tuple)) else (value,)
            if listed and all(isinstance(each, Sample) for each in listed):
                samples += [(key, position, each) for position, each in enumerate(listed)]
                continue
            try:
                value = _number(value)
            except Exception:
                warn_once(f"value {key}", f"skipped {key!r}: this {type(value).__name__} is not one number")
                continue
        keys.append(key)
        numbers.append(value)


def _unwrap(value: Any) -> Any:
    """Arrays and tensors of one element yield it as a plain value; larger ones raise."""
    return value.item() if hasattr(value, "item") else value


def _number(value: Any) -> float:
    value = _unwrap(value)
    if isinstance(value, (str, bytes, bytearray, memoryview)):
        raise TypeError("float() would parse it")
    return float(value)


def _whole_number(step: Any) -> int | None:
    try:
        step = _unwrap(step)
        whole = int(step)
        return whole if whole == step and -(2**63) <= whole < 2**63 else None
    except Exception:
        return None


def warn_once(subject: str, message: str) -> None:
    if subject in _warned or len(_warned) >= MAX_WARNINGS:
        return
    _warned.add(subject)
    try:
        sys.stderr.write(f"runyard: {message}\n")
    except Exception:  # A closed stderr is no reason to end the training.
        return


def _after_fork() -> None:
    if segments:
        segments.leave_to_parent()


record_in(os.environ.get(SPOOL_VARIABLE), int(os.environ.get(FIRST_STEP_VARIABLE, 0)))
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class Parameters(Mapping):
    """The run's parameters, read-only: `params["epochs"]` or `params.epochs`. Empty outside a run."""

    __slots__ = ("_loaded",)

    def __init__(self) -> None:
        self._loaded: dict[str, Any] | None = None

    def _values(self) -> dict[str, Any]:
        if self._loaded is None:
            self._loaded = _read_parameters()
        return self._loaded

    def _explain_missing(self, name: object) -> str:
        if self._values():
            return f"this run has no parameter {name!r}; it has {', '.join(self._values())}"
        return (
            f"there is no parameter {name!r}: declare it under `parameters` in job.yaml, "
            f"and use runyard.params.get({name!r}, default) to work outside a run too"
        )

    def __getitem__(self, name: str) -> Any:
        if name not in self._values():
            raise KeyError(self._explain_missing(name))
        return self._values()[name]

    def __getattr__(self, name: str) -> Any:
        if name == "_loaded":  # Unset only while this object is being copied or unpickled.
            raise AttributeError(name)
        if name not in self._values():
            raise AttributeError(self._explain_missing(name))
        return self._values()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values())

    def __len__(self) -> int:
        return len(self._values())

    def __repr__(self) -> str:
        return f"Parameters({self._values()!r})"


def _read_parameters() -> dict[str, Any]:
    path = os.environ.get("RUNYARD_PARAMS_FILE")
    if not path:
        return {}
    import json

    try:
        with open(path, encoding="utf-8") as file:
            return dict(json.load(file))
    except (OSError, TypeError, ValueError) as error:
        warn_once("parameters", f"the parameters in {path} could not be read: {error}")
        return {}


params = Parameters()
