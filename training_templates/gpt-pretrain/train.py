"""Stage 4: pre-train a GPT on the shards with DDP, going on from the workspace's last checkpoint."""

import json
import sys
from contextlib import nullcontext
from dataclasses import asdict
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from config import Config, run_stage
from encode import shard_of, token_type
from extract import plan_parts
from history import History, loss_of
from manifests import WORKSPACE, Product, check_counts, key_of
from model import build_model
from sequences import Sequences
from torch import Tensor, nn
from torch.nn.functional import cross_entropy
from torch.nn.parallel import DistributedDataParallel

import runyard
from common.checkpoints import read_checkpoint, write_checkpoint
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
from common.schedule import warmup_then_cosine
from common.tokenizer import DocumentTokenizer

DEVICE = choose_device()
LOG_EVERY = 10
# A launch that differs in one of these, or in its tokens, is another training, with checkpoints of its own.
DECIDING = (
    "experiment",
    "size",
    "sequence_length",
    "global_batch",
    "steps",
    "learning_rate",
    "warmup_steps",
    "weight_decay",
    "validation_sequences",
    "seed",
)


def verified_shards(config: Config, tokenizer: DocumentTokenizer) -> dict[str, list[Product]]:
    # Reading a large shard over the network may outlast the ten minutes that NCCL waits by default.
    patient = dist.new_group(timeout=timedelta(hours=6))
    shards: dict[str, list[Product]] = {"train": [], "validation": []}
    for number, part in enumerate(plan_parts(config)):
        shard = shard_of(part, tokenizer)
        if number % world_size() == rank():
            check_counts(shard.path, shard.verify().counts, part.text.manifest().counts)
        shards[part.split].append(shard)
    dist.barrier(patient)
    return shards


def loss_on(model: nn.Module, sequences: Sequences, positions: range) -> Tensor:
    tokens = torch.from_numpy(sequences.take(positions)).to(DEVICE)
    with autocast(DEVICE):
        logits = model(tokens[:, :-1], use_cache=False).logits
        return cross_entropy(logits.flatten(0, 1), tokens[:, 1:].flatten())


def micro_batches(positions: range, size: int) -> list[range]:
    """This process's share. Any number of processes covers the same positions together."""
    own = positions[rank() :: world_size()]
    return [own[start : start + size] for start in range(0, len(own), size)]


