"""Checking an agent's batch and storing it, exactly once. A job can forge batches, so trust none."""

from dataclasses import dataclass
from typing import Annotated, Literal

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field, TypeAdapter

from accounts.errors import Conflict, Refused
from runs.agent_api.tokens import live_replicas, refusal
from runs.logs.store import append_lines
from runs.metrics.points import unpack_batch
from runs.metrics.tail import append_batch
from runs.models import Event, Packages, Replica, Tracking
from runs.nudges import wake
from runs.rows import insert_rows, update_rows
from runyard.agent.wire import split_batch

MAX_WARNINGS = 200  # for each run
MAX_MESSAGE_CHARS = 1000
MAX_PACKAGES = 5000
_REPLICA_FIELDS = (
    *("role", "index", "last_batch", "phase", "finished_ms", "exit_report"),
    *("attempt__run_id", "attempt__number"),
)


class PhaseBegan(BaseModel):
    kind: Literal["phase"]
    time: int
    phase: Literal["setup", "bootstrap", "command", "upload"]


class Warned(BaseModel):
    kind: Literal["warning"]
    message: str


class PackagesListed(BaseModel):
    kind: Literal["packages"]
    packages: Annotated[
        list[Annotated[str, Field(pattern=r"^[!-~]{1,202}$")]], Field(max_length=MAX_PACKAGES)
    ]


class Exited(BaseModel):
    kind: Literal["exited"]
    time: int
    phase: Literal["setup", "bootstrap", "command"]
    exit_code: Annotated[int, Field(ge=0, le=255)]
    message: str | None = None
    stopped: bool = False


AgentEvent = PhaseBegan | Warned | PackagesListed | Exited
_EVENTS = TypeAdapter(list[Annotated[AgentEvent, Field(discriminator="kind")]])


@dataclass(frozen=True)
class Batch:
    replica_id: str
    sequence: int
    keys: list[str]
    count: int
    columns: bytes
    lines: list[tuple[int, str]]
    live_line: str
    events: list[AgentEvent]


def read_batch(replica_id: str, body: bytes) -> Batch:
    try:
        header, columns = split_batch(body)
        events = _EVENTS.validate_python(header["events"])
    except ValueError as error:
        raise Refused.because(str(error)[:MAX_MESSAGE_CHARS]) from None
    keys, count = header["keys"], header["points"]
    if len(set(keys)) < len(keys) or (count and unpack_batch(columns)[0].max() >= len(keys)):
        raise Refused.because("Malformed batch: a key is repeated, or a point has none.")
    return Batch(replica_id, header["seq"], keys, count, columns, header["logs"], header["live"], events)


def store_batch(batch: Batch) -> None:
    """In a transaction. A refusal comes before any write."""
    if refused := store_batches([batch])[0]:
        raise refused


def store_batches(batches: list[Batch]) -> list[Refused | None]:
    """In a transaction, and with as many queries for hundreds as for one. Gives each one's refusal."""
    # Locked in one order, or two webs would wait for each other.
    live = live_replicas().filter(pk__in={batch.replica_id for batch in batches}).select_related("attempt")
    locked = live.select_for_update(of=["self"], no_key=True).order_by("attempt_id", "rank")
    replicas = {replica.pk: replica for replica in locked.only(*_REPLICA_FIELDS)}
    reporting = {batch.replica_id for batch in batches if batch.lines or batch.count} & replicas.keys()
    counters = Tracking.objects.filter(pk__in={replicas[pk].attempt.run_id for pk in reporting})
    trackings = {each.pk: each for each in counters.select_for_update(no_key=True).order_by("pk")}
    log_chunks, metric_batches, heard = [], [], {}

    def take(batch: Batch) -> Refused | None:
        if not (replica := replicas.get(batch.replica_id)):
            return refusal()
        if batch.sequence > replica.last_batch + 1:
            return Conflict.because(f"Batch {replica.last_batch + 1} is next.")
        if batch.sequence <= replica.last_batch:
            return None
        run_id = replica.attempt.run_id
        if batch.lines:
            log_chunks.append(append_lines(trackings[run_id], replica, batch.lines))
        if batch.count and (row := append_batch(trackings[run_id], replica, batch.keys, batch.columns)):
            metric_batches.append(row)
        replica.last_batch, replica.live_line = batch.sequence, batch.live_line
        heard[replica.pk] = replica
        if batch.events:
            _apply_all(replica, batch.events)
        return None

    refusals = [take(batch) for batch in batches]
    insert_rows(log_chunks)
    insert_rows(metric_batches)
    update_rows(trackings.values(), ["log_lines", "unfolded_points", "fold_due_at"])
    update_rows(heard.values(), ["last_batch", "live_line"], heard_at=timezone.now())
    return refusals


def _apply_all(replica: Replica, events: list[AgentEvent]) -> None:
    for event in events:
        _apply(replica, event)
    replica.save(update_fields=["phase", "finished_ms", "exit_report"])
    if any(isinstance(event, PhaseBegan | Exited) for event in events):
        # Not now: the reconciler locks the run and then its replicas, and we hold the replica.
        transaction.on_commit(lambda: wake(replica.attempt.run_id), robust=True)


def _apply(replica: Replica, event: AgentEvent) -> None:
    attempt = replica.attempt
    if isinstance(event, PhaseBegan):
        replica.phase = event.phase
        if event.phase == "upload":
            replica.finished_ms = event.time
    elif isinstance(event, PackagesListed):
        Packages.objects.update_or_create(attempt=attempt, defaults={"lines": "\n".join(event.packages)})
    elif isinstance(event, Exited):
        replica.finished_ms = replica.finished_ms or event.time
        message = event.message and event.message[:MAX_MESSAGE_CHARS]
        replica.exit_report = event.model_dump(exclude={"kind"}) | {"message": message}
    elif Event.objects.filter(run=attempt.run_id, kind=Event.Kind.WARNING).count() < MAX_WARNINGS:
        Event.objects.create(
            run_id=attempt.run_id,
            kind=Event.Kind.WARNING,
            attempt=attempt.number,
            message=f"{replica.name}: {event.message[:MAX_MESSAGE_CHARS]}",
        )
