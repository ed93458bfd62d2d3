"""Django's PostgreSQL backend, made to recover at once from a restart of the database."""

from typing import Any

import psycopg
from django.db.backends.postgresql import base
from psycopg_pool import ConnectionPool

from runyard_server.connections import IDLE_SECONDS, PROBE_SECONDS, PROBES


class DatabaseWrapper(base.DatabaseWrapper):
    pool: ConnectionPool | None

    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        # The pool's own check sleeps ever longer after each dead connection, and a restart kills them all.
        while True:
            connection = super().get_new_connection(conn_params)
            if not self.pool:
                return connection
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:
                connection.close()
                self.pool.putconn(connection)
            else:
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
