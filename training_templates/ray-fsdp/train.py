"""Train a convolutional network, sharded by FSDP2, on generated pictures that Ray Data streams to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import ray.data
import ray.train
import torch
from model import build_model
from ray.train.torch import get_device
from shapes import draw_batch
from torch import Tensor, nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.nn.functional import cross_entropy

import runyard
from common.checkpoints import resume, save_checkpoint, save_weights
from common.devices import compute_dtype, grad_scaler
from common.distributed import agree_to_stop, rank, world_size
from common.folders import MODEL_DIR
from common.ray_training import fit, log_step, log_test, score_images

TEST_PICTURES = 1200
BLOCK_PICTURES = 2000  # what one task of Ray Data draws


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    epochs: int = 3
    pictures: int = 8000
    picture_size: int = 32
    learning_rate: float = 3e-3
    batch_size: int = 32
    channels: int = 16
    blocks: int = 3
    seed: int = 0


def generated(first: int, count: int, size: int) -> ray.data.Dataset:
    """Nothing is drawn until the workers ask for it. For your own data, start from `ray.data.read_*`."""
    numbers = ray.data.range(count, override_num_blocks=math.ceil(count / BLOCK_PICTURES))
    return numbers.map_batches(
        draw_batch, batch_size=BLOCK_PICTURES, fn_kwargs={"first": first, "size": size}
    )


def batches(name: str, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """This worker's share. Ray makes the shares equal, and FSDP needs that: each batch is a joint step."""
    for batch in ray.train.get_dataset_shard(name).iter_torch_batches(batch_size=batch_size):
        yield batch["image"], batch["label"]


def shard(model: nn.Sequential, device: torch.device) -> nn.Module:
    """A worker then holds a block's whole weights only while it computes that block."""
    mesh = init_device_mesh(device.type, (world_size(),))
    precision = MixedPrecisionPolicy(param_dtype=compute_dtype(device), reduce_dtype=torch.float32)
    for module in (*model, model):
        fully_shard(module, mesh=mesh, mp_policy=precision)
    held = sum(weights.to_local().numel() for weights in model.parameters())
    print(f"Worker {rank() + 1} holds {held:,} of {sum(map(torch.numel, model.parameters())):,} weights")
    return model


def train(config: Config) -> bool:
    """Runs on every worker."""
    device = get_device()
    epoch_steps = math.ceil(config.pictures // world_size() / config.batch_size)
    steps = config.epochs * epoch_steps

    torch.manual_seed(config.seed)
    model = shard(build_model(config.channels, config.blocks), device)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, config.learning_rate, total_steps=steps)
    scaler = grad_scaler(device)
    step = resume(model, optimizer, schedule=schedule, scaler=scaler)
    if step == 0:
        log_test(step, score_images(model, batches("test", config.batch_size), device))

    for _ in range(step // epoch_steps, config.epochs):
        for images, labels in islice(batches("train", config.batch_size), step % epoch_steps, None):
            if agree_to_stop(device):
                save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)
                return False
            loss = cross_entropy(model(images / 255).float(), labels)
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
            schedule.step()
            step += 1
            log_step(step, steps, loss)
        log_test(step, score_images(model, batches("test", config.batch_size), device))
        save_checkpoint(step, model, optimizer, schedule=schedule, scaler=scaler)

    save_weights(model, MODEL_DIR / "model.pt")
    return True


def main(config: Config) -> None:
    test = generated(0, TEST_PICTURES, config.picture_size)
    training = generated(TEST_PICTURES, config.pictures, config.picture_size)
    fit(lambda: train(config), {"train": training, "test": test})


if __name__ == "__main__":
    main(Config(**runyard.params))
