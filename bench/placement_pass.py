"""Times whole passes of the scheduler over 5,000 queued runs, on a folder as `bench.placement` reads it.

Usage: python -m bench.placement_pass DIR
"""

import statistics
import sys
import time
from pathlib import Path

from bench.placement import read, replay
from compute.scheduler import Admit, Node, Placement, Queued, Request, Snapshot, schedule

QUEUED, PASSES = 5000, 5


def show(title: str, nodes: list[Node], held: list[Placement], waiting: list[Request]) -> None:
    queue = tuple(Queued(str(number), (request,)) for number, request in enumerate(waiting))
    demand = (*(placement.request for placement in held), *waiting)
    snapshot = Snapshot(tuple(nodes), tuple(held), queue, demand)
    times = []
    for _ in range(PASSES):
        began = time.process_time()
        decisions = schedule(snapshot)
        times.append(time.process_time() - began)
    admitted = sum(isinstance(decision, Admit) for decision in decisions)
    print(
        f"{title}: {len(held)} held, {len(queue)} queued, {admitted} admitted in"
        f" {statistics.median(times):.2f} s of CPU time (median of {PASSES}, worst {max(times):.2f})"
    )


def main(folder: Path) -> None:
    nodes, arrivals = read(folder)
    requests = [request for _, request in arrivals]
    held = [placement for placement, _ in replay(nodes, requests[:-QUEUED]) if placement]
    show("Empty nodes", nodes, [], requests[:QUEUED])
    show("Busy nodes", nodes, held, requests[-QUEUED:])
    show("Busy nodes, one run", nodes, held, requests[-1:])


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
