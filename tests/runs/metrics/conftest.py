import pytest
from django.utils import timezone

from runs.metrics.folding import fold_run


@pytest.fixture
def run(admitted_run):
    return admitted_run()


@pytest.fixture
def series(api, viewer, run):
    client = api(viewer)

    def read(key="loss", **query):
        return client.get(f"/api/v1/runs/{run.pk}/metrics/series", {"key": key, **query}).json()

    return read


@pytest.fixture(params=["in the tail", "folded"])
def log(request, run, report):
    """`log(steps, values)`, with every test run on both sides of a fold."""

    def store(steps, values, key="loss"):
        points = [(key, step, value) for step, value in zip(steps, values, strict=True)]
        for start in range(0, len(points), 100_000):
            report(run, points=points[start : start + 100_000])
        if request.param == "folded":
            fold_run(run.pk)

    return store


@pytest.fixture
def restart(run):
    def next_attempt():
        replicas = run.attempts.get(ended_at=None).replicas.all()
        run.attempts.update(ended_at=timezone.now())
        attempt = run.attempts.create(number=run.attempts.count() + 1)
        for each in replicas:
            attempt.replicas.create(role=each.role, index=each.index, rank=each.rank, node="node", cards=[])

    return next_attempt
