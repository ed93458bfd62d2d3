"""Fine-tune BERT to say whether two sentences match, with DeepSpeed's ZeRO on Ray Train."""

from dataclasses import dataclass
from functools import partial
from itertools import islice

import deepspeed
import torch
from deepspeed import DeepSpeedEngine
from docstrings import docstring_pairs
from mrpc import Pair, download_mrpc, read_folder
from torch.nn.functional import cross_entropy
from torch.utils.data import DataLoader, DistributedSampler
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BatchEncoding,
    PreTrainedTokenizerBase,
    get_linear_schedule_with_warmup,
)

import runyard
from common.distributed import agree_to_stop, rank, sum_over_processes, world_size
from common.folders import MODEL_DIR, locate
from common.ray_training import fit, log_step, log_test
from common.zero import join_deepspeed, whole_weights, zero_config

TAG = "deepspeed"  # DeepSpeed's folder inside a checkpoint


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    model: str = "sentence-transformers/all-MiniLM-L6-v2"
    dataset: str = "docstrings"
    data_dir: str = ""
    data_url: str = "https://dl.fbaipublicfiles.com/senteval/senteval_data/"
    epochs: int = 2
    learning_rate: float = 1e-4
    batch_size: int = 24
    max_length: int = 128
    freeze_embeddings: bool = True
    zero_stage: str = "z2"
    seed: int = 0


def encode(tokenizer: PreTrainedTokenizerBase, max_length: int, pairs: list[Pair]) -> BatchEncoding:
    first, second, labels = map(list, zip(*pairs, strict=True))
    batch = tokenizer(
        first, second, padding=True, truncation=True, max_length=max_length, return_tensors="pt"
    )
    batch["labels"] = torch.tensor(labels)
    return batch


@torch.no_grad()
def score(engine: DeepSpeedEngine, loader: DataLoader[Pair], count: int) -> dict[str, float]:
    """Over all workers' shares of the `count` test pairs. F1 is that of the pairs that match."""
    engine.eval()
    outputs = [(engine(**batch.to(engine.device)).logits.float(), batch["labels"]) for batch in loader]
    engine.train()
    # The sampler repeats pairs to make the shares equal, as stage 3 needs. They are not counted.
    own = len(range(rank(), count, world_size()))
    logits, labels = (torch.cat(part)[:own] for part in zip(*outputs, strict=True))
    loss = sum_over_processes(cross_entropy(logits, labels, reduction="sum")).item()
    outcomes = torch.bincount(2 * labels + logits.argmax(dim=1), minlength=4)
    true_no, false_yes, false_no, true_yes = sum_over_processes(outcomes).tolist()
    f1 = 2 * true_yes / max(1, 2 * true_yes + false_yes + false_no)
    return {"loss": loss / count, "accuracy": (true_yes + true_no) / count, "f1": f1}


def save_checkpoint(engine: DeepSpeedEngine) -> None:
    with runyard.checkpoint("checkpoint") as folder:
        (folder / TAG).mkdir(exist_ok=True)  # on every replica, as they share no disk
        engine.save_checkpoint(str(folder), TAG, save_latest=False)


def train(config: Config, tokenizer: PreTrainedTokenizerBase, training: list[Pair], test: list[Pair]) -> bool:
    """Runs on every worker."""
    join_deepspeed()
    collate = partial(encode, tokenizer, config.max_length)
    sampler = DistributedSampler(training, seed=config.seed)
    loader = DataLoader(training, config.batch_size, sampler=sampler, collate_fn=collate)
    test_sampler = DistributedSampler(test, shuffle=False)
    test_loader = DataLoader(test, config.batch_size, sampler=test_sampler, collate_fn=collate)
    steps = config.epochs * len(loader)

    torch.manual_seed(config.seed)
    model = AutoModelForSequenceClassification.from_pretrained(
        locate(config.model), id2label={0: "different", 1: "match"}, dtype=torch.float32
    )
    model.get_input_embeddings().requires_grad_(not config.freeze_embeddings)
    trained = [weights for weights in model.parameters() if weights.requires_grad]
    optimizer = torch.optim.AdamW(trained, config.learning_rate, fused=True)
    engine, *_ = deepspeed.initialize(
        model=model.train(),
        optimizer=optimizer,
        lr_scheduler=get_linear_schedule_with_warmup(optimizer, steps // 10, steps),
        config=zero_config(config.zero_stage, micro_batch=config.batch_size),
    )
    if rank() == 0:
        print(f"ZeRO stage {engine.zero_optimization_stage()} over {engine.dp_world_size} workers")
    if checkpoint := runyard.last_checkpoint():
        engine.load_checkpoint(str(checkpoint), TAG)
        print(f"Resuming from step {engine.global_steps}")
    else:
        log_test(0, score(engine, test_loader, len(test)))

    for epoch in range(engine.global_steps // len(loader), config.epochs):
        sampler.set_epoch(epoch)
        for batch in islice(loader, engine.global_steps % len(loader), None):
            if agree_to_stop(engine.device):
                save_checkpoint(engine)
                return False
            # Dropout then differs between workers, and is the same after a restart.
            torch.manual_seed(hash((config.seed, engine.global_steps, rank())))
            loss = engine(**batch.to(engine.device)).loss
            engine.backward(loss)
            engine.step()
            log_step(engine.global_steps, steps, loss, every=1)
        log_test(engine.global_steps, score(engine, test_loader, len(test)))
        save_checkpoint(engine)

    weights = whole_weights(model)
    if rank() == 0:
        model.save_pretrained(MODEL_DIR, state_dict=weights)
        tokenizer.save_pretrained(MODEL_DIR)
        print(f"Saved the model in {MODEL_DIR}")
    return True


def load_pairs(config: Config) -> list[list[Pair]]:
    if config.data_dir:
        return read_folder(locate(config.data_dir))
    return read_folder(download_mrpc(config.data_url)) if config.dataset == "mrpc" else docstring_pairs()


def main(config: Config) -> None:
    training, test = load_pairs(config)
    matches = sum(pair.label for pair in test)
    print(
        f"{len(training):,} training pairs and {len(test):,} test pairs. Always answering yes would score "
        f"accuracy {matches / len(test):.4f} and F1 {2 * matches / (matches + len(test)):.4f}"
    )
    tokenizer = AutoTokenizer.from_pretrained(locate(config.model))
    fit(lambda: train(config, tokenizer, training, test))


if __name__ == "__main__":
    main(Config(**runyard.params))
