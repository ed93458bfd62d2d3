"""The parameters of job.yaml, under their own names or Tencent TI-ONE's."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

TIONE_NAMES = {
    "Epoch": "epochs",
    "BatchSize": "batch_size",
    "LearningRate": "learning_rate",
    "Step": "save_steps",
    "FinetuningType": "finetuning_type",
    "MaxSequenceLength": "max_length",
    "GradienAccumulationSteps": "gradient_accumulation",  # as TI-ONE spells it
    "GradientAccumulationSteps": "gradient_accumulation",
    "GradientCheckPointing": "gradient_checkpointing",
    "DeepspeedZeroStage": "zero_stage",
    "ResumeFromCheckpoint": "resume",
}
TENCENT_ONLY = ("UseTilearn", "TilearnHybridTPSize", "TilearnHybridPPSize")
CHOICES = {
    "finetuning_type": ("lora", "full"),
    "zero_stage": ("auto", "z0", "z2", "z2_offload", "z3", "z3_offload"),
}


@dataclass(frozen=True)
class Config:
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    data_dir: str = ""
    dataset: str = ""
    eval_dataset: str = ""
    eval_share: float = 0.05
    epochs: int = 2
    batch_size: int = 1
    learning_rate: float = 1e-5
    save_steps: int = 750
    finetuning_type: str = "lora"
    lora_rank: int = 8
    max_length: int = 2048
    gradient_accumulation: int = 1
    gradient_checkpointing: bool = True
    zero_stage: str = "auto"
    resume: bool = True
    output_dir: str = ""
    overwrite_output_dir: bool = False
    samples: int = 4
    sample_tokens: int = 128
    seed: int = 0
    UseTilearn: bool = False
    TilearnHybridTPSize: int = 1
    TilearnHybridPPSize: int = 1

    @classmethod
    def read(cls, params: Mapping[str, Any]) -> tuple[Self, list[str]]:
        """Also returns what to tell the user about parameters that do nothing."""
        known = {field.name for field in fields(cls)}
        values, notes = {}, []
        for written, value in params.items():
            name = TIONE_NAMES.get(written, written)
            if name in values:
                sys.exit(f"{name} is given twice, under two of its names. Keep one.")
            if name not in known:
                notes.append(f"{name} has no effect: this script has no such parameter.")
                continue
            default = getattr(cls, name)
            values[name] = typed(written, value, type(default), CHOICES.get(name, ()))
            if name in TENCENT_ONLY and values[name] != default:
                notes.append(f"{name} has no effect: it is an option of Tencent's own accelerator.")
        return cls(**values), notes

    def stage(self, processes: int) -> str:
        if self.zero_stage != "auto":
            return self.zero_stage
        return "z3" if processes > 1 else "z0"


def typed(name: str, value: object, kind: type, choices: tuple[str, ...]) -> Any:
    """A job that was imported from TI-ONE may have every value as text, such as "3", "True" or "Lora"."""
    text = str(value)
    if words := ("true", "false") if kind is bool else choices:
        if text.lower() not in words:
            sys.exit(f"{name} is {value!r}. Choose from {', '.join(words)}.")
        return text.lower() == "true" if kind is bool else text.lower()
    try:
        return kind(text)
    except ValueError:
        sys.exit(f"{name} is {value!r}, which is not a {'whole ' if kind is int else ''}number.")
