"""What happens between a request to stop and the TERM that the job gets."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Callable

from runyard.agent.connection import Connection, Refused, Reply
from runyard.agent.processes import Supervisor
from runyard.stopping import POLLED, REQUESTED, has_mark, leave_mark

SERVER_PATIENCE = 3.0


class Notice:
    """With a connection, it asks the server whether the reason is a stall."""

    def __init__(
        self,
        supervisor: Supervisor,
        folder: str,
        write: Callable[[bytes], None],
        connection: Connection | None,
    ) -> None:
        self._connection = connection
        self._supervisor = supervisor
        self._folder = folder
        self._write = write
        os.makedirs(folder, exist_ok=True)

    def give(self) -> float:
        """Return how long the job may now take to end by itself."""
        if self._connection and self._has_stalled(self._connection):
            from runyard.agent.stacks import dump_stacks

            dump_stacks(self._supervisor.job_processes(), self._write)
            return 0.0
        leave_mark(self._folder, REQUESTED)
        # TERM would end a launcher or a data loader under a job that is about to save.
        return self._supervisor.stop_grace / 2 if has_mark(self._folder, POLLED) else 0.0

    def _has_stalled(self, connection: Connection) -> bool:
        answers = []

        def ask() -> None:
            with contextlib.suppress(Refused):
                answers.append(connection.get("stall", Reply.json)["stalled"])

        asking = threading.Thread(target=ask, daemon=True)
        asking.start()
        asking.join(min(SERVER_PATIENCE, self._supervisor.stop_grace / 4))
        return any(answers)
