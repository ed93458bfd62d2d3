"""Reaching a tracker's database past its server: to seed it, to weigh it, and to see its backlog."""

import sqlite3
from collections.abc import Iterable, Sequence
from typing import Any

import psycopg


class Database:
    def __init__(self, url: str) -> None:
        self.url, self.is_sqlite = url, url.startswith("sqlite:")
        self._connection: Any = (
            sqlite3.connect(url.removeprefix("sqlite:///"), timeout=60, isolation_level=None)
            if self.is_sqlite
            else psycopg.connect(url, autocommit=True)
        )

    def number(self, query: str) -> int:
        return int(self._connection.execute(query).fetchone()[0] or 0)

    def insert(self, table: str, columns: str, rows: Iterable[Sequence[object]]) -> None:
        if self.is_sqlite:
            marks = ", ".join("?" for _ in columns.split(","))
            self._connection.execute("BEGIN")
            self._connection.executemany(f"INSERT INTO {table} ({columns}) VALUES ({marks})", rows)
            self._connection.execute("COMMIT")
            return
        with self._connection.cursor().copy(f"COPY {table} ({columns}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def settle(self) -> None:
        """As PostgreSQL would by itself within a minute."""
        if not self.is_sqlite:
            self._connection.execute("VACUUM ANALYZE")

    def tune(self) -> None:
        """As a careful admin would. Without statistics, SQLite plans MLflow's search badly."""
        self._connection.execute("ANALYZE")

    def bytes_in_use(self) -> int:
        """Indexes count; pages that were freed for reuse do not."""
        if self.is_sqlite:
            pages = self.number("PRAGMA page_count") - self.number("PRAGMA freelist_count")
            return pages * self.number("PRAGMA page_size")
        self._connection.execute("VACUUM FULL")
        return self.number("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables")
