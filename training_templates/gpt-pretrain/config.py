"""The parameters of job.yaml, which all stages share."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import runyard
from common.download import DownloadError
from common.jsonl import DataError


@dataclass(frozen=True)
class Config:
    """These defaults apply outside a run."""

    source: str = "python-library"
    train_files: str = "train/{00..03}.jsonl.zst"
    validation_files: str = "val.jsonl.zst"
    text_field: str = "text"
    files_per_part: int = 2
    tokenizer: str = "bytes"
    end_of_text: str = "<|endoftext|>"
    size: str = "tiny"
    sequence_length: int = 64
    global_batch: int = 32
    micro_batch: int = 8
    steps: int = 300
    learning_rate: float = 4e-3
    warmup_steps: int = 30
    weight_decay: float = 0.1
    evaluate_every: int = 50
    validation_sequences: int = 256
    keep_best: int = 2
    save_ahead: int = 15
    experiment: str = "default"
    seed: int = 0


def run_stage(main: Callable[[Config], None]) -> None:
    """A fault in the data ends the stage with its cause, and no traceback."""
    try:
        main(Config(**runyard.params))
    except (DataError, DownloadError) as error:
        sys.exit(str(error))
