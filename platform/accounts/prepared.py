"""Queries of hot paths, compiled once. Building and compiling one costs the ORM more than running it does."""

from collections.abc import Callable, Collection, Iterator
from functools import lru_cache
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connections
from django.db.backends.utils import CursorWrapper
from django.db.models import QuerySet

Argument = str | int | Collection[str] | Collection[int] | None
Shape = tuple[type, int | None] | None  # an argument's type, and its length if it is a collection
_FIRST_MARK = 2**62 + 12345


def prepared(build: Callable[..., QuerySet[Any, Any]]) -> Callable[..., list[tuple[Any, ...]]]:
    """`build` returns a `values_list`, and passes its arguments to it as they are: it is given stand-ins.

    It is called once for each mix of None, text, numbers and lengths. An empty collection finds nothing.
    """

    @lru_cache(maxsize=256)
    def compiled(shapes: tuple[Shape, ...]) -> tuple[Any, str, list[Any], dict[Any, int], Any, bool]:
        marks: list[Any] = []

        def mark(kind: type) -> Any:
            marks.append(f"\uffff{len(marks)}" if kind is str else _FIRST_MARK + len(marks))
            return marks[-1]

        stand_ins = [
            shape and (mark(shape[0]) if shape[1] is None else [mark(shape[0]) for _ in range(shape[1])])
            for shape in shapes
        ]
        compiler = build(*stand_ins).query.get_compiler(DEFAULT_DB_ALIAS)
        sql, parameters = compiler.as_sql()
        assert set(marks) <= set(parameters), f"{build.__name__} dropped or changed an argument"
        converters = compiler.get_converters([column[0] for column in compiler.select])
        kinds = {column[0].output_field.get_internal_type() for column in compiler.select}
        binary = "JSONField" not in kinds  # Django expects JSON as text
        places = {each: at for at, each in enumerate(marks)}
        return compiler, numbered(sql, len(parameters)), list(parameters), places, converters, binary

    def rows(*arguments: Argument) -> list[tuple[Any, ...]]:
        if any(_is_collection(each) and not each for each in arguments):
            return []
        padded = [_padded(each) if _is_collection(each) else each for each in arguments]
        compiler, sql, parameters, places, converters, binary = compiled(tuple(map(_shape, padded)))
        values = list(_flat(padded))
        with planned_cursor(binary=binary) as cursor:
            cursor.execute(sql, [values[places[each]] if each in places else each for each in parameters])
            found: list[tuple[Any, ...]] = cursor.fetchall()
        return list(map(tuple, compiler.apply_converters(found, converters))) if converters else found

    return rows


def numbered(sql: str, count: int) -> str:
    """With its `count` marks as `planned_cursor` takes them."""
    if connections[DEFAULT_DB_ALIAS].vendor != "postgresql":
        return sql
    return sql % tuple(f"${number + 1}" for number in range(count))


def planned_cursor(*, binary: bool = False) -> CursorWrapper:
    """PostgreSQL keeps its plans, and takes bytes as they are, not in hex. `binary` returns them so too."""
    database = connections[DEFAULT_DB_ALIAS]
    cursor = database.cursor()
    if database.vendor == "postgresql":
        from psycopg import RawCursor, pq  # a server on SQLite is spared its memory

        cursor.cursor = RawCursor(database.connection)
        cursor.cursor.format = pq.Format(binary)
    return cursor


def _is_collection(argument: Any) -> bool:
    return not isinstance(argument, str | int | None)


def _padded(members: Any) -> list[Any]:
    """With repeats, to a power of two, so that few lengths are compiled."""
    listed = list(members)
    return listed + listed[-1:] * ((1 << (len(listed) - 1).bit_length()) - len(listed))


def _shape(argument: Any) -> Shape:
    if argument is None:
        return None
    first, length = (argument[0], len(argument)) if isinstance(argument, list) else (argument, None)
    return str if isinstance(first, str) else int, length


def _flat(arguments: list[Any]) -> Iterator[Any]:
    for argument in arguments:
        yield from argument if isinstance(argument, list) else () if argument is None else (argument,)
