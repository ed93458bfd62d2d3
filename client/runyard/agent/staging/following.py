"""The agent's side of staging. It shares one folder with the stager, which alone can write there."""

from __future__ import annotations

import os

from runyard.agent.inputs import SetupFailed, follow_environment_build, is_environment_built
from runyard.agent.staging.locks import hold_shared, is_held

TYPE_CHECKING = False
if TYPE_CHECKING:
    import threading
    from typing import Callable


def follow_staging(folder: str, write: Callable[[bytes], None], cancel: threading.Event) -> None:
    hold_shared(folder)  # the stager keeps our mounts from eviction for as long as this is held
    log = os.path.join(folder, "log")

    def require_stager() -> None:
        if os.path.exists(log) and not is_held(log) and not is_environment_built(folder):
            raise SetupFailed("Staging its mounts broke off: the process was killed.")

    follow_environment_build(folder, write, cancel, require_stager)
