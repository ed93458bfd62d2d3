"""Writing many rows by one prepared statement. The ORM's bulk calls cost several times as much a row."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import DateTimeField, Field, Model

from accounts.prepared import numbered, planned_cursor


def insert_rows(rows: Collection[Model]) -> None:
    """Of one model with an automatic key, which rises in their order. They do not learn it."""
    if rows:
        meta = next(iter(rows))._meta
        fields = [field for field in meta.concrete_fields if not field.primary_key]
        columns, marks = ", ".join(map(_column, fields)), ", ".join(["%s"] * len(fields))
        _execute(f'INSERT INTO "{meta.db_table}" ({columns}) VALUES ({marks})', fields, rows)


def update_rows(rows: Collection[Model], names: Sequence[str], **shared: object) -> None:
    """Of one model: the named fields, and those in `shared`, which all rows are given."""
    if rows:
        meta = next(iter(rows))._meta
        fields = [field for field in meta.concrete_fields if field.name in (*names, *shared)]
        for row in rows:
            vars(row).update(shared)
        changes = ", ".join(f"{_column(field)} = %s" for field in fields)
        _execute(
            f'UPDATE "{meta.db_table}" SET {changes} WHERE {_column(meta.pk)} = %s', [*fields, meta.pk], rows
        )


def _column(field: Field) -> str:
    return f'"{field.column}"'


def _execute(statement: str, fields: Sequence[Field], rows: Collection[Model]) -> None:
    """Numbers, text and bytes pass as they are."""
    database = connections[DEFAULT_DB_ALIAS]

    def column(field: Field) -> list[Any]:
        values = [getattr(row, field.attname) for row in rows]
        if isinstance(field, DateTimeField) or field.get_internal_type() == "JSONField":
            return [field.get_db_prep_save(value, database) for value in values]
        return values

    statement, values = numbered(statement, len(fields)), list(zip(*map(column, fields), strict=True))
    with planned_cursor() as cursor:
        if len(values) == 1:  # a pipeline of one costs PostgreSQL a second round trip
            cursor.execute(statement, values[0])
        else:
            cursor.executemany(statement, values)
