"""Run tracking beside real MLflow and Trackio, through HTTP, with authentication and durable commits.

The peers would call home, so this runs only where loopback is the one network: `make bench` sees to that.
"""

import argparse
import socket
import tempfile
from collections.abc import Sequence
from pathlib import Path

from bench.tracking import stores
from bench.tracking.calls import calls
from bench.tracking.live import live
from bench.tracking.ours import runyard
from bench.tracking.peers import mlflow, trackio
from tests.support.services import Postgres

PARTS = "ingest", "charts", "table", "calls", "live"


def measure(parts: Sequence[str], peers: Path, live_seconds: int, postgres: Postgres | None) -> None:
    def database() -> str | None:
        return postgres and postgres.new_database()

    with tempfile.TemporaryDirectory() as scratch:
        if {"ingest", "charts", "table"} & set(parts):
            with (
                runyard(Path(scratch, "runyard"), database()) as ours,
                mlflow(peers, Path(scratch, "mlflow"), database()) as theirs,
            ):
                if "ingest" in parts:
                    with trackio(peers, Path(scratch, "trackio")) as other:
                        stores.ingest(ours, theirs, other)
                if "table" in parts:
                    stores.table_of_runs(ours, theirs)
                if "charts" in parts:
                    stores.charts(ours, theirs)
        if "calls" in parts and not postgres:  # no call reaches a database
            with runyard(Path(scratch, "calls"), None) as ours:
                calls(ours, peers)
        if "live" in parts:
            with runyard(Path(scratch, "live"), database()) as ours:
                live(ours, live_seconds, postgres and postgres.process.pid)


def main() -> None:
    parser = argparse.ArgumentParser("python -m bench.tracking", description=__doc__)
    parser.add_argument("peers", type=Path, help="a virtualenv with bench/tracking/requirements.txt")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--database", choices=("sqlite", "postgresql"))
    parser.add_argument("--live-seconds", type=int, default=600)
    options = parser.parse_args()
    if {name for _, name in socket.if_nameindex()} != {"lo"}:
        parser.error("run it in a network namespace of its own")
    arguments = options.only, options.peers.resolve(), options.live_seconds
    if options.database != "postgresql":
        print("SQLite", flush=True)
        measure(*arguments, None)
    if options.database != "sqlite":
        print("PostgreSQL", flush=True)
        with Postgres() as postgres:
            measure(*arguments, postgres)


if __name__ == "__main__":
    main()
