"""A job for tests: each rank saves its shard with torch DCP. In the first attempt, rank 1 dies at the
second checkpoint, after rank 0 has committed it and deleted the one before."""

import os
import shutil
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import Shard, distribute_tensor

import runyard

output = Path(os.environ["RUNYARD_OUTPUT_DIR"])
dist.init_process_group("gloo")
rank, mesh = dist.get_rank(), init_device_mesh("cpu", (2,))
target = distribute_tensor(torch.arange(8.0), mesh, [Shard(0)])
state = {"weights": torch.zeros_like(target), "step": torch.tensor(0)}
if found := runyard.last_checkpoint():
    dcp.load(state, checkpoint_id=found)
    print(f"has {os.listdir(output)} with {sorted(os.listdir(found))}")

for step in range(int(state["step"]) + 1, 4):
    state = {"weights": (state["weights"] + target) / 2, "step": torch.tensor(step)}
    dcp.save(state, checkpoint_id=output / f"step-{step}.tmp")
    dies = (os.environ["RUNYARD_ATTEMPT"], rank, step) == ("1", 1, 2)
    if not dies:
        (output / f"step-{step}.tmp").rename(output / f"step-{step}")
        shutil.rmtree(output / f"step-{step - 1}", ignore_errors=True)
    dist.barrier()
    if dies:
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(1)  # a step that took no time would have the checkpoint deleted as soon as it is made
print("ends with", state["weights"].full_tensor().tolist())
dist.destroy_process_group()
