"""What ListedRunSerializer describes, straight from one query: models and fields would double its time."""

import json
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import QuerySet

from accounts.prepared import prepared
from runs.api.serializers import Money, WaitingSerializer
from runs.comparing.columns import Column, Values
from runs.models import Run
from runs.waiting import Waits

_TIMES = ("created_at", "started_at", "ended_at", "archived_at")
_AS_STORED = {
    **{name: name for name in ("id", "name", "number", "state", "attempt", "description")},
    "group": "group__name",
    "job": "version__job__name",
    "version": "version__number",
    "template": "template__slug",
    "created_by": "created_by__email",
}
_OTHERS = (
    *("project__organization__slug", "project__slug", "group_id", "waiting"),
    *("failure_cause", "failure_message", "parameters_json", "tag_lines", "price_per_hour"),
)
_COLUMNS = (*_AS_STORED.values(), *_TIMES, *_OTHERS)


@prepared
def _stored(run_ids: list[str]) -> QuerySet[Run, Any]:
    return Run.objects.filter(pk__in=run_ids).values_list(*_COLUMNS)


def run_rows(run_ids: Sequence[str], columns: Sequence[Column], values: Values) -> list[dict[str, Any]]:
    """In the order of the ids, which the caller may see."""
    found = {row[0]: dict(zip(_COLUMNS, row, strict=True)) for row in _stored(run_ids)}
    waits, money = Waits(), Money()
    address = settings.PUBLIC_URL + Run(pk="-").get_absolute_url().removesuffix("-")

    def waiting(row: dict[str, Any]) -> Any:
        run = Run(**{name: row[name] for name in ("id", "state", "waiting", "group_id")})
        return WaitingSerializer(waits.of(run)).data

    def shown(row: dict[str, Any]) -> dict[str, Any]:
        cause, price = row["failure_cause"], row["price_per_hour"]
        return {
            **{name: row[source] for name, source in _AS_STORED.items()},
            **{name: _in_utc(row[name]) for name in _TIMES},
            "project": f"{row['project__organization__slug']}/{row['project__slug']}",
            "failure": {"cause": cause, "message": row["failure_message"]} if cause else None,
            "waiting": waiting(row) if row["waiting"] else None,
            "parameters": json.loads(row["parameters_json"]),
            "tags": row["tag_lines"].split("\n")[1:-1],
            "price_per_hour": None if price is None else money.to_representation(price),
            "currency": settings.CURRENCY,
            "url": address + row["id"],
            "values": {str(column): values.get((row["id"], column)) for column in columns},
        }

    return [shown(found[run_id]) for run_id in run_ids if run_id in found]


def _in_utc(time: datetime | None) -> str | None:
    return time.isoformat().replace("+00:00", "Z") if time else None
