"""The limit on a run's keys. A key takes its place, an empty series, when its first batch is stored."""

from django.db import transaction

from runs.models import Event, Replica, Series
from runyard.agent.wire import MAX_RUN_KEYS, TOO_MANY_KEYS

_KEYS_PER_QUERY = 900
_MAX_REMEMBERED = 50_000
# Most batches repeat an earlier one's keys, and these cost no query. A key never loses its place.
_admitted_before: set[tuple[str, int]] = set()


def admit_keys(replica: Replica, keys: list[str]) -> list[str]:
    """Those that the run has, or has room for. The caller has the run's tracking row locked."""
    run_id = replica.attempt.run_id
    fingerprint = run_id, hash(frozenset(keys))
    if fingerprint in _admitted_before:
        return keys
    known: set[str] = set()
    for start in range(0, len(keys), _KEYS_PER_QUERY):
        found = Series.objects.filter(run=run_id, key__in=keys[start : start + _KEYS_PER_QUERY])
        known.update(found.values_list("key", flat=True))
    if new := [key for key in keys if key not in known]:
        known.update(_add_what_fits(replica, new))
    if len(known) == len(keys):
        transaction.on_commit(lambda: _remember(fingerprint))
    return [key for key in keys if key in known]


def _add_what_fits(replica: Replica, keys: list[str]) -> list[str]:
    run_id = replica.attempt.run_id
    warning = {"run_id": run_id, "kind": Event.Kind.WARNING, "message": TOO_MANY_KEYS}
    # The warning also marks the run as full, so that its series are not counted for every further batch.
    if Event.objects.filter(**warning).exists():
        return []
    room = max(0, MAX_RUN_KEYS - Series.objects.filter(run=run_id).count())
    Series.objects.bulk_create(Series(run_id=run_id, key=key) for key in keys[:room])
    if len(keys) > room:
        Event.objects.create(**warning, attempt=replica.attempt.number)
    return keys[:room]


def _remember(fingerprint: tuple[str, int]) -> None:
    if len(_admitted_before) >= _MAX_REMEMBERED:
        _admitted_before.clear()
    _admitted_before.add(fingerprint)
