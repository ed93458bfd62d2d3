"""A run's mounts as its backend and its agents are told of them."""

from typing import Any

from compute.backends.volumes import Volume
from runs.models import Run, RunMount
from runs.mounts.kinds import kind_named


def volumes_of(run: Run) -> tuple[Volume, ...]:
    return tuple(map(_volume, run.mounts.all())) if run.spec.mounts else ()


def why_mounts_wait(run: Run) -> str:
    """Empty once all are ready. Raises Refused if one never will be."""
    for record in run.mounts.all() if run.spec.mounts else ():
        if (why_waiting := getattr(kind_named(record.kind), "why_waiting", None)) and (
            why := why_waiting(record)
        ):
            return str(why)
    return ""


def staging_orders(run: Run) -> list[dict[str, Any]]:
    orders = []
    for record in run.mounts.all():
        if (order := getattr(kind_named(record.kind), "order", None)) and (
            volume := _volume(record)
        ).is_staged:
            place = {"folder": volume.staged_name, "cached": volume.cache_key is not None}
            label = record.reference if record.kind == "s3" else f"{record.kind} {record.reference}"
            orders.append({"id": record.pk, "label": label, **place, **order(record)})
    return orders


def _volume(record: RunMount) -> Volume:
    return Volume(record.path, kind_named(record.kind).source(record), record.read_only)
