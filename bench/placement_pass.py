"""Times whole passes of the scheduler over 5,000 queued runs, on a folder as `bench.placement` reads it.

Usage: python -m bench.placement_pass DIR

The folder gives only shapes. Each run is dealt one of 20 projects, and a priority. Half get a time limit,
and a third are preemptible. Half of the projects have a quota.
"""

import gc
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from math import inf
from pathlib import Path

from bench.placement import read, replay
from bench.stored_queue import store
from compute.scheduler import Placement, Queued, Quota, Request, Running, Snapshot, schedule
from compute.scheduler.values import WHOLE

QUEUED, PASSES, PROJECTS, HOUR = 5000, 5, 20, 3600


def dealt(owner: str, request: Request) -> Queued:
    dice = random.Random(owner)
    limit = dice.choice([inf, dice.uniform(0.1, 24) * HOUR])
    priority, project = dice.choice([-1, 0, 0, 0, 1]), f"project-{dice.randrange(PROJECTS)}"
    return Queued(owner, (request,), priority, project, limit, preemptible=dice.random() < 1 / 3)


def begun(owner: str, placement: Placement, now: float) -> Running:
    run = dealt(owner, placement.request)
    evictable_at = now if run.preemptible else inf
    return Running(
        owner, (placement,), run.priority, run.project, now - HOUR, now + run.duration, evictable_at
    )


def show(title: str, one_pass: Callable[[], object], remark: str = "") -> None:
    times = []
    for _ in range(PASSES):
        began = time.process_time()
        one_pass()
        times.append(time.process_time() - began)
    spread = f"median of {PASSES}, worst {max(times):.2f}"
    print(f"{title}: {statistics.median(times):.2f} s of CPU time ({spread}){remark}")


def show_pure(title: str, snapshot: Snapshot) -> None:
    decided = Counter(type(decision).__name__ for decision in schedule(snapshot))
    show(title, lambda: schedule(snapshot), f"; {len(snapshot.running)} running, {dict(decided)}")


def main(folder: Path) -> None:
    gc.set_threshold(50_000)  # as the server does
    nodes, arrivals = read(folder)
    requests, now = [request for _, request in arrivals], time.time()
    part = sum(len(node.cards) for node in nodes) * WHOLE // PROJECTS
    quotas = {f"project-{number}": Quota(part) for number in range(PROJECTS // 2)}
    queue = tuple(dealt(f"q{number}", request) for number, request in enumerate(requests[-QUEUED:]))
    empty = Snapshot(tuple(nodes), queue=queue, quotas=quotas, now=now)
    show_pure("Empty nodes", empty)

    placed = (placement for placement, _ in replay(nodes, requests) if placement)
    busy = replace(empty, running=tuple(begun(f"r{number}", each, now) for number, each in enumerate(placed)))
    show_pure("Full nodes", busy)
    show_pure("Full nodes, one queued", replace(busy, queue=queue[-1:]))

    with tempfile.TemporaryDirectory() as home:
        one_pass = store(busy, Path(home))
        began = time.process_time()
        one_pass()
        first = f"; the first, which gives each run its reason, {time.process_time() - began:.1f} s"
        show("Full nodes, from and to SQLite", one_pass, first)


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
