from datetime import timedelta

import numpy as np
import pytest
from django.utils import timezone

from runs.bars import Bar, bar_in
from runs.metrics.folding import fold_run
from runs.metrics.points import Points
from runs.metrics.tail import store_points
from runs.models import Replica, Run
from runs.pages.run_pace import roughly
from tests.support.attempts import next_attempt


@pytest.fixture
def running(admitted_run, monkeypatch):
    """`running(**spec)` has run for ten minutes, by a clock that stands still."""
    now = timezone.now()
    monkeypatch.setattr("django.utils.timezone.now", lambda: now)

    def start(**spec):
        run = admitted_run(**spec)
        Run.objects.filter(pk=run.pk).update(state="running", started_at=timezone.now())
        run.attempts.update(running_at=timezone.now() - timedelta(minutes=10))
        return run

    return start


def tell(run, reports, total=1000, rank=0):
    """`reports` are {seconds ago: done}."""
    replica = Replica.objects.get(attempt__run=run, attempt__ended_at=None, rank=rank)
    times = np.array([int(1000 * (timezone.now().timestamp() - ago)) for ago in reports])
    for key, values in (("done", list(reports.values())), ("total", [total] * len(reports))):
        points = Points(times // 1000, times, np.array(values, float))
        store_points(replica, [f"system\tprogress/{key}"] * len(points), points)


@pytest.fixture
def progress(api, viewer):
    client = api(viewer)
    return lambda run: client.get(f"/api/v1/runs/{run.pk}/progress").json()["progress"]


@pytest.mark.parametrize(
    ("reports", "left"),
    [
        pytest.param({20: 80, 10: 90, 0: 100}, 900, id="steady"),
        pytest.param(
            {900: 0, 800: 200, 700: 400} | {n: 800 - n for n in range(300, -1, -50)}, 200, id="slowed"
        ),
        pytest.param({21: 0, 20: 480, 10: 490, 0: 500}, 500, id="leapt to a checkpoint"),
        pytest.param({40: 800, 30: 900, 20: 0, 10: 50, 0: 100}, 180, id="counted from zero again"),
        pytest.param({7800: 100, 4200: 200, 600: 300}, 7 * 3600 - 600, id="once an hour"),
        pytest.param({0: 5}, None, id="one report"),
        pytest.param({20: 5, 10: 5, 0: 5}, None, id="standing still"),
        pytest.param({320: 80, 310: 90, 300: 100}, None, id="silent"),
        pytest.param({20: 800, 10: 900, 0: 1000}, None, id="done"),
        pytest.param({20: 0, 10: 1e-320, 0: 2e-320}, None, id="for ever"),
        pytest.param({20: 80, 10: 90, 0: 100, -1: np.nan}, 900, id="not a number"),
    ],
)
def test_time_left_comes_from_the_recent_rate(running, progress, reports, left):
    run = running()
    tell(run, reports)
    assert progress(run)["seconds_left"] == (left and pytest.approx(left, abs=0.1))


def test_first_replica_speaks_for_a_gang_across_a_fold(running, progress):
    run = running(nodes=2)
    tell(run, {20: 80, 10: 90})
    fold_run(run.pk)
    tell(run, {0: 100})
    tell(run, {20: 1, 10: 2, 0: 3}, total=5, rank=1)
    found = progress(run)
    assert (found["source"], found["done"], found["total"], found["fraction"]) == ("sdk", 100, 1000, 0.1)
    assert found["seconds_left"] == pytest.approx(900, abs=0.1)


def test_only_the_latest_attempt_counts_and_an_ended_run_has_no_time_left(running, progress):
    run = running()
    tell(run, {60: 100, 50: 500})
    next_attempt(run)
    assert progress(run) is None
    tell(run, {10: 400, 0: 410})
    assert progress(run)["seconds_left"] == pytest.approx(590, abs=0.1)
    Run.objects.filter(pk=run.pk).update(state="failed")
    assert (progress(run)["done"], progress(run)["seconds_left"]) == (410, None)


@pytest.mark.parametrize(("limit", "passes"), [("20m", True), ("30m", False)])
def test_header_warns_when_the_time_limit_comes_first(running, progress, browser_of, viewer, limit, passes):
    run = running(time_limit=limit)
    tell(run, {20: 80, 10: 90, 0: 100})
    assert progress(run)["passes_time_limit"] is passes
    page = browser_of(viewer).get(f"/runs/{run.pk}/events").text
    assert "10%" in page and "100 of 1,000" in page and "about 15m left" in page
    assert ("the time limit ends it first, in 10m" in page) is passes


def test_the_logs_bar_stands_in_until_the_code_reports(running, progress, report, browser_of, viewer):
    run = running()
    assert progress(run) is None
    report(run, live="<b>Epoch 3:  45%|████▌     | 45/100 [00:04<02:05, 10.20it/s]")
    assert [progress(run)[each] for each in ("source", "label", "seconds_left")] == ["log", "<b>Epoch 3", 125]
    page = browser_of(viewer).get(f"/runs/{run.pk}/events").text
    assert "own bar (<bdi>&lt;b&gt;Epoch 3</bdi>)" in page and "about 2m left on this bar" in page
    tell(run, {0: 7})
    assert progress(run)["source"] == "sdk"


@pytest.mark.parametrize(
    ("line", "bar"),
    [
        ("  0%|          | 0/100 [00:00<?, ?it/s]", Bar("", 0, 100, None)),
        ("Epoch 1/5:  10%|#  | 5/50 [01:00<1:02:03, 12.0s/it, loss=0.3]", Bar("Epoch 1/5", 5, 50, 3723)),
        ("model.bin:  45%|████▌ | 4.50M/10.0M [00:04<00:05, 1.1MB/s]", Bar("model.bin", 4.5e6, 1e7, 5)),
        (" 45% 45/100 [00:04<00:05, 11.25it/s]", Bar("", 45, 100, 5)),
        ("\x1b[1m 12/938\x1b[0m \x1b[37m━━━━\x1b[0m \x1b[1m1:05\x1b[0m 70ms/step", Bar("", 12, 938, 65)),
        ("900/938 ━━━━━━━━ 3s 70ms/step - loss: 0.3", Bar("", 900, 938, 3)),
        ("938/938 ━━━━━━━━ 66s 70ms/step - loss: 0.3", Bar("", 938, 938, None)),
        (" 12/938 [==>.......] - ETA: 41s - loss: 0.3", Bar("", 12, 938, 41)),
        ("45it [00:04, 10.2it/s]", None),
        ("     12/Unknown 1s 70ms/step", None),
        ("Epoch 3/10, accuracy 45%", None),
        ("0/0 [=====] - ETA: 1s", None),
    ],
)
def test_bars_are_read(line, bar):
    assert bar_in(line) == bar


def test_estimates_are_rounded():
    worded = [roughly(each) for each in (0, 89, 3599, 7500, 200_000)]
    assert worded == ["1s", "89s", "1h 00m", "2h 05m", "2d 7h"]
