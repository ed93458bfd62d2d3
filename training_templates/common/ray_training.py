"""Runs a training function on all of a run's Ray cluster, with Ray Train."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterable

import ray
import ray.train
import torch
from ray.train.torch import TorchTrainer
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import runyard
from common.devices import autocast
from common.distributed import rank, sum_over_processes

# The job's `env` overrides these.
SETTINGS = {
    "RAY_CHDIR_TO_TRIAL_DIR": "0",  # so that a relative path means the same in every process
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",  # the workers ask runyard.should_stop() instead
    "RAY_TRAIN_ENABLE_PRINT_PATCH": "0",  # with it, the log has some lines twice
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "600",  # a busy machine needs over 60 s to import torch
}


def fit(train: Callable[[], bool], datasets: "dict[str, ray.data.Dataset] | None" = None) -> None:
    """Starts a worker on each GPU, or else on each node. `train` returns False if a stop cut it short."""
    for name, value in SETTINGS.items():
        os.environ.setdefault(name, value)
    if not ray.is_initialized():  # Ray Data connects by itself
        ray.init()
    resources = ray.cluster_resources()
    gpus = int(resources.get("GPU", 0))
    workers = gpus or sum(node["Alive"] for node in ray.nodes())
    # With too few, Ray would wait for more without end. A worker on a GPU holds none.
    if not gpus and (cpus := int(resources.get("CPU", 0))) < workers + bool(datasets):
        users = f"each of {workers} workers needs one" + (", and Ray Data one more" if datasets else "")
        sys.exit(f"Ray has {cpus} CPUs, but {users}. Raise cpus in the job's resources.")
    scaling = ray.train.ScalingConfig(
        num_workers=workers,
        use_gpu=gpus > 0,
        placement_strategy="PACK" if gpus else "STRICT_SPREAD",
    )

    runyard.should_stop()  # Asking once holds TERM back, so a head with no worker lasts while they save.
    # Checkpoints go through the SDK, so Ray's storage holds only its own notes and need not be shared.
    with tempfile.TemporaryDirectory() as storage:
        run = ray.train.RunConfig(storage_path=storage)
        result = TorchTrainer(train, scaling_config=scaling, run_config=run, datasets=datasets).fit()
    if not result.return_value:
        sys.exit("Stopped, with a checkpoint")


def log_step(step: int, steps: int, loss: Tensor, every: int = 10) -> None:
    """The first worker reports the progress, and the loss of its own batch."""
    if rank() == 0:
        runyard.progress(step, steps)
        if step % every == 0:
            runyard.log({"train/loss": loss.item()}, step=step)


def log_test(step: int, scores: dict[str, float]) -> None:
    if rank() == 0:
        runyard.log({"test": scores}, step=step)
        print(f"step {step}", *(f"test {name} {value:.4f}" for name, value in scores.items()), sep="  ")


@torch.no_grad()
def score_images(
    model: nn.Module, batches: Iterable[tuple[Tensor, Tensor]], device: torch.device
) -> dict[str, float]:
    """The loss and accuracy over all workers' batches, whose images are bytes."""
    model.eval()
    sums = torch.zeros(3, device=device)
    for images, labels in batches:
        with autocast(device):
            logits = model(images / 255).float()
        sums[0] += cross_entropy(logits, labels, reduction="sum")
        sums[1] += (logits.argmax(dim=1) == labels).sum()
        sums[2] += len(labels)
    model.train()
    loss, correct, count = sum_over_processes(sums).tolist()
    return {"loss": loss / count, "accuracy": correct / count}
