import itertools

import numpy as np
import pytest

from runs.metrics.folding import fold_run
from runs.metrics.points import Points
from runs.metrics.tail import store_points
from runs.models import Attempt, Replica, Run, Tracking
from runs.parameters import record_parameters


@pytest.fixture
def log():
    """`log(run, {"loss": 1})` adds a point to each key, and leaves it unfolded."""
    steps = itertools.count()

    def store(run, metrics):
        step = np.full(len(metrics), next(steps), np.int64)
        points = Points(step, step, np.array(list(metrics.values()), np.float64))
        store_points(Replica.objects.get(attempt__run=run), list(metrics), points)

    return store


@pytest.fixture
def tracked(project, log):
    """`tracked(metrics, parameters)` is an external run whose points are folded."""

    def create(metrics=None, parameters=None, project=project, **fields):
        fields = {"name": "sweep", "state": "running", "parameters_json": "{}", "spec_json": "{}", **fields}
        run = Run.objects.create(project=project, number=Run.objects.count() + 1, attempt=1, **fields)
        Tracking.objects.create(run=run)
        attempt = Attempt.objects.create(run=run, number=1)
        Replica.objects.create(attempt=attempt, role="worker", index=0, rank=0, cards=[])
        record_parameters(run, parameters or {}, logged=True)
        if metrics:
            log(run, metrics)
            fold_run(run.pk)
        return run

    return create
