"""Places arriving pods one at a time with the scheduler's own code, and writes DIR/placements.csv.

    DIR/nodes.csv       name, cpu_milli, memory_mib, gpus, model
    DIR/arrivals.csv    name, cpu_milli, memory_mib, gpus, gpu_milli (of each card), models (joined by |)
    DIR/placements.csv  name, node, cards (joined by |); no node if the pod fits nowhere

Usage: python -m bench.placement DIR
"""

import csv
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from compute.scheduler import Card, Node, Placement, Request
from compute.scheduler.fleet import Fleet
from compute.scheduler.placement import empty_rooms

MIB = 2**20
LEARN_EVERY = 250


def rows_of(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8-sig") as file:
        return list(csv.DictReader(file, restval=""))


def read(folder: Path) -> tuple[list[Node], list[tuple[str, Request]]]:
    try:
        nodes = [
            Node(
                row["name"],
                int(row["cpu_milli"]),
                int(row["memory_mib"]) * MIB,
                tuple(Card(index, row["model"]) for index in range(int(row["gpus"]))),
                shares_cards=True,
                slots=sys.maxsize,  # the protocol has no limit on pods
            )
            for row in rows_of(folder / "nodes.csv")
        ]
        return nodes, [(row["name"], request_of(row)) for row in rows_of(folder / "arrivals.csv")]
    except KeyError as column:
        sys.exit(f"A file in {folder} has no column {column}.")
    except (OSError, ValueError) as error:
        sys.exit(f"Cannot read {folder}: {error}")


def request_of(row: dict[str, str]) -> Request:
    cards = int(row["gpus"])
    milli_gpus = cards * int(row["gpu_milli"])
    request = Request(milli_gpus, row["models"] or None, int(row["cpu_milli"]), int(row["memory_mib"]) * MIB)
    if cards != request.card_count or milli_gpus != cards * request.card_share:
        raise ValueError(f"{row['name']} asks for neither whole cards nor a share of one.")
    return request


def replay(nodes: list[Node], requests: list[Request]) -> Iterator[tuple[Placement | None, float]]:
    """Each placement, with the seconds of CPU time that it took, learning included."""
    fleet = Fleet(empty_rooms(nodes))
    seen: Counter[Request] = Counter()
    for count, request in enumerate(requests, 1):
        began = time.process_time()
        seen[request] += 1
        if count % LEARN_EVERY == 0 or (count < LEARN_EVERY and count.bit_count() == 1):
            fleet.expect(seen)
        placements = fleet.place([request])
        yield placements[0] if placements else None, time.process_time() - began


def main(folder: Path) -> None:
    nodes, arrivals = read(folder)
    results = list(replay(nodes, [request for _, request in arrivals]))
    with (folder / "placements.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["name", "node", "cards"])
        for (name, _), (placed, _) in zip(arrivals, results, strict=True):
            writer.writerow(
                [name, placed.node, "|".join(map(str, placed.cards))] if placed else [name, "", ""]
            )
    if times := sorted(1000 * seconds for _, seconds in results):
        print(
            f"{len(times)} arrivals on {len(nodes)} nodes, CPU time each:"
            f" median {statistics.median(times):.2f} ms,"
            f" p99 {times[len(times) * 99 // 100]:.2f} ms, worst {times[-1]:.1f} ms"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
