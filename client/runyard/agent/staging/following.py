"""The agent's side of staging. It shares one folder with the stager, which alone can write there."""

from __future__ import annotations

import contextlib
import json
import os

from runyard.agent.connection import Cancelled
from runyard.agent.inputs import SETUP_POLL, SetupFailed
from runyard.agent.staging.locks import hold_shared, is_held

TYPE_CHECKING = False
if TYPE_CHECKING:
    import threading
    from typing import Callable


def follow_staging(folder: str, write: Callable[[bytes], None], cancel: threading.Event) -> None:
    """Copies the stager's log until all is staged."""
    hold_shared(folder)  # the stager keeps our mounts from eviction for as long as this is held
    log, status, copied = os.path.join(folder, "log"), os.path.join(folder, "status"), 0
    while True:
        # In this order, so that neither the last lines nor a status that came just before the end are missed.
        has_died = os.path.exists(log) and not is_held(log)
        is_over = os.path.exists(status)
        with contextlib.suppress(FileNotFoundError), open(log, "rb") as file:
            file.seek(copied)
            while chunk := file.read(65_536):
                write(chunk)
                copied += len(chunk)
        if is_over:
            break
        if has_died:
            raise SetupFailed("Staging its mounts broke off, as its process ended.")
        if cancel.wait(SETUP_POLL):
            raise Cancelled
    with open(status, "rb") as file:
        outcome = json.load(file)
    if not outcome["ok"]:
        raise SetupFailed(outcome["message"])
