from dataclasses import dataclass


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    size: str = "tiny"
    optimizer: str = "galore"
    per_layer_updates: bool = True
    activation_checkpointing: bool = True
    bfloat16_weights: bool = False
    rank: int = 32
    project_every: int = 50
    scale: float = 0.25
    steps: int = 300
    batch_size: int = 16
    sequence_length: int = 64
    learning_rate: float = 1e-2
    warmup_steps: int = 30
    evaluate_every: int = 50
    validation_batches: int = 16
    source: str = "python-library"
    train_files: str = "train/{00..15}.jsonl.zst"
    validation_files: str = "val.jsonl.zst"
    text_field: str = "text"
    tokenizer: str = "bytes"
    end_of_text: str = "<|endoftext|>"
    seed: int = 0
