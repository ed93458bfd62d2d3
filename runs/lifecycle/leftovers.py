"""Removing what a backend has for attempts that are over.

A worker that lost its lease can still create objects after another has removed them.
"""

from contextlib import suppress

from compute.backends import backend_for
from compute.backends.base import Unreachable
from compute.models import Cluster
from runs.lifecycle.workloads import handle_of
from runs.models import Attempt


def remove_leftovers(cluster_id: str) -> None:
    with suppress(Unreachable, Cluster.DoesNotExist):
        backend = backend_for(Cluster.objects.get(pk=cluster_id))
        # In this order: an attempt is committed before its backend hears of it.
        existing = backend.existing()
        live = Attempt.objects.filter(ended_at=None, run__version__isnull=False).select_related(
            "run__project"
        )
        for handle in existing - set(map(handle_of, live)):
            backend.remove(handle)
