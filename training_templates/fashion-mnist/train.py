"""Train a convolutional network on Fashion-MNIST, resuming from a checkpoint if there is one."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import runyard
from common.checkpoints import resume, save_and_exit, save_checkpoint, save_weights
from common.devices import autocast, choose_device, grad_scaler
from common.fashion_cnn import build_model
from common.fashion_mnist import load_split
from common.folders import MODEL_DIR, locate

LOG_EVERY = 10


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    epochs: int = 2
    learning_rate: float = 5e-3
    batch_size: int = 128
    channels: int = 16
    seed: int = 0
    data_dir: str = "/usr/share/datasets/fashion-mnist"
    data_url: str = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"


def load_tensors(split: str, config: Config, device: torch.device) -> tuple[Tensor, Tensor]:
    images, labels = load_split(split, locate(config.data_dir), config.data_url)
    return torch.tensor(images, device=device), torch.tensor(labels, device=device).long()


@torch.no_grad()
def evaluate(model: nn.Module, images: Tensor, labels: Tensor, step: int) -> None:
    model.eval()
    logits = torch.cat([model(batch / 255) for batch in images.split(500)])
    model.train()
    loss, accuracy = cross_entropy(logits, labels), (logits.argmax(dim=1) == labels).float().mean()
    runyard.log({"test/loss": loss, "test/accuracy": accuracy}, step=step)
    print(f"\rstep {step}  test loss {loss:.4f}  test accuracy {accuracy:.2%}", flush=True)


def main(config: Config) -> None:
    device = choose_device()
    images, labels = load_tensors("train", config, device)
    test_images, test_labels = load_tensors("t10k", config, device)
    print(f"Training on {len(images):,} images, testing on {len(test_images):,}, on {device}", flush=True)

    torch.manual_seed(config.seed)
    steps_per_epoch = math.ceil(len(images) / config.batch_size)
    total_steps = config.epochs * steps_per_epoch
    model = build_model(config.channels).to(device, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps)
    scaler = grad_scaler(device)
    step = resume(model, optimizer, schedule=schedule, scaler=scaler)
    if step == 0:
        evaluate(model, test_images, test_labels, step)

    for epoch in range(step // steps_per_epoch + 1, config.epochs + 1):
        # An epoch's order depends only on its number, so a resumed one goes on where it was.
        order = torch.randperm(len(images), generator=torch.Generator().manual_seed(config.seed + epoch))
        for batch in order.to(device).split(config.batch_size)[step % steps_per_epoch :]:
            if runyard.should_stop():
                print()
                save_and_exit(step, model, optimizer, schedule=schedule, scaler=scaler)
            with autocast(device):
                loss = cross_entropy(model(images[batch] / 255), labels[batch])
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            step += 1
            runyard.progress(step, total_steps)
            if step % LOG_EVERY == 0:
                runyard.log({"train/loss": loss.item()}, step=step)
                done = step / steps_per_epoch - (epoch - 1)
                line = f"epoch {epoch}/{config.epochs}  {done:4.0%}  train loss {loss.item():.4f}"
                print(f"\r{line}", end="", flush=True)

        evaluate(model, test_images, test_labels, step)
        save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)

    save_weights(model, MODEL_DIR / "model.pt")


if __name__ == "__main__":
    main(Config(**runyard.params))
