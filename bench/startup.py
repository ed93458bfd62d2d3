"""Server start, idle memory, and launch to a job's first line, with warm caches.

Each stands beside the least that the same machine needs for something like it, measured in the same run.
Usage: python -m bench.startup
"""

import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import psutil

from tests.support.server import BIN, Api, Server

STARTS, LAUNCHES, IDLE_SECONDS = 7, 21, 10
FIRST_LINE = "print('first')"
BARE_DJANGO = """
import sys, uvicorn
from django.conf import settings
from django.core.asgi import get_asgi_application
from django.http import HttpResponse
from django.urls import path
settings.configure(ROOT_URLCONF=__name__, SECRET_KEY="bench", ALLOWED_HOSTS=["*"])
urlpatterns = [path("healthz", lambda request: HttpResponse())]
uvicorn.run(get_asgi_application(), port=int(sys.argv[-1]), log_level="error", lifespan="off")
"""


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def start_and_memory(command: list[str], env: dict[str, str]) -> tuple[float, float]:
    """Seconds until /healthz answers 200, and resident MB then."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with httpx.Client(trust_env=False, timeout=60) as client:
        began = time.perf_counter()
        process = subprocess.Popen([*command, str(port)], env=env, stdout=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                try:
                    client.get(f"http://127.0.0.1:{port}/healthz").raise_for_status()
                    return time.perf_counter() - began, psutil.Process(process.pid).memory_info().rss / 1e6
                except httpx.ConnectError:
                    time.sleep(0.01)
            raise SystemExit(f"{command[0]} exited with code {process.returncode}")
        finally:
            process.kill()
            process.wait()


def launch_to_first_line(server: Api) -> float:
    """From sending the launch until the API returns the line."""
    began = time.perf_counter()
    run = server.launch(f'python -c "{FIRST_LINE}"')
    while not server.get(f"/runs/{run}/logs")["results"]:
        time.sleep(0.01)
    elapsed = time.perf_counter() - began
    server.wait(run, "succeeded")
    return elapsed


def show(title: str, unit: str, ours: list[float], aim: object, baseline: str, bare: list[float]) -> None:
    median, floor = statistics.median(ours), statistics.median(bare)
    print(
        f"{title}: {median:.3g} {unit} (median of {len(ours)}, worst {max(ours):.3g}; aim {aim}),"
        f" {median / floor:.1f} times {baseline} ({floor:.3g} {unit})"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch, "home"), cache=Path(scratch, "cache"))
        with server.start("--prepare", "python"):
            warnings = server.post("/runs/preview", job={"command": "true"})["warnings"]
            print(*warnings or ["Runs are sandboxed."])
            launch_to_first_line(server)
            launches = [launch_to_first_line(server) for _ in range(LAUNCHES)]
            bare = [sys.executable, "-c", FIRST_LINE]
            direct = [seconds(lambda: subprocess.run(bare, capture_output=True)) for _ in range(LAUNCHES)]
            process = psutil.Process(server.process.pid)
            process.cpu_percent()
            time.sleep(IDLE_SECONDS)
            idle_cpu, idle_memory = process.cpu_percent(), process.memory_info().rss / 1e6

        up = [str(BIN / "runyard-server"), "up", "--home", str(server.home), "--port"]
        starts = [start_and_memory(up, server.env)[0] for _ in range(STARTS)]
        django = [start_and_memory([sys.executable, "-c", BARE_DJANGO], server.env) for _ in range(STARTS)]

    show("Launch to first line", "s", launches, 0.5, "the command alone", direct)
    show("Server start", "s", starts, 3, "an empty Django server", [each[0] for each in django])
    show("Idle memory", "MB", [idle_memory], 200, "an empty Django server", [each[1] for each in django])
    print(f"Idle processor use: {idle_cpu:.1f}% of a core")


if __name__ == "__main__":
    main()
