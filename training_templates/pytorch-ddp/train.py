"""Train one classifier in several processes, each on points of its own. Start it with torchrun."""

import math
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import runyard

MODEL = Path(os.environ.get("RUNYARD_MODEL_DIR", "model")) / "model.pt"
DEVICE = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else "cpu")
LOG_EVERY, TEST_EVERY = 10, 250


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    steps: int = 3000
    learning_rate: float = 3e-3
    batch_size: int = 512
    arms: int = 5


def spirals(count: int, arms: int) -> tuple[Tensor, Tensor]:
    labels = torch.randint(arms, (count,), device=DEVICE)
    radius = torch.rand(count, device=DEVICE) * 2 + 0.2
    angle = 2 * math.pi * (radius + labels / arms) + 0.2 * torch.randn(count, device=DEVICE)
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), labels


def mean_over_processes(value: Tensor) -> float:
    total = value.detach().clone()
    dist.all_reduce(total)
    return total.item() / dist.get_world_size()


def weights_agree(model: nn.Module) -> bool:
    own = nn.utils.parameters_to_vector(model.parameters()).detach()
    first = own.clone()
    dist.broadcast(first, src=0)
    return torch.equal(own, first)


def train(config: Config) -> nn.Module:
    # Each process draws other points. DDP gives all of them the first one's weights.
    torch.manual_seed(dist.get_rank())
    test_points, test_labels = spirals(5000, config.arms)
    layers = [nn.Linear(2, 256), nn.GELU(), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, config.arms)]
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers).to(DEVICE))
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.steps)

    for step in range(1, config.steps + 1):
        points, labels = spirals(config.batch_size, config.arms)
        loss = cross_entropy(model(points), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

        # Every process takes part in a mean, and only the first reports it.
        metrics = {"train/loss": mean_over_processes(loss)} if step % LOG_EVERY == 0 else {}
        if step % TEST_EVERY == 0 or step == config.steps:
            with torch.no_grad():
                right = model.module(test_points).argmax(dim=1) == test_labels
            metrics["test/accuracy"] = mean_over_processes(right.float().mean())
        if dist.get_rank() == 0:
            runyard.log(metrics, step=step)
            runyard.progress(step, config.steps)
            if "test/accuracy" in metrics:
                print(f"step {step}  test accuracy {metrics['test/accuracy']:.2%}")
    return model.module


def main(config: Config) -> None:
    if DEVICE.type == "cuda":
        torch.cuda.set_device(DEVICE)
    dist.init_process_group("nccl" if DEVICE.type == "cuda" else "gloo")
    name = f"Process {dist.get_rank() + 1} of {dist.get_world_size()}"
    print(f"{name} has joined, on {DEVICE}")
    model = train(config)
    if not weights_agree(model):
        sys.exit(f"{name} ended with other weights than the first.")
    print(f"{name} ended with the shared weights")
    if dist.get_rank() == 0:
        MODEL.parent.mkdir(parents=True, exist_ok=True)
        torch.save(model.cpu().state_dict(), MODEL)
    dist.destroy_process_group()


if __name__ == "__main__":
    main(Config(**runyard.params))
