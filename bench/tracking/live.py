"""500 live runs that each report 50 keys and a line of log every second, while someone reads pages."""

import asyncio
import random
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from urllib.parse import urlsplit

import httpx
import numpy as np
import psutil

from bench.tracking.data import Table, table
from bench.tracking.ours import Runyard, batch

RUNS, KEYS = 500, 50


def live(ours: Runyard, seconds: int, database_process: int | None) -> None:
    runs = [ours.new_run() for _ in range(RUNS)]
    data = [table(seconds * KEYS, KEYS, seed) for seed in range(RUNS)]
    processes = [psutil.Process(pid) for pid in (ours.server.process.pid, database_process) if pid]
    with httpx.Client(base_url=ours.server.url, trust_env=False, follow_redirects=True) as browser:
        browser.get(ours.server.sign_in_link()).raise_for_status()
        idle = _pages(ours, browser, runs, lambda count: count < 11)
        before, began = list(map(_cpu_seconds, processes)), time.monotonic()
        lateness, backlogs, busy = asyncio.run(_load(ours, browser, runs, data, seconds))
    cores = [
        (_cpu_seconds(each) - b) / (time.monotonic() - began)
        for each, b in zip(processes, before, strict=True)
    ]
    print(f"  {RUNS} live runs for {seconds} s: {sum(cores):.2f} cores (aim 1), {cores[0]:.2f} in the server")
    thirds = [np.percentile(part, 99) for part in np.array_split(lateness[:-RUNS], 3)]
    print(f"    From due to committed, p99 by thirds: {', '.join(f'{each:.2f}' for each in thirds)} s")
    print(f"    The slowest: {max(lateness[:-RUNS]):.1f} s; {max(lateness[-RUNS:]):.1f} s as all end at once")
    print(
        f"    Unfolded points, in thousands, at even times: {', '.join(f'{n // 1000:,}' for n in backlogs)}"
    )
    for name, times in busy.items():
        figures = statistics.median(times), np.percentile(times, 95), statistics.median(idle[name])
        print("    {}: median {:.0f} ms, p95 {:.0f}; {:.0f} before the load".format(name, *figures))
    for run, own in zip(runs, data, strict=True):
        query = {"run": run["id"], "key": own.keys, "points": seconds}
        stored = np.array(
            [series["value"] for series in ours.server.get("/metrics/series", **query)["results"]]
        )
        assert np.array_equal(stored.T, own.values), run["id"]
    assert ours.database.number("SELECT sum(log_lines) FROM runs_tracking") == RUNS * seconds
    print(f"    All {RUNS * KEYS * seconds:,} values read back as they were sent", flush=True)


async def _load(
    ours: Runyard, browser: httpx.Client, runs: list[dict], data: list[Table], seconds: int
) -> tuple[list[float], list[int], dict[str, list[float]]]:
    address, began, lateness, backlogs = urlsplit(ours.server.url), time.monotonic() + 1, [], []

    async def report(run: dict, own: Table, offset: float) -> None:
        """On a bare socket, since an HTTP library would take the other core."""
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        head = f"POST /agent/v1/batches HTTP/1.1\r\nHost: {address.netloc}\r\n"
        head += f"Authorization: Bearer {run['token']}"
        for second, part in enumerate(own.batches(KEYS)):
            await asyncio.sleep((due := began + second + offset) - time.monotonic())
            body = batch(second + 1, part, is_last=second == seconds - 1, lines=[f"Step {second} is done"])
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            assert reply.startswith(b"HTTP/1.1 200"), reply
            await reader.readexactly(2)
            lateness.append(time.monotonic() - due)
        writer.close()

    async def watch_backlog() -> None:
        for tenth in range(1, 11):
            await asyncio.sleep(began + (seconds - 2) * tenth / 10 - time.monotonic())
            backlogs.append(ours.backlog())

    reading = asyncio.to_thread(
        _pages, ours, browser, runs, lambda _: time.monotonic() < began + seconds - 3, 2
    )
    reports = (report(run, own, n / RUNS) for n, (run, own) in enumerate(zip(runs, data, strict=True)))
    busy, *_ = await asyncio.gather(reading, watch_backlog(), *reports)
    return lateness, backlogs, busy


def _pages(
    ours: Runyard, browser: httpx.Client, runs: list[dict], goes_on: Callable[[int], bool], pause: float = 0
) -> dict[str, list[float]]:
    times, dice, keys = defaultdict(list), random.Random(0), table(3 * KEYS, KEYS).keys[:12]
    while goes_on(len(times["A run's page"])):
        run = dice.choice(runs)["id"]
        for name, path, query in (
            ("A run's page", f"/runs/{run}", {}),
            ("Its keys", f"/api/v1/runs/{run}/metrics", {}),
            ("12 of its charts", "/api/v1/metrics/series", {"run": run, "key": keys}),
            ("Runs by a live metric", f"/p/{ours.server.project}/runs", {"sort": "metric:loss"}),
        ):
            began = time.perf_counter()
            browser.get(path, params=query).raise_for_status()
            times[name].append(1000 * (time.perf_counter() - began))
        time.sleep(pause)
    return times


def _cpu_seconds(process: psutil.Process) -> float:
    """With its children, living or ended."""
    return sum(sum(each.cpu_times()[:4]) for each in (process, *process.children(recursive=True)))
