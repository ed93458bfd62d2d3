"""Working with the other processes of a run. Without a process group, each function acts for one alone."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

import runyard

PATIENCE = timedelta(hours=1)  # NCCL's ten minutes are too few when one node is still downloading its data.


@contextmanager
def process_group(device: torch.device) -> Iterator[None]:
    """Joins the processes that torchrun started. Under plain `python` it makes a group of one."""
    backend, card = ("nccl", device) if device.type == "cuda" else ("gloo", None)
    if "RANK" in os.environ:
        dist.init_process_group(backend, device_id=card, timeout=PATIENCE)
    else:
        dist.init_process_group(backend, device_id=card, store=dist.HashStore(), rank=0, world_size=1)
    print(f"Process {rank() + 1} of {world_size()} has joined, on {device}", flush=True)
    yield
    # Not in a `finally`: a process that fails must exit, and not wait for the others.
    dist.barrier()
    dist.destroy_process_group()


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def sum_over_processes(value: Tensor) -> Tensor:
    """Every process must call this, at the same point. So too the functions below."""
    total = value.detach().clone()
    if dist.is_initialized():
        dist.all_reduce(total)
    return total


def mean_over_processes(value: Tensor) -> float:
    return sum_over_processes(value.float()).item() / world_size()


def agree_to_stop(device: torch.device) -> bool:
    """True on all processes at the same step, though they hear of a stop a moment apart."""
    return bool(sum_over_processes(torch.tensor(int(runyard.should_stop()), device=device)))
