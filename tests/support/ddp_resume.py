"""A job for tests: it resumes from rank 0's checkpoint. In the first attempt rank 1 may signal itself."""

import os
import signal
from pathlib import Path

import torch
import torch.distributed as dist

import runyard

checkpoint = Path(os.environ["RUNYARD_OUTPUT_DIR"], "checkpoint.pt")
dist.init_process_group("gloo")
Path("ready").touch()
rank = dist.get_rank()
torch.manual_seed(0)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.5)
saved, first_step = [torch.load(checkpoint) if checkpoint.exists() else None], 0
dist.broadcast_object_list(saved)
if saved[0]:
    weights, momenta, first_step = saved[0]
    model.load_state_dict(weights)
    optimizer.load_state_dict(momenta)
print(f"rank {rank} of {dist.get_world_size()} begins at {first_step}")

for step in range(first_step, 60):
    if runyard.params.signal and (os.environ["RUNYARD_ATTEMPT"], rank, step) == ("1", 1, 35):
        os.kill(os.getpid(), getattr(signal, runyard.params.signal))
    inputs = torch.randn(64, 8, generator=torch.Generator().manual_seed(2 * step + rank))
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if rank == 0:
        runyard.log({"loss": loss.item()}, step=step)
        if (step + 1) % 10 == 0:
            torch.save((model.state_dict(), optimizer.state_dict(), step + 1), checkpoint.with_suffix(".tmp"))
            checkpoint.with_suffix(".tmp").rename(checkpoint)
dist.destroy_process_group()
