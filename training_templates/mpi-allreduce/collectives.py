"""All that data parallelism needs of MPI. Buffers pass through host memory, so any build of MPI will do."""

import hashlib
import os
import sys
from pathlib import Path

import torch
from mpi4py import MPI
from torch import nn
from torch.nn.utils import parameters_to_vector, vector_to_parameters

WORLD = MPI.COMM_WORLD


def require_every_slot() -> None:
    """Under another MPI's launcher, each process would take itself for the whole job, and succeed."""
    if hostfile := os.environ.get("RUNYARD_HOSTFILE"):
        slots = sum(int(line.partition("slots=")[2]) for line in Path(hostfile).read_text().splitlines())
        if WORLD.size < slots:
            sys.exit(
                f"The run has {slots} slots, but MPI's size is {WORLD.size}. "
                "Start the script with the mpirun of the MPI that mpi4py loads, and without -np."
            )


@torch.no_grad()
def broadcast_weights(model: nn.Module) -> None:
    """From rank 0."""
    weights = parameters_to_vector(model.parameters())
    on_host = weights.cpu()
    WORLD.Bcast(on_host.numpy())
    vector_to_parameters(on_host.to(weights.device), model.parameters())


def average_gradients(model: nn.Module) -> None:
    """As one flat buffer, since each call has a latency of its own."""
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    on_host = parameters_to_vector(gradients).cpu()
    WORLD.Allreduce(MPI.IN_PLACE, on_host.numpy(), op=MPI.SUM)
    vector_to_parameters(on_host.to(gradients[0].device) / WORLD.size, gradients)


def require_equal_weights(model: nn.Module) -> None:
    weights = parameters_to_vector(model.parameters()).detach().cpu()
    digests = WORLD.allgather(hashlib.sha256(weights.numpy().tobytes()).hexdigest()[:12])
    if len(set(digests)) > 1:
        sys.exit(f"The ranks' weights have drifted apart. Their hashes are {', '.join(digests)}.")
    if WORLD.rank == 0:
        print(f"The weights are equal on all {len(digests)} ranks", flush=True)
