"""The limit on a run's keys. A key takes its place, an empty series, when its first batch is stored."""

from django.db import transaction
from django.db.models import QuerySet

from runs.metrics.twins import shown
from runs.models import Event, Replica, Run, Series
from runs.rows import insert_rows, update_rows
from runyard.agent.wire import MAX_RUN_KEYS, TOO_MANY_KEYS
from runyard.records import SYSTEM, qualified, unqualified

MAX_SYSTEM_KEYS = 50_000  # apart, so that a large gang's telemetry takes no metric's place
_KEYS_PER_QUERY = 900
_MAX_REMEMBERED = 50_000
# Most batches repeat an earlier one's keys, and these cost no query. A key never loses its place.
_admitted_before: set[tuple[str, int]] = set()


def admit_keys(replica: Replica, names: list[str]) -> list[str]:
    """Those qualified keys that the run has, or has room for. The caller has its tracking row locked."""
    run_id = replica.attempt.run_id
    fingerprint = run_id, hash(frozenset(names))
    if fingerprint in _admitted_before:
        return names
    known = set(series_named(run_id, names))
    if new := [name for name in names if name not in known]:
        system = [name for name in new if unqualified(name)[0] == SYSTEM]
        known.update(_add_system(run_id, system))
        known.update(_add_metrics(replica, [name for name in new if unqualified(name)[0] != SYSTEM]))
    if len(known) == len(names):
        transaction.on_commit(lambda: _remember(fingerprint))
    return [name for name in names if name in known]


def series_named(run_id: str, names: list[str]) -> dict[str, tuple[int, int]]:
    """The id and count of those that exist."""
    keys, wanted, found = list({unqualified(name)[1] for name in names}), set(names), {}
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        rows = Series.objects.filter(run=run_id, key__in=keys[start : start + _KEYS_PER_QUERY])
        for origin, key, pk, count in rows.values_list("origin", "key", "pk", "count"):
            if (name := qualified(origin, key)) in wanted:
                found[name] = pk, count
    return found


def _add_system(run_id: str, names: list[str]) -> list[str]:
    if names:
        names = names[: max(0, MAX_SYSTEM_KEYS - Series.objects.filter(run=run_id, origin=SYSTEM).count())]
        _create(run_id, names)
    return names


def _add_metrics(replica: Replica, names: list[str]) -> list[str]:
    run_id = replica.attempt.run_id
    warning = {"run_id": run_id, "kind": Event.Kind.WARNING, "message": TOO_MANY_KEYS}
    # The warning also marks the run as full, so that its series are not counted for every further batch.
    if not names or Event.objects.filter(**warning).exists():
        return []
    own = Series.objects.filter(run=run_id).exclude(origin=SYSTEM)
    room = max(0, MAX_RUN_KEYS - own.count())
    _create(run_id, names[:room])
    _hide_twins(own)
    if len(names) > room:
        Event.objects.create(**warning, attempt=replica.attempt.number)
    return names[:room]


def _create(run_id: str, names: list[str]) -> None:
    project_id = Run.objects.values_list("project", flat=True).get(pk=run_id)
    insert_rows(
        [
            Series(run_id=run_id, project_id=project_id, origin=origin, key=key, is_metric=origin != SYSTEM)
            for origin, key in map(unqualified, names)
        ]
    )


def _hide_twins(own: QuerySet[Series]) -> None:
    if len(own.values("origin").distinct()) > 1:
        rows = list(own.values_list("origin", "key", "pk", "is_metric"))
        wanted = zip(rows, shown([row[:2] for row in rows]), strict=True)
        update_rows([Series(pk=row[2], is_metric=now) for row, now in wanted if row[3] != now], ["is_metric"])


def _remember(fingerprint: tuple[str, int]) -> None:
    if len(_admitted_before) >= _MAX_REMEMBERED:
        _admitted_before.clear()
    _admitted_before.add(fingerprint)
