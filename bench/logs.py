"""Search, follow, first error and download on long logs, each beside zstd and a Unix tool on the same text.

Usage: python -m bench.logs [LINES ...]

Through HTTP with a token, on a real server. The last log is written a line at a time.
"""

import json
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median

import psutil
import zstandard

from bench.startup import seconds
from tests.support.server import Server

SIZES, MOST_SINGLE_LINES, BATCH_LINES, ROUNDS = (1_000_000, 10_000_000), 1_000_000, 5000, 3
RARE, ERROR = "Saved checkpoint", "RuntimeError: CUDA error: device-side assert triggered"
EVERYWHERE = "loss=0.1234 "  # one line in 10,000, and no chunk lacks its trigrams


def batches(count: int) -> Iterator[list[tuple[int, str]]]:
    """The one error and the one rare line come last, where a scan finds them latest."""
    chance = random.Random(0).random
    for start in range(0, count, BATCH_LINES):
        lines = [
            (
                1_700_000_000_000 + 7 * step,
                f"INFO train: step {step} loss={chance():.4f} error_rate={chance():.3f} lr=3e-04 "
                f"tokens={chance() * 9e3:.0f}",
            )
            for step in range(start, min(count, start + BATCH_LINES))
        ]
        if start + BATCH_LINES >= count:
            lines[-2:] = [(lines[-2][0], RARE), (lines[-1][0], ERROR)]
        yield lines


def fill(run_id: str, count: int, per_chunk: int, baseline: str) -> None:
    """In the server's shell. Prints the CPU seconds of appending and of packing."""
    from django.db import transaction

    from runs.logs.packing import pack
    from runs.logs.store import append_lines
    from runs.models import Replica, Tracking
    from runs.rows import insert_rows

    replica = Replica.objects.select_related("attempt").get(attempt__run=run_id)
    tracking, spent = Tracking.objects.get(run=run_id), {"append": 0.0, "pack": 0.0}
    with zstandard.open(baseline, "wt", zstandard.ZstdCompressor(1)) as plain:
        for lines in batches(count):
            plain.write("".join([f"{text}\n" for _, text in lines]))
            began = time.process_time()
            pieces = (lines[at : at + per_chunk] for at in range(0, len(lines), per_chunk))
            chunks = [append_lines(tracking, replica, piece) for piece in pieces]
            spent["append"] += time.process_time() - began
            with transaction.atomic():
                insert_rows(chunks)
                tracking.save()
    began = time.process_time()
    while pack(run_id):
        pass
    print(json.dumps(spent | {"pack": time.process_time() - began}))


def measure(server: Server, run_id: str, baseline: Path) -> None:
    path, process = f"/runs/{run_id}/logs", psutil.Process(server.process.pid)

    def search(limit: int = 1000, **query: object) -> int:
        found, page = 0, {"cursor": 0, "next": True}
        while page["next"] and found < limit:
            page = server.get(f"{path}/search", **query, after=page["cursor"], limit=limit)
            found += len(page["results"])
        return found

    def follow() -> int:
        page = server.get(path, tail=1000)
        return len(page["results"] + server.get(path, after=page["cursor"])["results"])

    def download() -> int:
        with server.http.stream("GET", f"{path}.txt") as reply:
            return sum(map(len, reply.iter_raw()))

    cases: dict[str, tuple[Callable[[], int], str]] = {
        "Search, a rare word": (lambda: search(q=RARE), f"grep -ciF '{RARE}'"),
        "Search, every chunk read": (lambda: search(10_000, q=EVERYWHERE), f"grep -ciF '{EVERYWHERE}'"),
        "Follow: the last 1,000, then a poll": (follow, "tail -n 1000 | wc -l"),
        "First error": (lambda: search(1, errors=True), "grep -cF 'Error:'"),
        "Download": (download, "wc -c"),
    }
    print(f"  {'':36} {'Runyard':>10} {'its CPU':>10} {'baseline':>10} {'its CPU':>10}  CPU against it")
    for title, (ours, tool) in cases.items():

        def theirs(tool: str = tool) -> int:
            return int(subprocess.check_output(f"zstd -dc {baseline} | LC_ALL=C {tool}", shell=True))

        # The download also has what the run itself printed.
        assert 0 <= ours() - theirs() <= (1000 if ours is download else 0), title
        wall, cpu = timed(ours, lambda: sum(process.cpu_times()[:2]))
        plain_wall, plain_cpu = timed(theirs, lambda: sum(psutil.Process().cpu_times()[2:4]))
        figures = " ".join(f"{1000 * each:7,.0f} ms" for each in (wall, cpu, plain_wall, plain_cpu))
        print(f"  {title:36} {figures}  {cpu / plain_cpu:.3f}", flush=True)
    print(f"  The server holds {process.memory_info().rss / 2**20:.0f} MiB.")


def timed(action: Callable[[], int], cpu: Callable[[], float]) -> tuple[float, float]:
    began = cpu()
    return median(seconds(action) for _ in range(ROUNDS)), (cpu() - began) / ROUNDS


def main(sizes: list[int]) -> None:
    logs = [*((count, BATCH_LINES) for count in sizes), (min(MOST_SINGLE_LINES, *sizes), 1)]
    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "log.zst")
        with Server(Path(folder, "home"), cache=Path(folder, "cache")).start() as server:
            runs = [server.wait(server.launch("true"), "succeeded")["id"] for _ in logs]
            for run_id, (count, per_chunk) in zip(runs, logs, strict=True):
                server.kill()  # or it would pack too, and hide the cost
                code = f"from bench.logs import fill; fill{run_id, count, per_chunk, str(baseline)!r}"
                command = [server.program, "shell", "--no-imports", "--command", code]
                env = {**server.env, "RUNYARD_HOME": str(server.home), "PYTHONPATH": ":".join(sys.path)}
                spent = json.loads(subprocess.check_output(command, env=env))
                each = ", ".join(f"{name} {1e6 * cpu / count:.2f} µs" for name, cpu in spent.items())
                print(f"{count:,} lines, {per_chunk:,} a batch. CPU a line: {each}")
                measure(server.start(), run_id, baseline)


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or list(SIZES))
