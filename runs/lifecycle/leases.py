"""One worker at a time for each run. Slow calls happen under the lease but outside any transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import UUID, uuid4

from django.conf import settings
from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from runs.lifecycle.states import locked_run
from runs.models import Run


class LeaseLost(Exception):
    """Another worker has the run now, so what this one learnt may be stale."""


@dataclass(frozen=True)
class Lease:
    run_id: str
    token: UUID
    until: datetime

    @contextmanager
    def applying(self) -> Iterator[Run]:
        with transaction.atomic():
            run = locked_run(self.run_id)
            if run.lease != self.token:
                raise LeaseLost
            yield run

    def release(self, due_at: datetime | None) -> bool:
        """Whether the run is due again already."""
        with self.applying() as run:
            woken_meanwhile = run.due_at != self.until
            run.lease, run.leased_until = None, None
            run.due_at = run.due_at if woken_meanwhile else due_at
            run.save(update_fields=["lease", "leased_until", "due_at"])
        return run.due_at is not None and run.due_at <= timezone.now()


def claim(run_id: str) -> Lease | None:
    now = timezone.now()
    lease = Lease(run_id, uuid4(), now + timedelta(seconds=settings.LEASE_SECONDS))
    free = Run.objects.filter(Q(lease=None) | Q(leased_until__lte=now), pk=run_id)
    # If this worker dies, the run falls due as the lease ends.
    return lease if free.update(lease=lease.token, leased_until=lease.until, due_at=lease.until) else None


def forget_leases() -> None:
    """For a server that knows itself to be the only one: whoever held them is dead."""
    Run.objects.exclude(lease=None).update(lease=None, leased_until=None, due_at=timezone.now())
