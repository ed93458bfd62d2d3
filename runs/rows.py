"""Writing many rows at once. The ORM's bulk calls cost several times as much a row."""

from collections.abc import Collection, Sequence
from typing import Any

import orjson
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Field, Model

from accounts.prepared import numbered, planned_cursor


def insert_rows(rows: Collection[Model]) -> None:
    """Of one model with an automatic key, which rises in their order. They do not learn it."""
    if not rows:
        return
    meta = next(iter(rows))._meta
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    target = f'"{meta.db_table}" ({", ".join(map(_column, fields))})'
    if _go_as_one(rows):
        _copy(target, fields, rows)
    else:
        _execute(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(fields))})", fields, rows)


def update_rows(rows: Collection[Model], names: Sequence[str], **shared: object) -> None:
    """Of one model: the named fields, and those in `shared`, which all rows are given.

    With several rows, each value must be one that JSON holds, or a time.
    """
    if not rows:
        return
    meta = next(iter(rows))._meta
    fields = [field for field in meta.concrete_fields if field.name in (*names, *shared)]
    for row in rows:
        vars(row).update(shared)
    if _go_as_one(rows):
        _update_from_json(f'"{meta.db_table}"', meta.pk, fields, rows)
    else:
        changes = ", ".join(f"{_column(field)} = %s" for field in fields)
        _execute(
            f'UPDATE "{meta.db_table}" SET {changes} WHERE {_column(meta.pk)} = %s', [*fields, meta.pk], rows
        )


def _go_as_one(rows: Collection[Model]) -> bool:
    """A statement for each row would cost PostgreSQL and its driver most of the time."""
    return len(rows) > 1 and connections[DEFAULT_DB_ALIAS].vendor == "postgresql"


def _column(field: Field) -> str:
    return f'"{field.column}"'


def _values(fields: Sequence[Field], rows: Collection[Model]) -> list[tuple[Any, ...]]:
    """Numbers, text and bytes pass as they are."""
    database = connections[DEFAULT_DB_ALIAS]

    def column(field: Field) -> list[Any]:
        values = [getattr(row, field.attname) for row in rows]
        if isinstance(field, DateTimeField) or field.get_internal_type() == "JSONField":
            return [field.get_db_prep_save(value, database) for value in values]
        return values

    return list(zip(*map(column, fields), strict=True))


def _execute(statement: str, fields: Sequence[Field], rows: Collection[Model]) -> None:
    statement, values = numbered(statement, len(fields)), _values(fields, rows)
    with planned_cursor() as cursor:
        if len(values) == 1:  # a pipeline of one costs PostgreSQL a second round trip
            cursor.execute(statement, values[0])
        else:
            cursor.executemany(statement, values)


def _copy(target: str, fields: Sequence[Field], rows: Collection[Model]) -> None:
    database = connections[DEFAULT_DB_ALIAS]
    with (
        database.cursor() as cursor,
        database.wrap_database_errors,
        cursor.copy(f"COPY {target} FROM STDIN (FORMAT BINARY)") as copy,
    ):
        copy.set_types([str(field.db_type(database)).partition("(")[0] for field in fields])
        for values in _values(fields, rows):
            copy.write_row(values)


def _update_from_json(table: str, key: Field, fields: Sequence[Field], rows: Collection[Model]) -> None:
    changes = ", ".join(f"{_column(field)} = given.{_column(field)}" for field in fields)
    given = [{field.column: getattr(row, field.attname) for field in (key, *fields)} for row in rows]
    # The keys go twice: told nothing of them, the planner may read the whole table.
    statement = (
        f"UPDATE {table} SET {changes} FROM json_populate_recordset(NULL::{table}, $1) given"
        f" WHERE {table}.{_column(key)} = given.{_column(key)} AND {table}.{_column(key)} = ANY($2)"
    )
    with planned_cursor() as cursor:
        cursor.execute(statement, [orjson.dumps(given).decode(), [row.pk for row in rows]])
