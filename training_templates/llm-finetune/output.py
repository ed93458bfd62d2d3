"""Checkpoints in the run's output, or in a folder that outlasts the run."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import torch.distributed as dist
from config import Config
from deepspeed import DeepSpeedEngine

import runyard
from common.distributed import rank
from common.folders import OUTPUT_DIR, locate

NAME = "checkpoint"


class Output:
    """`settings` are those that give a checkpoint its meaning. Every process calls each method."""

    def __init__(self, config: Config, settings: dict[str, Any]) -> None:
        self.folder = locate(config.output_dir) if config.output_dir else OUTPUT_DIR
        self.checkpoint = self.folder / NAME
        self.settings = settings
        self.resumes = config.resume and (self.checkpoint / "latest").exists()
        if not self.folder.is_dir() and not self.folder.parent.is_dir():
            sys.exit(f"There is no {self.folder.parent}. Set output_dir to a folder of a mounted workspace.")
        if self.resumes:
            self.require_same_settings()
        elif not config.resume:
            self.start_afresh(config.overwrite_output_dir)

    def require_same_settings(self) -> None:
        saved = json.loads((self.checkpoint / "settings.json").read_text())
        if changed := [
            f"{k} {v}, not {self.settings.get(k)}" for k, v in saved.items() if self.settings.get(k) != v
        ]:
            sys.exit(
                f"{self.checkpoint} was made with {'; '.join(changed)}. Change that back, choose another "
                "output_dir, or turn resume off and overwrite_output_dir on."
            )

    def start_afresh(self, overwrite: bool) -> None:
        if not overwrite and any(path.is_file() for path in self.folder.rglob("*")):
            sys.exit(
                f"The output folder {self.folder} is not empty, and resume is off. "
                "Turn resume or overwrite_output_dir on, or choose another output_dir."
            )
        shutil.rmtree(self.checkpoint, ignore_errors=True)  # other processes remove it too
        dist.barrier()  # before any writes to the folder

    def restore(self, engine: DeepSpeedEngine) -> int:
        """Returns the number of steps taken."""
        if not self.resumes:
            return 0
        _, state = engine.load_checkpoint(
            self.checkpoint, load_module_strict=False
        )  # it has no frozen weights
        return int(state["step"])

    def save(self, engine: DeepSpeedEngine, step: int) -> None:
        if self.folder == OUTPUT_DIR:
            with runyard.checkpoint(NAME) as draft:
                self.write(engine, step, draft)
        else:
            self.write(engine, step, self.checkpoint)  # DeepSpeed points `latest` at a step once it is whole
            if rank() == 0:
                for older in set(self.checkpoint.glob("step-*")) - {self.checkpoint / f"step-{step}"}:
                    shutil.rmtree(older)
        dist.barrier()  # torchrun ends its other processes when one exits, and one may still be committing

    def write(self, engine: DeepSpeedEngine, step: int, folder: Path) -> None:
        # DeepSpeed makes the folder on the first replica only.
        (folder / f"step-{step}").mkdir(parents=True, exist_ok=True)
        if rank() == 0:
            (folder / "settings.json").write_text(json.dumps(self.settings))
        engine.save_checkpoint(str(folder), f"step-{step}", {"step": step}, exclude_frozen_parameters=True)