class Training:
    def __init__(self, config: Config, tokenizer: DocumentTokenizer) -> None:
        self.config, self.tokenizer = config, tokenizer
        shards = verified_shards(config, tokenizer)
        self.train, self.validation = (
            Sequences(
                [shard.path for shard in shards[split]], token_type(tokenizer), config.sequence_length, seed
            )
            for split, seed in (("train", config.seed), ("validation", 0))
        )
        identity = {name: value for name, value in asdict(config).items() if name in DECIDING}
        identity |= {split: [shard.path.name for shard in shards[split]] for split in shards}
        self.folder = WORKSPACE / "train" / key_of(identity)
        self.history = History(self.folder, config.keep_best) if rank() == 0 else None
        if self.history:
            (self.folder / "parameters.json").write_text(json.dumps(identity, indent=2))

        torch.manual_seed(config.seed)
        self.model = build_model(
            config.size,
            vocabulary=tokenizer.size,
            sequence_length=config.sequence_length,
            end_id=tokenizer.end_id,
        ).to(DEVICE)
        self.parallel = DistributedDataParallel(self.model)
        matrices = [p for p in self.model.parameters() if p.ndim > 1]
        vectors = [p for p in self.model.parameters() if p.ndim == 1]
        self.optimizer = torch.optim.AdamW(
            [{"params": matrices}, {"params": vectors, "weight_decay": 0.0}],
            betas=(0.9, 0.95),
            weight_decay=config.weight_decay,
        )
        self.scaler = grad_scaler(DEVICE)

    def resume(self) -> int:
        last = from_first_process(self.history.last() if self.history else None)
        return (
            read_checkpoint(self.folder / last, self.model, self.optimizer, scaler=self.scaler) if last else 0
        )

    def take_step(self, step: int) -> None:
        config = self.config
        rate = warmup_then_cosine(
            step, peak=config.learning_rate, warmup_steps=config.warmup_steps, steps=config.steps
        )
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        positions = range((step - 1) * config.global_batch, step * config.global_batch)
        batches = micro_batches(positions, config.micro_batch)
        total = torch.zeros((), device=DEVICE)
        for batch in batches:
            # The processes exchange gradients once, after the last.
            with nullcontext() if batch is batches[-1] else self.parallel.no_sync():
                loss = loss_on(self.parallel, self.train, batch) / len(batches)
                self.scaler.scale(loss).backward()
            total += loss.detach()
        self.scaler.unscale_(self.optimizer)
        norm = nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        self.optimizer.zero_grad()
        if step % LOG_EVERY == 0:
            values = {"loss": mean_over_processes(total), "gradient_norm": norm, "learning_rate": rate}
            if rank() == 0:
                tokens = positions.stop * config.sequence_length
                runyard.log({"train": {**values, "tokens": tokens}}, step=step)
                runyard.progress(step, config.steps)

    @torch.no_grad()
    def evaluate(self, step: int) -> float:
        positions = range(min(self.config.validation_sequences, len(self.validation)))
        total = torch.zeros((), device=DEVICE)
        self.model.eval()
        for batch in micro_batches(positions, self.config.micro_batch):
            total += loss_on(self.model, self.validation, batch) * len(batch)
        self.model.train()
        loss = sum_over_processes(total).item() / len(positions)
        if rank() == 0:
            runyard.log({"validation/loss": loss}, step=step)
            print(f"step {step}/{self.config.steps}  validation loss {loss:.4f}", flush=True)
        return loss

    def save(self, step: int, loss: float | None) -> None:
        draft = self.folder / f"draft-{step}.tmp"
        write_checkpoint(draft, step, self.model, self.optimizer, scaler=self.scaler)
        dist.barrier()
        if self.history:
            self.history.add(draft, step, loss)
        dist.barrier()

    def export_best(self) -> None:
        best = from_first_process(next(iter(self.history.best()), None) if self.history else None)
        if not best:
            sys.exit("No checkpoint has a finite validation loss. Lower learning_rate.")
        dcp.load({"model": self.model.state_dict()}, checkpoint_id=self.folder / best)
        if rank() == 0:
            self.model.save_pretrained(MODEL_DIR)
            self.tokenizer.save(MODEL_DIR)
            print(f"Saved {best}, with validation loss {loss_of(self.folder / best):.4f}, as the model")


def from_first_process(checkpoint: Path | None) -> str | None:
    """Its name. On a network file system, another node's listing may lag."""
    names = [checkpoint.name if checkpoint else None]
    dist.broadcast_object_list(names)
    return names[0]


def time_is_short(seconds: int) -> bool:
    """On any process, so that all save at the same step."""
    return bool(sum_over_processes(torch.tensor(int(runyard.time_left() < seconds), device=DEVICE)))


def train(config: Config) -> bool:
    """False if it was stopped first."""
    if config.global_batch % (config.micro_batch * world_size()):
        sys.exit(
            f"global_batch is {config.global_batch}, and must be a multiple of micro_batch "
            f"({config.micro_batch}) times the number of processes ({world_size()})."
        )
    training = Training(config, DocumentTokenizer.load(config.tokenizer, config.end_of_text))
    saved = training.resume()
    if rank() == 0:
        print(f"{training.model.num_parameters():,} parameters, {len(training.train):,} training sequences")
        print(f"Checkpoints are in the workspace, under {training.folder.relative_to(WORKSPACE)}", flush=True)
        runyard.log({"world_size": world_size()}, step=saved)
    if saved in (0, config.steps):
        training.evaluate(saved)

    saved_ahead = False
    for step in range(saved + 1, config.steps + 1):
        training.take_step(step)
        if step == config.steps:
            training.save(step, training.evaluate(step))
        elif agree_to_stop(DEVICE):
            training.save(step, None)
            print(f"Stopped at step {step}, with a checkpoint. Launch again to go on.", flush=True)
            return False
        elif step % config.evaluate_every == 0:
            training.save(step, training.evaluate(step))
        elif not saved_ahead and (saved_ahead := time_is_short(config.save_ahead)):
            training.save(step, None)
            print(f"Saved step {step}, {runyard.time_left():.0f} s before the time limit", flush=True)
    training.export_best()
    return True


def main(config: Config) -> None:
    runyard.should_stop()  # From the first call on, a stop waits for this job to save.
    with process_group(DEVICE):
        finished = train(config)
    sys.exit(0 if finished else 1)


if __name__ == "__main__":
    run_stage(main)
