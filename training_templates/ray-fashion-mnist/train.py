"""Train a convolutional network on Fashion-MNIST with Ray Train."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch
from ray.train.torch import get_device, prepare_data_loader, prepare_model
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

import runyard
from common.checkpoints import resume, save_checkpoint, save_weights
from common.devices import autocast, grad_scaler
from common.distributed import agree_to_stop, rank, world_size
from common.fashion_cnn import build_model
from common.fashion_mnist import load_split
from common.folders import MODEL_DIR, locate
from common.ray_training import fit, log_step, log_test, score_images

Split = tuple[np.ndarray, np.ndarray]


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


def as_dataset(split: Split, share: slice = slice(None)) -> TensorDataset:
    images, labels = split
    return TensorDataset(torch.tensor(images[share]), torch.tensor(labels[share]).long())


def train(config: Config, training: Split, test: Split) -> bool:
    """Runs on every worker."""
    device = get_device()
    dataset = as_dataset(training)
    sampler: DistributedSampler[int] = DistributedSampler(dataset, seed=config.seed)
    loader = prepare_data_loader(DataLoader(dataset, config.batch_size, sampler=sampler))
    test_loader = DataLoader(as_dataset(test, slice(rank(), None, world_size())), batch_size=500)
    test_loader = prepare_data_loader(test_loader, add_dist_sampler=False)
    steps = config.epochs * len(loader)

    torch.manual_seed(config.seed + rank())  # for dropout; DDP gives every worker the first one's weights
    model = prepare_model(build_model(config.channels).to(device, memory_format=torch.channels_last))
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps=steps)
    scaler = grad_scaler(device)
    step = resume(model, optimizer, schedule=schedule, scaler=scaler)
    if step == 0:
        log_test(step, score_images(model, test_loader, device))

    for epoch in range(step // len(loader), config.epochs):
        sampler.set_epoch(epoch)
        for images, labels in islice(loader, step % len(loader), None):
            if agree_to_stop(device):
                save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)
                return False
            with autocast(device):
                loss = cross_entropy(model(images / 255), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            step += 1
            log_step(step, steps, loss)
        log_test(step, score_images(model, test_loader, device))
        save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)

    save_weights(model, MODEL_DIR / "model.pt")
    return True


def main(config: Config) -> None:
    # Read once, here. The workers get the arrays through Ray's object store.
    training, test = (
        load_split(name, locate(config.data_dir), config.data_url) for name in ("train", "t10k")
    )
    fit(lambda: train(config, training, test))


if __name__ == "__main__":
    main(Config(**runyard.params))
