import csv
import gzip
import math

import pytest
from django.db.models.functions import Length

from runs.metrics import folding, stored
from runs.metrics.folding import fold_run
from runs.models import MetricBatch, SeriesChunk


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


def test_later_attempt_hides_earlier_points_from_its_own_first_step_on(restart, log, series):
    log(range(10), [1] * 10)
    log(range(10), [1] * 10, key="other")
    restart()
    log(range(6, 9), [2] * 3)
    assert series()["value"] == [1] * 6 + [2] * 3
    assert series("other")["count"] == 10
    restart()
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


def test_restart_is_marked_and_what_it_superseded_can_be_read(restart, log, series):
    log(range(5000), [1] * 5000)
    restart()
    log(range(4997, 4999), [2] * 2)
    found = series(superseded=True)
    assert found["restarts"] == [{"attempt": 2, "step": 4997}]
    assert [(part["attempt"], part["step"], part["value"]) for part in found["superseded"]] == [
        (1, [4997, 4998, 4999], [1, 1, 1])
    ]
    assert series(superseded=True, last_step=4996)["superseded"] == []


def test_sparse_stretch_beside_a_dense_one_is_shown_whole(log, series):
    sparse = list(range(10**6, 21 * 10**6, 10**6))
    log([*range(70_000), *sparse], [step % 7 for step in range(70_020)])
    assert series(points=100)["step"][-20:] == sparse


def test_series_logged_without_steps_still_has_a_shape(log, series):
    log([0] * 5000, range(5000))
    found = series(points=50, means=True)
    assert 50 <= len(found["value"]) <= 200
    assert found["means"]["value"] == pytest.approx([49.5 + 100 * n for n in range(50)], abs=1)


def test_means_are_of_every_finite_point_and_not_of_the_extremes(log, series):
    log(range(4001), [math.nan if step == 7 else 100 * (step % 100 == 50) for step in range(4001)])
    assert series(points=4, means=True)["means"]["value"] == pytest.approx([1] * 4, rel=0.01)


def test_another_metric_gives_x_at_each_step_or_its_latest_before(log, series):
    log([1, 2, 3, 9], [0] * 4)
    log([2, 2, 5], [10, 20, 50], key="tokens")
    assert series(x_key="tokens")["x"] == ["NaN", 20, 20, 50]
    assert series(x_key="unknown")["x"] == ["NaN"] * 4


@pytest.mark.parametrize(
    ("values", "edges", "counts", "others"),
    [
        ([0, 1, 1, 4, math.inf], [0, 2, 4], [3, 1], 1),
        ([3, 3], [3, 3], [2], 0),
        ([-1.7e308, 1.7e308], [-1.7e308, 0, 1.7e308], [1, 1], 0),
        ([math.nan], [], [], 1),
    ],
)
def test_histogram_counts_every_value(api, viewer, run, log, values, edges, counts, others):
    log(range(len(values)), values)
    found = api(viewer).get(f"/api/v1/runs/{run.pk}/metrics/histogram", {"key": "loss", "bins": 2}).json()
    assert found == {"edges": edges, "counts": counts, "non_finite": others}


def test_csv_has_every_point_and_a_key_stays_text(api, viewer, run, restart, log):
    log(range(3000), [step / 3 for step in range(3000)], key='=1+1,"')
    restart()
    log([2999], [math.nan], key='=1+1,"')
    text = api(viewer).get(f"/api/v1/runs/{run.pk}/metrics.csv").getvalue().decode("utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert [float(row["value"]) for row in rows[:3000]] == [step / 3 for step in range(3000)]
    assert [list(row.values()) for row in rows[-2:]] == [
        ["'=1+1,\"", "2999", "1970-01-01T00:00:02.999Z", str(2999 / 3), "1", "worker-0", "1"],
        ["'=1+1,\"", "2999", "1970-01-01T00:00:00.000Z", "nan", "2", "worker-0", "0"],
    ]


def test_many_series_come_at_once_up_to_a_limit(api, viewer, run, admitted_run, report):
    other = admitted_run()
    report(run, points=[("a", 0, 1), ("b", 0, 2)])
    report(other, points=[("b", 0, 3), ("B", 0, 4)])
    fold_run(run.pk)

    def ask(**query):
        return api(viewer).get(
            "/api/v1/metrics/series", {"run": [other.pk, run.pk], "key": ["b", "a"], **query}
        )

    found = [(each["run"], each["key"], each["value"]) for each in ask().json()["results"]]
    assert found == [(other.pk, "b", [3]), (run.pk, "b", [2]), (run.pk, "a", [1])]
    assert (ask(points=10**6).status_code, ask(run=[run.pk, "unknown"]).status_code) == (400, 404)


def test_a_long_list_of_keys_travels_compressed(api, viewer, run, report):
    report(run, points=[(f"layer{n}/norm", 1, n) for n in range(300)])
    address = f"/api/v1/runs/{run.pk}/metrics"
    plain, packed = (api(viewer).get(address, headers={"Accept-Encoding": each}) for each in ("", "gzip"))
    assert gzip.decompress(packed.content) == plain.content and len(packed.content) < len(plain.content) / 5
