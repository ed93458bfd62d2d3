import math
import random

import pytest
from django.db.models.functions import Length
from django.utils import timezone

from runs.metrics import folding, stored
from runs.metrics.folding import fold_run
from runs.models import MetricBatch, SeriesChunk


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


def restart(run):
    run.attempts.update(ended_at=timezone.now())
    attempt = run.attempts.create(number=run.attempts.count() + 1)
    attempt.replicas.create(role="worker", index=0, rank=0, node="node", cards=[])


def test_short_series_comes_back_exactly(log, series):
    steps = [-(2**63), -1, 0, 1, 2, 3, 2**63 - 1]
    log(steps, [0.1, 5e-324, math.nan, math.inf, -math.inf, -1.7e308, 1 / 3])
    found = series(points=7)
    assert (found["count"], found["step"]) == (7, steps)
    assert found["value"] == [0.1, 5e-324, "NaN", "Infinity", "-Infinity", -1.7e308, 1 / 3]


def test_repeated_and_late_steps_are_kept(log, series):
    log([5, 1, 5], [1, 2, 3])
    log([5, 0], [4, 5])
    assert (series()["step"], series()["value"]) == ([0, 1, 5, 5, 5], [5, 2, 1, 3, 4])


@pytest.mark.parametrize("points", [1, 2, 50, 1000, 5000])
def test_downsampling_keeps_real_points_and_loses_no_spike(log, series, points):
    values = [math.sin(step / 999) for step in range(140_000)]
    values[65_535], values[77_777], values[100_001] = 50.0, -50.0, math.nan
    log(range(140_000), values)
    found = series(points=points)
    kept = dict(zip(found["step"], found["value"], strict=True))
    assert (found["count"], kept.pop(100_001), kept[65_535], kept[77_777]) == (140_000, "NaN", 50, -50)
    assert points / 2 <= len(found["step"]) <= 4 * points
    assert found["step"] == sorted(found["step"])
    assert all(value == values[step] for step, value in kept.items())


def test_many_points_on_one_step_keep_their_extremes(log, series):
    log([0] * 500, [(number * 7) % 500 for number in range(500)])
    assert {0, 499} <= set(series(points=10)["value"])


def test_range_of_steps_gives_finer_data(log, series):
    log(range(70_000), range(70_000))
    found = series(points=100, first_step=65_500, last_step=65_599)
    assert (found["count"], found["value"]) == (100, list(range(65_500, 65_600)))


def test_later_attempt_hides_earlier_points_from_its_own_first_step_on(run, log, series):
    log(range(10), [1] * 10)
    log(range(10), [1] * 10, key="other")
    restart(run)
    log(range(6, 9), [2] * 3)
    assert series()["value"] == [1] * 6 + [2] * 3
    assert series("other")["count"] == 10
    restart(run)
    log([4], [3])
    assert (series()["count"], series()["value"]) == (5, [1, 1, 1, 1, 3])


def test_keys_are_listed_with_their_latest_point(api, viewer, run, log, report):
    log([1, 2], [0.5, math.nan], key="损失")
    log([1], [0.25], key="a/b")
    report(run, points=[("a/b", 2, 0.125)])
    assert api(viewer).get(f"/api/v1/runs/{run.pk}/metrics").json()["results"] == [
        {"key": "a/b", "origin": "sdk", "count": 2, "last_step": 2, "last_value": 0.125},
        {"key": "损失", "origin": "sdk", "count": 2, "last_step": 2, "last_value": None},
    ]


def test_unknown_key_is_not_found(series):
    assert series("nothing")["error"]["code"] == "not_found"


def test_read_that_a_fold_overtakes_is_still_right(run, report, series, monkeypatch):
    report(run, points=[("loss", step, 1) for step in range(10)])
    rows_of = stored.rows_of
    monkeypatch.setattr(stored, "rows_of", lambda batches: fold_run(run.pk) or rows_of(batches))
    assert series()["step"] == list(range(10))


def test_two_folds_at_once_store_each_point_once(run, report, series, monkeypatch):
    report(run, points=[("loss", step, 1) for step in range(10)])
    by_source = folding.by_source

    def overtaken(batches):
        monkeypatch.undo()
        fold_run(run.pk)
        return by_source(batches)

    monkeypatch.setattr(folding, "by_source", overtaken)
    fold_run(run.pk)
    assert series()["step"] == list(range(10))


def test_slow_series_stays_one_small_row(run, report):
    for start in range(0, 2000, 100):
        report(run, points=[("loss", step, 0.5) for step in range(start, start + 100)])
        fold_run(run.pk)
    (size,) = SeriesChunk.objects.values_list(Length("points"), flat=True)
    assert size < 2000
    assert not MetricBatch.objects.exists()


@pytest.mark.parametrize("seed", range(8))
def test_any_mix_of_batches_folds_and_restarts_reads_as_a_plain_list_would(run, report, series, seed):
    dice = random.Random(seed)
    attempts = [[]]
    for _ in range(25):
        match dice.choices(["log", "fold", "restart"], [6, 3, 1])[0]:
            case "log":
                size = dice.choice([1, 5, 1500])
                points = [
                    (dice.choice("ab"), dice.randrange(300) + 9 * len(attempts), dice.random())
                    for _ in range(size)
                ]
                report(run, points=points)
                attempts[-1] += points
            case "fold":
                fold_run(run.pk)
            case "restart":
                restart(run)
                attempts.append([])
    for key in "ab":
        expected = []
        for attempt in attempts:
            if own := [(step, value) for name, step, value in attempt if name == key]:
                begin = min(own)[0]
                expected = [point for point in expected if point[0] < begin] + own
        found = series(key, points=10**6)
        assert list(zip(found["step"], found["value"], strict=True)) == sorted(expected, key=lambda p: p[0])
