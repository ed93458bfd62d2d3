"""Train a convolutional network on Fashion-MNIST, resuming from a checkpoint if there is one."""

import math
import os
import signal
import sys
import threading
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from data import load_split
from model import build_model
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

import runyard

CHECKPOINT = Path(os.environ.get("RUNYARD_OUTPUT_DIR", "output")) / "checkpoint.pt"
MODEL = Path(os.environ.get("RUNYARD_MODEL_DIR", "model")) / "model.pt"
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
MIXED_PRECISION = DEVICE.type == "cuda"
LOG_EVERY = 10


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    epochs: int = 5
    learning_rate: float = 5e-3
    batch_size: int = 128
    channels: int = 16
    seed: int = 0
    data_dir: str = "/usr/share/datasets/fashion-mnist"
    data_url: str = "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"


def load_tensors(split: str, config: Config) -> tuple[Tensor, Tensor]:
    images, labels = load_split(split, Path(config.data_dir), config.data_url)
    return torch.tensor(images, device=DEVICE), torch.tensor(labels, device=DEVICE).long()


def save(state: dict[str, Any], path: Path) -> None:
    """Write beside the file and rename, so that a kill never leaves half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_suffix(".partial")
    torch.save(state, partial)
    partial.replace(path)


def save_checkpoint(parts: dict[str, Any], step: int, config: Config) -> None:
    states = {name: part.state_dict() for name, part in parts.items()}
    save({**states, "step": step, "config": asdict(config), "rng": torch.get_rng_state()}, CHECKPOINT)


def resume(parts: dict[str, Any], config: Config) -> int:
    """Restore the checkpoint, if any, and return the number of steps already taken."""
    if not CHECKPOINT.exists():
        return 0
    checkpoint = torch.load(CHECKPOINT, map_location="cpu")
    if checkpoint["config"] != asdict(config):
        sys.exit(f"{CHECKPOINT} was trained with other parameters. Delete it to start again.")
    for name, part in parts.items():
        part.load_state_dict(checkpoint[name])
    torch.set_rng_state(checkpoint["rng"])
    print(f"Resuming from step {checkpoint['step']}", flush=True)
    return int(checkpoint["step"])


@torch.no_grad()
def evaluate(model: nn.Module, images: Tensor, labels: Tensor) -> tuple[float, float]:
    model.eval()
    logits = torch.cat([model(batch / 255) for batch in images.split(500)])
    model.train()
    return cross_entropy(logits, labels).item(), (logits.argmax(dim=1) == labels).float().mean().item()


def main(config: Config) -> None:
    images, labels = load_tensors("train", config)
    test_images, test_labels = load_tensors("t10k", config)
    print(f"Training on {len(images):,} images, testing on {len(test_images):,}, on {DEVICE}", flush=True)

    torch.manual_seed(config.seed)
    steps_per_epoch = math.ceil(len(images) / config.batch_size)
    model = build_model(config.channels).to(DEVICE, memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, config.learning_rate, total_steps=config.epochs * steps_per_epoch
    )
    scaler = torch.amp.GradScaler(DEVICE.type, enabled=MIXED_PRECISION)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "scaler": scaler}
    step = resume(parts, config)

    # The handler only takes note, so that the checkpoint falls between two steps.
    stopping = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    for epoch in range(step // steps_per_epoch + 1, config.epochs + 1):
        title = f"epoch {epoch}/{config.epochs}"
        # An epoch's order depends only on its number, so a resumed one goes on where it was.
        order = torch.randperm(len(images), generator=torch.Generator().manual_seed(config.seed + epoch))
        for batch in order.to(DEVICE).split(config.batch_size)[step % steps_per_epoch :]:
            if stopping.is_set():
                save_checkpoint(parts, step, config)
                print(f"\nStopped at step {step}, with a checkpoint", flush=True)
                sys.exit(128 + signal.SIGTERM)
            with torch.autocast(DEVICE.type, enabled=MIXED_PRECISION):
                loss = cross_entropy(model(images[batch] / 255), labels[batch])
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            step += 1
            runyard.progress(step, config.epochs * steps_per_epoch)
            if step % LOG_EVERY == 0:
                runyard.log({"train/loss": loss.item()}, step=step)
                done = step / steps_per_epoch - (epoch - 1)
                print(f"\r{title}  {done:4.0%}  train loss {loss.item():.4f}", end="", flush=True)

        test_loss, accuracy = evaluate(model, test_images, test_labels)
        runyard.log({"test/loss": test_loss, "test/accuracy": accuracy}, step=step)
        print(f"\r{title}  step {step}  test loss {test_loss:.4f}  test accuracy {accuracy:.2%}", flush=True)
        save_checkpoint(parts, step, config)

    save(model.cpu().state_dict(), MODEL)
    print(f"Saved the model as {MODEL}")


if __name__ == "__main__":
    main(Config(**runyard.params))
