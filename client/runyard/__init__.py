"""The SDK that every job can import: `runyard.log` and `runyard.params`."""

from runyard.sdk import log, params

__all__ = ["log", "params"]
