"""The Compute page and its routes for one group of 1,001 simulated nodes, beside the same for 13.

Usage: python -m bench.dashboard
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import httpx

from bench.startup import seconds, show
from tests.support.server import Server

ROUNDS, COPIES, GROUP = 21, 77, "simulated-training"
FILL = """
from accounts.models import Organization
from compute.actions.demo import add_fleet
add_fleet(Organization.objects.tenants().get(), copies={})
"""


def measure(server: Server, browser: httpx.Client, copies: int) -> tuple[int, dict[str, list[float]]]:
    """The number of nodes, and milliseconds for each address."""
    command = [server.program, "shell", "--no-imports", "--command", FILL.format(copies)]
    subprocess.run(command, env={**server.env, "RUNYARD_HOME": str(server.home)}, check=True)
    page, api = f"/p/{server.project}/compute/{GROUP}", f"/api/v1/groups/{GROUP}"
    addresses = {
        "The group, its nodes and its queue": f"{page}/details",
        "The same, filtered": f"{page}/details?has=fragmented",
        "GET gpus": f"{api}/gpus",
        "GET nodes, all at once": f"{api}/nodes",
    }

    def fetch(address: str) -> None:
        browser.get(address).raise_for_status()

    times = {
        title: [1000 * seconds(partial(fetch, address)) for _ in range(ROUNDS + 1)][1:]
        for title, address in addresses.items()
    }
    return len(server.get(f"/groups/{GROUP}/nodes")["results"]), times


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as scratch,
        Server(Path(scratch, "home"), cache=Path(scratch, "cache")).start() as server,
        httpx.Client(base_url=server.url, trust_env=False, timeout=60) as browser,
    ):
        browser.get(server.sign_in_link())
        few, small = measure(server, browser, 1)
        many, large = measure(server, browser, COPIES)
    for title, times in large.items():
        show(f"{title}, {many:,} nodes", "ms", times, 300, f"{few} nodes", small[title])


if __name__ == "__main__":
    main()
