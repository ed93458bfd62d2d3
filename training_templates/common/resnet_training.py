"""Trains ResNet-18 in several processes. How they share the model is up to the `wrap` given to `main`."""

import math
import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.functional import cross_entropy

import runyard
from common.checkpoints import resume, save_and_exit, save_checkpoint, save_weights
from common.devices import autocast, choose_device, grad_scaler
from common.distributed import (
    agree_to_stop,
    mean_over_processes,
    process_group,
    rank,
    sum_over_processes,
    world_size,
)
from common.folders import MODEL_DIR
from common.pictures import Pictures, augment, load
from common.resnet import ResNet18

EVALUATION_BATCH = 500  # for each process


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    dataset: str = "digits"
    epochs: int = 8
    width: int = 8
    batch_size: int = 64
    learning_rate: float = 0.1
    weight_decay: float = 5e-4
    augment: bool = True
    validation_share: float = 0.1
    checkpoint_every: int = 1
    seed: int = 0
    data_dir: str = ""
    data_url: str = ""


def own_share(pictures: Pictures) -> Pictures:
    return pictures[rank() :: world_size()]


@torch.no_grad()
def evaluate(model: nn.Module, name: str, pictures: Pictures, step: int) -> None:
    # Each process has kept batch norm statistics of its own, and the first one's are those that get saved.
    for buffer in model.buffers():
        dist.broadcast(buffer, src=0)
    # A forward pass may talk to the other processes, so all make the same number of them.
    own, passes = own_share(pictures), math.ceil(len(pictures) / world_size() / EVALUATION_BATCH)
    model.eval()
    with autocast(own.images.device):
        logits = torch.cat([model(batch / 255) for batch in own.images.tensor_split(passes)]).float()
    model.train()
    sums = [cross_entropy(logits, own.labels, reduction="sum"), (logits.argmax(dim=1) == own.labels).sum()]
    loss, accuracy = (sum_over_processes(each).item() / len(pictures) for each in sums)
    if rank() == 0:
        runyard.log({name: {"loss": loss, "accuracy": accuracy}}, step=step)
        print(f"step {step}  {name} loss {loss:.4f}  {name} accuracy {accuracy:.2%}", flush=True)


def train(model: nn.Module, training: Pictures, validation: Pictures, config: Config) -> int:
    """Returns the number of steps."""
    device = training.images.device
    steps_per_epoch = len(training) // config.batch_size
    total_steps = config.epochs * steps_per_epoch
    optimizer = torch.optim.SGD(
        model.parameters(),
        config.learning_rate,
        momentum=0.9,
        weight_decay=config.weight_decay,
        nesterov=True,
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps)
    scaler = grad_scaler(device)
    torch.manual_seed(config.seed + 1 + rank())  # Each process augments in its own way.
    step = resume(model, optimizer, schedule=schedule, scaler=scaler)
    if step == 0:
        evaluate(model, "validation", validation, step)

    for epoch in range(step // steps_per_epoch + 1, config.epochs + 1):
        # An epoch's order depends only on its number, so a resumed one goes on where it was.
        order = torch.randperm(len(training), generator=torch.Generator().manual_seed(config.seed + epoch))
        for chosen in order.to(device).split(config.batch_size)[step % steps_per_epoch : steps_per_epoch]:
            if agree_to_stop(device):
                save_and_exit(step, model, optimizer, schedule=schedule, scaler=scaler)
            batch = own_share(training[chosen])
            images = (
                augment(batch.images, mirror=config.dataset != "digits") if config.augment else batch.images
            )
            with autocast(device):
                loss = cross_entropy(model(images / 255), batch.labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            step += 1
            metrics = {"loss": mean_over_processes(loss), "learning_rate": schedule.get_last_lr()[0]}
            schedule.step()
            if rank() == 0:
                runyard.log({"train": metrics}, step=step)
                runyard.progress(step, total_steps)
            if not math.isfinite(metrics["loss"]):
                sys.exit(f"The loss is {metrics['loss']} at step {step}. Lower learning_rate.")

        evaluate(model, "validation", validation, step)
        if epoch % config.checkpoint_every == 0 or epoch == config.epochs:
            save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)
    return step


def main(wrap: Callable[[ResNet18], nn.Module], config: Config) -> None:
    device = choose_device()
    pictures, test = load(config.dataset, config.data_dir, config.data_url, device)
    training, validation = pictures.split(config.validation_share)
    print(f"Pictures: {len(training):,} to train, {len(validation):,} to validate, {len(test):,} to test")
    if config.batch_size > len(training):
        sys.exit(
            f"batch_size is {config.batch_size}, and there are only {len(training)} pictures to train on."
        )

    with process_group(device):
        torch.manual_seed(config.seed)  # the same first weights in every process
        model = wrap(ResNet18(config.width, colours=pictures.images.shape[1]).to(device))
        steps = train(model, training, validation, config)
        evaluate(model, "test", test, steps)
        save_weights(model, MODEL_DIR / "model.pt")
