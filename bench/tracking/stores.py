"""Ingest, disk, charts and the table of runs, each beside the peers on the same kind of database."""

import random
import statistics
import time
from collections.abc import Callable

import httpx

from bench.tracking.data import SPIKE, table
from bench.tracking.ours import Runyard
from bench.tracking.peers import Mlflow, Trackio

CHART_POINTS = 1000
OUR_READS, THEIR_READS = 21, 3


def show(title: str, ours: str, theirs: str, ratio: float, aim: float, *, at_most: bool = False) -> None:
    verdict = "met" if (ratio <= aim if at_most else ratio >= aim) else "MISSED"
    print(f"  {title}: {ours}; {theirs}; ratio {ratio:,.2f}, aim {aim:g}, {verdict}", flush=True)


def ingest(ours: Runyard, mlflow: Mlflow, trackio: Trackio) -> None:
    def rate(seconds_for: Callable, points: int, keys: int) -> float:
        return points / seconds_for(table(points, keys))

    for tracker in (ours, mlflow, trackio):
        tracker.seconds_to_ingest(table(10_000, 10))  # warms it
    empty = [each.database.bytes_in_use() for each in (ours, mlflow)]
    rates = {
        keys: (rate(ours.seconds_to_ingest, 2_000_000, keys), rate(mlflow.seconds_to_ingest, 20_000, keys))
        for keys in (100, 1)
    }
    own = (ours.database.bytes_in_use() - empty[0]) / 4_000_000
    theirs = (mlflow.database.bytes_in_use() - empty[1]) / 40_000
    for keys, points, aim in ((100, 1_000_000, 3), (1, 200_000, 15)):
        (fast, slow), title = rates[keys], f"Ingest, {keys} a step"
        show(title, f"{fast:,.0f} points/s", f"MLflow {slow:,.0f}", fast / slow, 100)
        other = rate(trackio.seconds_to_ingest, points, keys)
        show(title, f"{fast:,.0f} points/s", f"Trackio {other:,.0f}", fast / other, aim)
        routes = rate(ours.seconds_to_ingest_as_mlflow, 300_000, keys)
        show(f"{title}, MLflow's routes", f"{routes:,.0f} points/s", f"MLflow {slow:,.0f}", routes / slow, 15)
    show("Disk", f"{own:.2f} bytes a point", f"MLflow {theirs:.0f}", theirs / own, 50)


def charts(ours: Runyard, mlflow: Mlflow) -> None:
    def drawn(tracker: Runyard | Mlflow, runs: int, points: int, reads: int) -> tuple[float, int]:
        ids = [tracker.seed(table(points, seed=seed)) for seed in range(runs)]
        tracker.database.settle()
        ms, reply = _median_ms(lambda: tracker.chart(ids, CHART_POINTS), reads)
        peaks = tracker.peaks(reply)
        assert len(peaks) == runs
        return ms, peaks.count(SPIKE)

    times = {}
    for runs, points, aim in ((1, 1_000_000, 75), (20, 100_000, 50)):
        (times[points], kept), (slow, seen) = (
            drawn(ours, runs, points, OUR_READS),
            drawn(mlflow, runs, points, THEIR_READS),
        )
        assert kept == runs
        own, theirs = f"{times[points]:.1f} ms, {kept} spikes", f"MLflow {slow:,.0f} ms, {seen} spikes"
        show(f"Chart of {runs} by {points:,} points", own, theirs, slow / times[points], aim)
    (large, kept), small = drawn(ours, 1, 10_000_000, OUR_READS), times[1_000_000]
    assert kept == 1
    show(
        "Chart of 10,000,000", f"{large:.1f} ms", f"1,000,000 {small:.1f} ms", large / small, 3, at_most=True
    )


def table_of_runs(ours: Runyard, mlflow: Mlflow) -> None:
    dice, keys = random.Random(0), ["loss", *(f"metric{number}" for number in range(9))]
    results = [
        ({f"parameter{number}": dice.random() for number in range(10)}, {key: dice.random() for key in keys})
        for _ in range(10_000)
    ]
    times = []
    for tracker in (ours, mlflow):
        tracker.seed_runs(results)
        tracker.database.settle()
        ms, reply = _median_ms(lambda tracker=tracker: tracker.best_runs(50), OUR_READS)
        assert tracker.losses(reply) == sorted(values["loss"] for _, values in results)[:50]
        times.append(ms)
    show("50 of 10,000 runs", f"{times[0]:.1f} ms", f"MLflow {times[1]:.0f} ms", times[1] / times[0], 8)


def _median_ms(request: Callable[[], httpx.Response], count: int) -> tuple[float, httpx.Response]:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        reply = request().raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), reply
