"""Data-parallel training by hand: each rank takes its share of a batch, and MPI averages the gradients."""

import os
import sys
from dataclasses import dataclass

import torch
from collectives import WORLD, average_gradients, broadcast_weights, require_equal_weights, require_every_slot
from data import load_data
from model import build_model
from mpi4py import MPI
from torch import nn
from torch.nn.functional import cross_entropy
from torch.utils.data import TensorDataset

import runyard
from common.devices import autocast, choose_device, grad_scaler
from common.folders import MODEL_DIR


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    dataset: str = "digits"
    data_dir: str = "/usr/share/datasets/fashion-mnist"
    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 1e-3
    hidden_units: int = 256
    checkpoint_every: int = 10
    seed: int = 0


def own_batches(count: int, config: Config, epoch: int) -> torch.Tensor:
    """A row of indices for each step. All ranks shuffle alike, so their shares do not overlap."""
    order = torch.randperm(count, generator=torch.Generator().manual_seed(config.seed + epoch))
    whole = count - count % (WORLD.size * config.batch_size)
    return order[:whole].view(-1, WORLD.size, config.batch_size)[:, WORLD.rank]


@torch.no_grad()
def evaluate(model: nn.Module, test: TensorDataset, epoch: int, step: int) -> None:
    images, labels = test.tensors
    logits = model(images)
    loss, accuracy = cross_entropy(logits, labels), (logits.argmax(1) == labels).float().mean()
    runyard.log({"test/loss": loss, "test/accuracy": accuracy, "world_size": WORLD.size}, step=step)
    print(f"epoch {epoch:>3}  test loss {loss:.4f}  test accuracy {accuracy:.2%}", flush=True)


def main(config: Config) -> None:
    require_every_slot()
    os.environ["LOCAL_RANK"] = str(WORLD.Split_type(MPI.COMM_TYPE_SHARED).rank)  # picks this rank's GPU
    device, leads = choose_device(), WORLD.rank == 0
    print(f"Rank {WORLD.rank} of {WORLD.size} is on {MPI.Get_processor_name()}, with {device}", flush=True)

    train, test = load_data(config.dataset, config.data_dir, device)
    steps_per_epoch = len(train) // (WORLD.size * config.batch_size)
    if not steps_per_epoch:
        sys.exit(f"{len(train)} images do not fill one batch on each rank. Lower batch_size.")
    steps = config.epochs * steps_per_epoch

    torch.manual_seed(config.seed + WORLD.rank)
    model = build_model(train.tensors[0].shape[1], config.hidden_units).to(device)
    broadcast_weights(model)
    optimizer = torch.optim.AdamW(model.parameters(), config.learning_rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    scaler = grad_scaler(device)
    parts = {"model": model, "optimizer": optimizer, "schedule": schedule, "scaler": scaler}

    done = 0
    if folder := runyard.last_checkpoint():
        saved = torch.load(folder / "state.pt", map_location="cpu")
        for name, part in parts.items():
            part.load_state_dict(saved[name])
        done = saved["epoch"]
        print(f"Resuming after epoch {done}", flush=True)
    elif leads:
        evaluate(model, test, epoch=0, step=0)

    step = done * steps_per_epoch
    for epoch in range(done + 1, config.epochs + 1):
        for batch in own_batches(len(train), config, epoch):
            images, labels = train[batch]
            with autocast(device):
                loss = cross_entropy(model(images), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            average_gradients(model)  # An overflow in fp16 reaches every rank, so all skip the same steps.
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            step += 1
            total_loss = WORLD.reduce(loss.item())
            if leads:
                runyard.log({"train/loss": total_loss / WORLD.size}, step=step)
                runyard.progress(step, steps)

        stopping = WORLD.allreduce(runyard.should_stop(), op=MPI.LOR)
        if leads:
            evaluate(model, test, epoch, step)
        if leads and (stopping or epoch % config.checkpoint_every == 0):
            with runyard.checkpoint("checkpoint", sharded=False) as draft:
                states = {name: part.state_dict() for name, part in parts.items()}
                torch.save({"epoch": epoch, **states}, draft / "state.pt")
        if stopping:
            WORLD.barrier()  # The first exit ends every rank, so rank 0 must have saved.
            sys.exit(f"Stopped after epoch {epoch}, with a checkpoint")

    require_equal_weights(model)
    if leads:
        MODEL_DIR.mkdir(parents=True, exist_ok=True)
        torch.save(model.cpu().state_dict(), MODEL_DIR / "model.pt")
        print(f"Saved the model as {MODEL_DIR / 'model.pt'}", flush=True)


if __name__ == "__main__":
    main(Config(**runyard.params))
