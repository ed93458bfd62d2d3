"""Linear regression, with each rank's gradient from its own rows."""

import os
from pathlib import Path

import numpy as np
from mpi4py import MPI

import runyard

world = MPI.COMM_WORLD
rows = np.random.default_rng(world.rank).normal(size=(64, 4))
slope = float(Path(os.environ["SLOPE_FILE"]).read_text()) if "SLOPE_FILE" in os.environ else 1.0
targets, weights = rows @ (slope * np.arange(4.0)), np.zeros(4)
for step in range(20):
    errors = rows @ weights - targets
    weights -= 0.4 * world.allreduce(rows.T @ errors / len(rows)) / world.size
    runyard.log({f"loss/{world.rank}": float(np.mean(errors**2))}, step=step)

report = f"rank {world.rank} of {world.size} on node {os.environ['RUNYARD_NODE_RANK']}: {weights.tolist()}"
Path(os.environ["RUNYARD_OUTPUT_DIR"], "report").write_text(report)
if shared := os.environ.get("SHARED_FOLDER"):
    Path(shared, f"rank-{world.rank}").write_text(f"{weights[1]:.1f}")
