"""For a job that would wait: the nearest change with which it would start now."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

from accounts.errors import Refused
from compute.scheduler import Wait
from compute.scheduler.backfill import SHORT
from compute.scheduler.reasons import counted
from compute.scheduler.values import WHOLE
from jobstore.spec import JobSpec, format_duration
from runs.lifecycle.workloads import request_of
from runs.quotes import JOINING, Quote, Trial, quote, uneven_parameters

MOST_PASSES = 4  # each is a whole pass of the scheduler
DEAREST = 2  # times the price of what was asked
SHORTEST_LIMIT = 300
MARGIN = 60  # seconds, for the reader to decide

Change = tuple[str, dict[str, Any]]  # in words, and as keys of job.yaml


@dataclass(frozen=True)
class Offer:
    message: str
    settings: dict[str, Any]  # keys of job.yaml to replace
    group: str
    price_per_hour: Decimal | None


def offer_in(trial: Trial, spec: JobSpec, waits: Mapping[str, Wait]) -> Offer | None:
    for (words, settings), quoted in islice(_with_room(trial, spec, waits), MOST_PASSES):
        if JOINING not in trial.waits(quoted.spec):
            return Offer(f"It would start now {words}.", settings, trial.group.name, quoted.price_per_hour)
    return None


def _with_room(trial: Trial, spec: JobSpec, waits: Mapping[str, Wait]) -> Iterator[tuple[Change, Quote]]:
    asked = quote(spec, trial.group, trial.nodes)
    tried = {trial.entry(asked.spec)}
    for change in (*_policies(trial, spec, waits), *_shapes(trial, spec)):
        with suppress(Refused):
            quoted = quote(spec.with_settings(change[1]), trial.group, trial.nodes)
            if (quoted.price_per_hour or 0) > DEAREST * (asked.price_per_hour or 0):
                continue
            if uneven_parameters(quoted):
                continue
            if (entry := trial.entry(quoted.spec)) not in tried and trial.free.fits(entry.requests):
                tried.add(entry)
                yield change, quoted


def _policies(trial: Trial, spec: JobSpec, waits: Mapping[str, Wait]) -> Iterator[Change]:
    if trial.snapshot.quotas and not spec.preemptible:
        yield "as a preemptible run, on borrowed quota", {"preemptible": True}
    if ahead := next((waits[owner] for owner in waits[JOINING].blockers if owner in waits), None):
        gap = ahead.starts_at - trial.snapshot.now - MARGIN if ahead.starts_at else SHORT
        limit = int(gap - spec.stop_grace) // 60 * 60
        if SHORTEST_LIMIT <= limit < (spec.time_limit or limit + 1):
            yield f"with a time limit of {format_duration(limit)}", {"time_limit": format_duration(limit)}


def _shapes(trial: Trial, spec: JobSpec) -> Iterator[Change]:
    """Those that keep its GPUs come first. Roles are left alone, since their numbers depend on each other."""
    if spec.roles or not trial.free.rooms:
        return
    asked = spec.resources
    if asked.instance_type:
        types = list(trial.group.instance_types.order_by("price_per_hour"))
        own = next(each for each in types if each.name.casefold() == asked.instance_type.casefold())
        cleared = dict.fromkeys(("gpus", "gpu_type", "cpus", "memory"))
        for other in sorted(types, key=lambda each: abs(each.price_per_hour - own.price_per_hour)):
            if bool(other.milli_gpus) == bool(own.milli_gpus):
                yield (
                    f"on the instance type {other.name}",
                    {"resources": cleared | {"instance_type": other.name}},
                )
        return
    cards = int(asked.gpus)
    if asked.gpu_type:
        yield "on another GPU model", {"resources": {"gpu_type": None}}
    for each in range(cards // 2, 0, -1) if spec.framework != "none" else ():
        if cards % each == 0:
            parts, nodes = cards // each, spec.nodes * cards // each
            shape: dict[str, object] = {"gpus": each}
            shape |= {"cpus": round(asked.cpus / parts, 3)} if asked.cpus else {}
            shape |= {"memory": f"{-(-asked.memory // parts // 2**20)}Mi"} if asked.memory else {}
            yield f"on {nodes} nodes with {counted(each, 'GPU')} each", {"nodes": nodes, "resources": shape}
    gpus, cpus, memory = trial.free.amounts_for(request_of(asked))
    roomy = gpus >= asked.gpus * WHOLE
    if roomy.any() and 1 <= (cores := int(cpus[roomy].max() // WHOLE)) < asked.cpus:
        yield f"with {counted(cores, 'CPU')}", {"resources": {"cpus": cores}}
    if roomy.any() and 1 <= (gibibytes := int(memory[roomy].max() // 2**30)) < asked.memory / 2**30:
        yield f"with {gibibytes} GiB of memory", {"resources": {"memory": f"{gibibytes}Gi"}}
    for nodes in _fewer(spec.nodes):
        yield f"on {counted(nodes, 'node')}", {"nodes": nodes}
    for each in _fewer(cards):
        yield (
            f"with {counted(each, 'GPU')}{' on each node' * (spec.nodes > 1)}",
            {"resources": {"gpus": each}},
        )


def _fewer(count: int) -> list[int]:
    """Powers of two, which batches divide by."""
    return [2**power for power in reversed(range(max(0, count - 1).bit_length()))]
