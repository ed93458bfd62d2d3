"""Train one classifier in several processes, each on generated points of its own. Start it with torchrun."""

import math
import sys
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import runyard
from common.checkpoints import resume, save_and_exit, save_checkpoint, save_weights
from common.devices import autocast, choose_device, grad_scaler
from common.distributed import agree_to_stop, mean_over_processes, process_group, rank, world_size
from common.folders import MODEL_DIR

LOG_EVERY, TEST_EVERY, CHECKPOINT_EVERY = 10, 250, 500


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    steps: int = 3000
    learning_rate: float = 3e-3
    batch_size: int = 512
    arms: int = 5


def build_model(arms: int) -> nn.Module:
    return nn.Sequential(nn.Linear(2, 256), nn.GELU(), nn.Linear(256, 256), nn.GELU(), nn.Linear(256, arms))


def spirals(count: int, arms: int, device: torch.device) -> tuple[Tensor, Tensor]:
    labels = torch.randint(arms, (count,), device=device)
    radius = torch.rand(count, device=device) * 2 + 0.2
    angle = 2 * math.pi * (radius + labels / arms) + 0.2 * torch.randn(count, device=device)
    return radius[:, None] * torch.stack([angle.cos(), angle.sin()], dim=1), labels


@torch.no_grad()
def evaluate(model: nn.Module, points: Tensor, labels: Tensor, step: int) -> None:
    accuracy = mean_over_processes((model(points).argmax(dim=1) == labels).float().mean())
    if rank() == 0:
        runyard.log({"test/accuracy": accuracy}, step=step)
        print(f"step {step}  test accuracy {accuracy:.2%}", flush=True)


def weights_agree(model: nn.Module) -> bool:
    own = nn.utils.parameters_to_vector(model.parameters()).detach()
    first = own.clone()
    dist.broadcast(first, src=0)
    return torch.equal(own, first)


def train(config: Config, device: torch.device) -> nn.Module:
    # Each process draws other points. DDP gives all of them the first one's weights.
    torch.manual_seed(rank())
    test_points, test_labels = spirals(5000, config.arms, device)
    model = nn.parallel.DistributedDataParallel(build_model(config.arms).to(device))
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, config.steps)
    scaler = grad_scaler(device)
    step = resume(model, optimizer, schedule=schedule, scaler=scaler)
    if step == 0:
        evaluate(model, test_points, test_labels, step)

    while step < config.steps:
        points, labels = spirals(config.batch_size, config.arms, device)
        with autocast(device):
            loss = cross_entropy(model(points), labels)
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        schedule.step()
        step += 1

        if step % TEST_EVERY == 0 or step == config.steps:
            evaluate(model, test_points, test_labels, step)
        # These steps are so short that the processes confer only now and then.
        if step % LOG_EVERY == 0:
            mean_loss = mean_over_processes(loss)  # Every process takes part, and only the first reports.
            if rank() == 0:
                runyard.log({"train/loss": mean_loss}, step=step)
                runyard.progress(step, config.steps)
            if agree_to_stop(device):
                save_and_exit(step, model, optimizer, schedule=schedule, scaler=scaler)
        if step % CHECKPOINT_EVERY == 0:
            save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)
    return model


def main(config: Config) -> None:
    device = choose_device()
    with process_group(device):
        model = train(config, device)
        name = f"Process {rank() + 1} of {world_size()}"
        if not weights_agree(model):
            sys.exit(f"{name} ended with other weights than the first.")
        print(f"{name} ended with the shared weights", flush=True)
        save_weights(model, MODEL_DIR / "model.pt")


if __name__ == "__main__":
    main(Config(**runyard.params))
