"""Django's PostgreSQL backend, made to recover at once from a restart of the database."""

import select
import time
from typing import Any
from weakref import WeakKeyDictionary

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

from runyard_server.connections import IDLE_SECONDS, PROBE_SECONDS, PROBES

TRUSTED_SECONDS = 1
_checked_at: WeakKeyDictionary[psycopg.Connection, float] = WeakKeyDictionary()


def _is_surely_alive(connection: psycopg.Connection) -> bool:
    """It answered a moment ago, and has heard nothing since: a database that ends says so, or closes it."""
    if time.monotonic() > _checked_at.get(connection, -TRUSTED_SECONDS) + TRUSTED_SECONDS:
        return False
    socket = select.poll()
    socket.register(connection.fileno(), select.POLLIN)
    return not socket.poll(0)


class DatabaseWrapper(base.DatabaseWrapper):
    pool: ConnectionPool | None

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # The pool's own check sleeps ever longer after each dead connection, and a restart kills them all.
        while True:
            connection = super().get_new_connection(conn_params)
            if not self.pool or _is_surely_alive(connection):
                return connection
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:
                connection.close()
                self.pool.putconn(connection)
            else:
                _checked_at[connection] = time.monotonic()
                return connection

    def _configure_connection(self, connection: psycopg.Connection) -> bool:
        # Otherwise the rows that a process had locked when its machine vanished would stay so for hours.
        connection.execute(
            f"SET tcp_keepalives_idle = {IDLE_SECONDS}; SET tcp_keepalives_interval = {PROBE_SECONDS};"
            f" SET tcp_keepalives_count = {PROBES}"
        )
        super()._configure_connection(connection)  # type: ignore[misc]
        return True  # it needs a commit

    def close_if_health_check_failed(self) -> None:
        """Called before each query. Without it, a thread that never ends would keep a dead connection."""
        if self.connection is not None and self.connection.closed and not self.in_atomic_block:
            self.close()
