"""The SDK that every job can import: `runyard.log` and `runyard.params`, and the rest on first use."""

from runyard.sdk import log, params

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HOMES = {
    "Image": "samples",
    "Text": "samples",
    "progress": "pace",
    "track": "external",
    "should_stop": "stopping",
    "time_left": "stopping",
    "checkpoint": "checkpoints",
    "commit_checkpoint": "checkpoints",
    "last_checkpoint": "checkpoints",
}

__all__ = ["log", "params"]
__all__.extend(_HOMES)


def __getattr__(name: str) -> "Any":
    if name not in _HOMES:
        raise AttributeError(f"module 'runyard' has no attribute {name!r}")
    value = globals()[name] = getattr(__import__(f"runyard.{_HOMES[name]}", fromlist=[name]), name)
    return value
