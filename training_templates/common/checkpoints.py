"""Checkpoints of a plain, DDP or FSDP model. Every process calls these functions, between two steps.

`parts` are whatever else has a `state_dict` and is the same on all processes, such as a schedule.
"""

import sys
import warnings
from pathlib import Path
from typing import Any, NoReturn

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import (
    StateDictOptions,
    get_model_state_dict,
    get_state_dict,
    set_state_dict,
)
from torch.optim import Optimizer

import runyard
from common.distributed import rank

warnings.filterwarnings("ignore", "torch.distributed is disabled")  # One process alone is meant to work.


def save_checkpoint(step: int, model: nn.Module, optimizer: Optimizer, **parts: Any) -> None:
    """Replaces `checkpoint` in the output."""
    with runyard.checkpoint("checkpoint") as folder:
        write_checkpoint(folder, step, model, optimizer, **parts)


def save_and_exit(step: int, model: nn.Module, optimizer: Optimizer, **parts: Any) -> NoReturn:
    save_checkpoint(step, model, optimizer, **parts)
    if dist.is_initialized():
        dist.barrier()  # torchrun ends its other processes when one exits, and one may still be committing.
        dist.destroy_process_group()
    print(f"Stopped at step {step}, with a checkpoint", flush=True)
    sys.exit(1)


def resume(model: nn.Module, optimizer: Optimizer, **parts: Any) -> int:
    """Restores the run's last checkpoint, if it has one, and returns the number of steps taken."""
    folder = runyard.last_checkpoint()
    return read_checkpoint(folder, model, optimizer, **parts) if folder else 0


def write_checkpoint(folder: Path, step: int, model: nn.Module, optimizer: Optimizer, **parts: Any) -> None:
    # Of what all processes hold, such as batch norm's statistics, the first one's copy is kept, as in DDP.
    planner = dcp.DefaultSavePlanner(dedup_save_to_lowest_rank=True)
    dcp.save(tensors_of(model, optimizer), checkpoint_id=folder, planner=planner)
    generators = {"cpu": torch.get_rng_state()}
    if torch.cuda.is_available():
        generators["cuda"] = torch.cuda.get_rng_state()
    torch.save(generators, folder / f"random-{rank()}.pt")
    if rank() == 0:
        states = {name: part.state_dict() for name, part in parts.items()}
        torch.save({"step": step, **states}, folder / "progress.pt")


def read_checkpoint(folder: Path, model: nn.Module, optimizer: Optimizer, **parts: Any) -> int:
    """Also reads what another number of processes wrote."""
    tensors = tensors_of(model, optimizer)
    dcp.load(tensors, checkpoint_id=folder)
    set_state_dict(model, optimizer, model_state_dict=tensors["model"], optim_state_dict=tensors["optimizer"])
    progress = torch.load(folder / "progress.pt")
    for name, part in parts.items():
        if progress[name]:  # A scaler that was off saved nothing, and this attempt's card may need it on.
            part.load_state_dict(progress[name])
    if (own := folder / f"random-{rank()}.pt").exists():
        generators = torch.load(own)
        torch.set_rng_state(generators["cpu"])
        if "cuda" in generators and torch.cuda.is_available():
            torch.cuda.set_rng_state(generators["cuda"])
    print(f"Resuming from step {progress['step']}", flush=True)
    return int(progress["step"])


def tensors_of(model: nn.Module, optimizer: Optimizer) -> dict[str, Any]:
    optimizer.zero_grad()  # An optimizer that has yet to step gets its state only if there are no gradients.
    weights, moments = get_state_dict(model, optimizer)
    return {"model": weights, "optimizer": moments}


def whole_weights(model: nn.Module) -> dict[str, Any]:
    """On the first process, the unwrapped model's state on the CPU, gathered from any shards."""
    return get_model_state_dict(model, options=StateDictOptions(full_state_dict=True, cpu_offload=True))


def save_weights(model: nn.Module, path: Path) -> None:
    """Writes one file, which the unwrapped model's `load_state_dict` takes."""
    weights = whole_weights(model)
    if rank() == 0:
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.save(weights, path)
        print(f"Saved the model as {path}", flush=True)
