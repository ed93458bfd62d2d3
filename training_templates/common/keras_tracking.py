"""What happens between the epochs of a Keras regression: metrics, the best weights, and checkpoints."""

import json
import math
import sys
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np

import runyard
from common.folders import MODEL_DIR
from common.regression import Data, Rows

ROWS_AT_ONCE = 8192


def rmse(model: keras.Model, rows: Rows) -> float:
    pieces = np.array_split(rows.features, math.ceil(len(rows.features) / ROWS_AT_ONCE))
    predictions = np.concatenate([model(piece) for piece in pieces])
    return float(np.sqrt(np.mean((predictions - rows.targets) ** 2)))


def restore(variables: Sequence[keras.Variable]) -> int:
    """Fills them from the run's last checkpoint, if it has one, and returns the epochs that are done."""
    if not (folder := runyard.last_checkpoint()):
        return 0
    for variable, value in zip(variables, _arrays_in(folder / "variables.npz"), strict=True):
        variable.assign(value)
    epoch: int = json.loads((folder / "progress.json").read_text())["epoch"]
    print(f"Resuming after epoch {epoch}", flush=True)
    return epoch


def _arrays_in(path: Path) -> list[np.ndarray]:
    with np.load(path) as file:
        return list(file.values())


class Tracker:
    """One process of a run has it. It evaluates `judge`, a twin of the model that belongs to no strategy."""

    def __init__(self, model: keras.Model, judge: keras.Model, data: Data, epochs: int) -> None:
        self.model, self.judge, self.data, self.epochs = model, judge, data, epochs
        self.best_rmse, self.best_weights = math.inf, model.get_weights()
        if folder := runyard.last_checkpoint():
            self.best_rmse = json.loads((folder / "progress.json").read_text())["best_rmse"]
            self.best_weights = _arrays_in(folder / "best.npz")
        else:
            self.record(epoch=0)

    def baseline_rmse(self, rows: Rows) -> float:
        """Of predicting the training rows' mean."""
        return float(np.sqrt(np.mean((rows.targets - self.data.train.targets.mean()) ** 2)))

    def record(self, epoch: int) -> None:
        self.judge.set_weights(weights := self.model.get_weights())
        train, validation = rmse(self.judge, self.data.train), rmse(self.judge, self.data.validation)
        if not math.isfinite(train):
            sys.exit(f"The error is {train} in epoch {epoch}. Lower learning_rate, or shrink huge values.")
        if validation < self.best_rmse:
            self.best_rmse, self.best_weights = validation, weights
        baseline = self.baseline_rmse(self.data.validation)
        runyard.log(
            {"train/rmse": train, "validation/rmse": validation, "validation/baseline_rmse": baseline},
            step=epoch,
        )
        runyard.progress(epoch, self.epochs)
        print(f"epoch {epoch:>3}  train RMSE {train:.4g}  validation RMSE {validation:.4g}", flush=True)

    def save_checkpoint(self, epoch: int, variables: Sequence[keras.Variable]) -> None:
        with runyard.checkpoint("checkpoint", sharded=False) as folder:
            np.savez(folder / "variables.npz", *(variable.numpy() for variable in variables))
            np.savez(folder / "best.npz", *self.best_weights)
            (folder / "progress.json").write_text(json.dumps({"epoch": epoch, "best_rmse": self.best_rmse}))

    def save_best_model(self) -> None:
        """The test rows are used only here, as they must have no say in which epoch is the best."""
        self.judge.set_weights(self.best_weights)
        error, baseline = rmse(self.judge, self.data.test), self.baseline_rmse(self.data.test)
        runyard.log({"test/rmse": error, "test/baseline_rmse": baseline}, step=self.epochs)
        print(f"Test RMSE {error:.4g}, against {baseline:.4g} for predicting the mean", flush=True)
        MODEL_DIR.mkdir(parents=True, exist_ok=True)
        self.judge.save(MODEL_DIR / "model.keras")
        columns = json.dumps(self.data.columns, ensure_ascii=False)
        (MODEL_DIR / "columns.json").write_text(columns, encoding="utf-8")
        print(f"Saved the model as {MODEL_DIR / 'model.keras'}", flush=True)
