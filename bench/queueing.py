"""Replays a trace of jobs through the scheduler, and compares the waits with first in, first out.

Usage: python -m bench.queueing TRACE.csv [NODES]

TRACE.csv has the columns submission_time (s), duration (s) and num_gpu. There are NODES nodes of 8 GPUs,
16 by default. A job of more than 8 GPUs takes whole nodes.
"""

import csv
import heapq
import random
import statistics
import sys
from collections.abc import Callable
from math import inf
from pathlib import Path

from compute.scheduler import Card, Node, Queued, Request, Wait
from compute.scheduler.values import WHOLE
from tests.support.simulation import Job, play

CARDS, HOUR = 8, 3600


def read(path: Path, stretch: Callable[[], float]) -> list[Job]:
    """`stretch` gives each job's time limit as a multiple of its runtime."""
    jobs = []
    with path.open(newline="") as file:
        for number, row in enumerate(csv.DictReader(file)):
            gpus, runtime = int(row["num_gpu"]), float(row["duration"])
            requests = (Request(min(gpus, CARDS) * WHOLE),) * -(-gpus // CARDS)
            entry = Queued(str(number), requests, duration=runtime * stretch())
            jobs.append(Job(entry, float(row["submission_time"]), runtime))
    return sorted(jobs, key=lambda job: job.arrival)


def first_in_first_out(jobs: list[Job], node_count: int) -> None:
    """With best fit. It shares no code with the scheduler."""
    free, now = [CARDS] * node_count, 0.0
    ending: list[tuple[float, list[int], int]] = []
    for job in jobs:
        cards, replicas, now = (
            job.entry.requests[0].card_count,
            len(job.entry.requests),
            max(now, job.arrival),
        )
        while True:
            while ending and ending[0][0] <= now:
                _, nodes, held = heapq.heappop(ending)
                for node in nodes:
                    free[node] += held
            fitting = sorted(
                (node for node in range(node_count) if free[node] >= cards), key=free.__getitem__
            )
            if len(fitting) >= replicas:
                break
            now = ending[0][0]
        for node in fitting[:replicas]:
            free[node] -= cards
        heapq.heappush(ending, (now + job.runtime, fitting[:replicas], cards))
        job.starts.append(now)


def runyard(jobs: list[Job], node_count: int) -> str:
    """Gives how the first estimate that each waiting job got turned out."""
    cards = tuple(Card(index, "GPU") for index in range(CARDS))
    nodes = [Node(str(number), 96 * WHOLE, 2**40, cards) for number in range(node_count)]
    told: dict[str, float] = {}
    for _, decisions in play(nodes, jobs):
        for wait in (each for each in decisions if isinstance(each, Wait) and each.starts_at):
            told.setdefault(wait.owner, wait.starts_at or 0)
    kept = [job.starts[0] <= told[job.entry.owner] + 1 for job in jobs if job.entry.owner in told]
    return f"; {statistics.mean(kept):.0%} of {len(kept)} started by their first estimate" if kept else ""


def show(title: str, jobs: list[Job], baseline: float | None = None, remark: str = "") -> float:
    waits = [job.wait / HOUR for job in jobs]
    gangs = [job.wait / HOUR for job in jobs if len(job.entry.requests) > 1] or [0]
    mean = statistics.mean(waits)
    ratio = f" ({mean / baseline:.2f} of first in, first out)" if baseline else ""
    print(
        f"{title}: mean {mean:.1f} h{ratio}, p95 {statistics.quantiles(waits, n=20)[-1]:.1f} h, longest"
        f" {max(waits):.1f} h, mean for several nodes {statistics.mean(gangs):.1f} h{remark}",
        flush=True,
    )
    return mean


def main(path: Path, node_count: int = 16) -> None:
    first_in_first_out(jobs := read(path, lambda: 1), node_count)
    baseline = show("First in, first out", jobs)
    dice = random.Random(0)
    limits: dict[str, Callable[[], float]] = {
        "exact time limits": lambda: 1,
        "limits 1 to 5 times too long": lambda: dice.uniform(1, 5),
        "no time limits": lambda: inf,
    }
    for title, stretch in limits.items():
        remark = runyard(jobs := read(path, stretch), node_count)
        show(f"Runyard, {title}", jobs, baseline, remark)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:])) if len(sys.argv) in (2, 3) else sys.exit(__doc__)
