"""The fault test at length. It exits with 1 if anything did not hold.

Usage: tests/cluster/with-services .venv/bin/python -m bench.faults [--runs 200] [--seed 1]
"""

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.faults.audit import violations
from tests.faults.campaign import STAGES, campaign
from tests.support.cluster import Cluster
from tests.support.s3 import S3Server
from tests.support.services import HOST


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    folder, began = Path(tempfile.mkdtemp(prefix="runyard-faults-")), time.monotonic()
    print(f"The processes' logs are in {folder}", flush=True)
    with S3Server(folder / "s3", HOST) as s3, campaign(folder, Cluster(), s3, **vars(options)) as played:
        played.play()
        found = list(violations(played))
        found += [
            f"no run was stopped while {stage}"
            for stage in set(STAGES) - {plan.stopped_in for plan in played.plans}
        ]
        runs = played.stack.get("/runs", limit=1000)["results"]
        points = sum(
            each["count"]
            for run in runs
            for each in played.stack.get(f"/runs/{run['id']}/metrics")["results"]
        )
    print(f"{len(runs)} runs, {sum(run['attempt'] for run in runs)} attempts and {points:,} points")
    print(f"Took {time.monotonic() - began:.0f} s")
    print("Ended:", dict(Counter(run["state"] for run in runs)))
    print("Stopped while:", dict(Counter(plan.stopped_in for plan in played.plans if plan.stopped_in)))
    print("Faults:", dict(played.struck))
    print(*found, f"{len(found)} violations", sep="\n")
    return 1 if found else 0


if __name__ == "__main__":
    raise SystemExit(main())
