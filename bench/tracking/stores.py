"""Ingest, disk, charts and the table of runs, each beside the peers on the same kind of database."""

import random
import statistics
import time
from collections.abc import Callable
from functools import partial

import httpx

from bench.tracking.data import SPIKE, table
from bench.tracking.ours import Runyard
from bench.tracking.peers import Mlflow, Trackio

CHART_POINTS = 1000
OUR_READS, THEIR_READS = 21, 3
ROUNDS = 5


def show(title: str, ours: str, theirs: str, ratio: float, aim: float, *, at_most: bool = False) -> None:
    verdict = "met" if (ratio <= aim if at_most else ratio >= aim) else "MISSED"
    print(f"  {title}: {ours}; {theirs}; ratio {ratio:,.2f}, aim {aim:g}, {verdict}", flush=True)


def ingest(ours: Runyard, mlflow: Mlflow, trackio: Trackio) -> None:
    """The trackers take turns, so that a slow spell of the machine falls on all."""
    for tracker in (ours, mlflow, trackio):
        tracker.seconds_to_ingest(table(10_000, 10))  # warms it
    empty = [each.database.bytes_in_use() for each in (ours, mlflow)]
    stored = {"ours": 0, "mlflow": 0}
    for keys, trackio_points, aim in ((100, 500_000, 3), (1, 100_000, 15)):
        ways = {
            "own": (ours.seconds_to_ingest, 1_000_000),
            "routes": (ours.seconds_to_ingest_as_mlflow, 200_000),
            "mlflow": (mlflow.seconds_to_ingest, 10_000),
            "trackio": (trackio.seconds_to_ingest, trackio_points),
        }
        rounds = [[n / seconds(table(n, keys)) for seconds, n in ways.values()] for _ in range(ROUNDS)]
        own, routes, slow, other = map(statistics.median, zip(*rounds, strict=True))
        stored["ours"] += ROUNDS * (ways["own"][1] + ways["routes"][1])
        stored["mlflow"] += ROUNDS * ways["mlflow"][1]
        title = f"Ingest, {keys} a step"
        show(title, f"{own:,.0f} points/s", f"MLflow {slow:,.0f}", own / slow, 100)
        show(title, f"{own:,.0f} points/s", f"Trackio {other:,.0f}", own / other, aim)
        show(f"{title}, MLflow's routes", f"{routes:,.0f} points/s", f"MLflow {slow:,.0f}", routes / slow, 15)
    own = (ours.database.bytes_in_use() - empty[0]) / stored["ours"]
    theirs = (mlflow.database.bytes_in_use() - empty[1]) / stored["mlflow"]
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
    for tracker in (ours, mlflow):
        tracker.seed_runs(results)
        tracker.database.settle()
        assert tracker.losses(tracker.best_runs(50)) == sorted(values["loss"] for _, values in results)[:50]
    rounds = [
        [_median_ms(partial(tracker.best_runs, 50), OUR_READS)[0] for tracker in (ours, mlflow)]
        for _ in range(ROUNDS)
    ]
    own, theirs = map(statistics.median, zip(*rounds, strict=True))
    show("50 of 10,000 runs", f"{own:.1f} ms", f"MLflow {theirs:.0f} ms", theirs / own, 8)


def _median_ms(request: Callable[[], httpx.Response], count: int) -> tuple[float, httpx.Response]:
    times = []
    for _ in range(count):
        began = time.perf_counter()
        reply = request().raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), reply
