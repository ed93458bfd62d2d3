"""Tunes a Hugging Face chat model on conversations, with LoRA or in full, under DeepSpeed's ZeRO."""

import math
import os
import random
import sys
from collections.abc import Iterator
from itertools import count, islice

import deepspeed
import torch
from config import Config
from dataset import load_dataset
from deepspeed import DeepSpeedEngine
from encoding import Example, collate, encode, rendered
from model import load_model, load_tokenizer, save_model
from output import Output
from transformers import PreTrainedTokenizerBase, get_cosine_schedule_with_warmup
from transformers.integrations import HfDeepSpeedConfig

import runyard
from common.devices import choose_device, compute_dtype
from common.distributed import agree_to_stop, process_group, rank, sum_over_processes, world_size
from common.folders import MODEL_DIR
from common.jsonl import DataError
from common.zero import join_deepspeed, zero_config

WARMUP_SHARE = 0.05


def say(line: str) -> None:
    if rank() == 0:
        print(line, flush=True)


def batches(examples: list[Example], size: int, seed: int) -> Iterator[list[Example]]:
    """The same on every process and in every attempt. An epoch's last batch is filled from its first."""
    for epoch in count():
        order = random.Random(f"{seed} {epoch}").sample(examples, len(examples))
        for start in range(0, len(order), size):
            yield [order[index % len(order)] for index in range(start, start + size)]


def summed_loss(engine: DeepSpeedEngine, examples: list[Example]) -> torch.Tensor:
    mean: torch.Tensor = engine(**collate(examples, engine.device), use_cache=False).loss
    return mean * sum(each.label_count for each in examples)


def train_step(engine: DeepSpeedEngine, batch: list[Example], batch_size: int) -> float:
    """Each labelled token of the batch weighs the same, however the batch is divided."""
    engine.train()
    labels = sum(each.label_count for each in batch)
    mine = batch[rank() :: world_size()]
    total = torch.zeros((), device=engine.device)
    for start in range(0, len(mine), batch_size):
        loss = summed_loss(engine, mine[start : start + batch_size]) / labels
        engine.backward(loss * (len(batch) // batch_size))  # DeepSpeed averages over the parts
        engine.step()  # updates after the last part
        total += loss.detach()
    return sum_over_processes(total).item()


@torch.no_grad()
def evaluate(engine: DeepSpeedEngine, examples: list[Example], batch_size: int, step: int) -> None:
    engine.eval()
    total = torch.zeros((), device=engine.device)
    size = batch_size * world_size()
    for start in range(0, len(examples), size):
        mine = examples[start : start + size][rank() :: world_size()]
        # Under ZeRO 3 all processes take part in each pass, even one that has no rows left.
        total += summed_loss(engine, mine or examples[:1]) * bool(mine)
    loss = sum_over_processes(total).item() / sum(each.label_count for each in examples)
    say(f"Step {step}: held-out loss {loss:.4f}")
    if rank() == 0:
        runyard.log({"validation/loss": loss}, step=step)


@torch.no_grad()
def log_samples(
    engine: DeepSpeedEngine,
    tokenizer: PreTrainedTokenizerBase,
    examples: list[Example],
    config: Config,
    step: int,
) -> None:
    """The model's answers to held-out questions, by greedy decoding."""
    engine.eval()
    rows = list(dict.fromkeys(each.conversation for each in examples))
    samples = []
    for row in random.Random(config.seed).sample(rows, min(config.samples, len(rows))):
        turn = [message.role for message in row.messages].index("assistant")
        prompt = tokenizer(rendered(row, turn, tokenizer), add_special_tokens=False, return_tensors="pt")
        tokens = engine.module.generate(
            **prompt.to(engine.device), max_new_tokens=config.sample_tokens, do_sample=False
        )
        answer = tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)
        question, expected = row.messages[turn - 1].content, row.messages[turn].content
        samples.append(runyard.Text(f"User:\n{question}\n\nModel:\n{answer}\n\nExpected:\n{expected}"))
    if samples and rank() == 0:
        runyard.log({"generations": samples}, step=step)


def train(device: torch.device) -> None:
    config, notes = Config.read(runyard.params)
    dataset = load_dataset(config)
    say("\n".join(notes + dataset.notes))
    tokenizer = load_tokenizer(config)
    training, report = encode(dataset.training, tokenizer, config.max_length, "training")
    say(report)
    held_out, report = encode(dataset.held_out, tokenizer, config.max_length, "held-out")
    say(report)

    stage = config.stage(world_size())
    rows_a_step = config.batch_size * config.gradient_accumulation * world_size()
    steps_an_epoch = math.ceil(len(training) / rows_a_step)
    steps = config.epochs * steps_an_epoch
    # At checkpoints, but never on more rows than were trained on in between.
    eval_steps = config.save_steps * math.ceil(len(held_out) / (config.save_steps * rows_a_step))
    fixed = ("model", "finetuning_type", "lora_rank", "learning_rate", "seed")
    settings = {name: getattr(config, name) for name in fixed}
    layout = {"zero_stage": stage, "processes": world_size(), "rows a step": rows_a_step}
    output = Output(config, settings | layout | {"training rows": len(training)})

    join_deepspeed()
    zero = zero_config(stage, micro_batch=config.batch_size, accumulation=config.gradient_accumulation)
    _sharded_loading = HfDeepSpeedConfig(zero)  # while it lives, ZeRO 3 shards a model as it is loaded
    model = load_model(config, compute_dtype(device))
    trained = [parameter for parameter in model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trained, lr=config.learning_rate, weight_decay=0.0)
    schedule = get_cosine_schedule_with_warmup(optimizer, int(WARMUP_SHARE * steps), steps)
    engine, *_ = deepspeed.initialize(model=model, optimizer=optimizer, lr_scheduler=schedule, config=zero)
    say(f"{steps} steps at ZeRO stage {engine.zero_optimization_stage()}, world size {engine.world_size}")

    if taken := output.restore(engine):
        say(f"Resuming from step {taken}")
    else:
        evaluate(engine, held_out, config.batch_size, step=0)
        log_samples(engine, tokenizer, held_out, config, step=0)

    remaining = islice(batches(training, rows_a_step, config.seed), taken, steps)
    for step, batch in enumerate(remaining, start=taken + 1):
        rate = schedule.get_last_lr()[0]
        loss = train_step(engine, batch, config.batch_size)
        if rank() == 0:
            runyard.log({"train/loss": loss, "train/learning_rate": rate}, step=step)
            runyard.progress(step, steps)
        if agree_to_stop(device):
            output.save(engine, step)
            sys.exit(f"Stopped at step {step}, with a checkpoint")
        if step < steps and (step % eval_steps == 0 or step % steps_an_epoch == 0):
            evaluate(engine, held_out, config.batch_size, step)
        if step % config.save_steps == 0:
            output.save(engine, step)

    last = max(steps, taken)
    evaluate(engine, held_out, config.batch_size, last)
    save_model(model, tokenizer, config, MODEL_DIR)
    log_samples(engine, tokenizer, held_out, config, last)


def main() -> None:
    os.environ.setdefault("LOCAL_RANK", "0")  # DeepSpeed needs it under plain `python` too
    device = choose_device()
    try:
        with process_group(device):
            train(device)
    except DataError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
