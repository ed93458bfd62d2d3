"""A job for tests: each process sees its own half of the data, and all must end with the same weights."""

import os

import torch
import torch.distributed as dist

import runyard

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
torch.manual_seed(rank)
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.02)
inputs = torch.randn(64, 8) + rank
step = 0
while step < runyard.params.steps:
    if (rank, step) == (runyard.params.get("failing_rank"), 20):
        os._exit(7)
    loss = (model(inputs) - inputs.sum(1, keepdim=True)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    if rank == 0:
        runyard.log({"train/loss": loss.item()}, step=step)
    step += 1
print(f"rank {rank} of {size}, weights {sum(each.sum().item() for each in model.parameters()):.6f}")
if rank == 0:
    torch.save(model.module.state_dict(), os.environ["RUNYARD_MODEL_DIR"] + "/model.pt")
dist.destroy_process_group()
