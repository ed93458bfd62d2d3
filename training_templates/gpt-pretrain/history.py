"""One training's checkpoints in the workspace: the best by validation loss, and the last."""

import fcntl
import json
import math
import shutil
import sys
from pathlib import Path


class History:
    """Only the first process uses it. A folder named step-N is always whole."""

    def __init__(self, folder: Path, keep_best: int) -> None:
        self.folder, self.keep_best = folder, keep_best
        folder.mkdir(parents=True, exist_ok=True)
        self.lock = (folder / ".lock").open("a")  # held until the process ends
        try:
            fcntl.flock(self.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self.lock.close()
            sys.exit(f"Another run is training into {folder}. Let it end, or set experiment to another name.")
        for left_by_a_kill in folder.glob("*.tmp"):
            shutil.rmtree(left_by_a_kill)

    def checkpoints(self) -> list[Path]:
        return sorted(self.folder.glob("step-*"), key=lambda path: int(path.name.removeprefix("step-")))

    def last(self) -> Path | None:
        return next(reversed(self.checkpoints()), None)

    def best(self) -> list[Path]:
        """From the lowest loss up. One that was saved at a stop has not been evaluated."""
        losses = {path: loss_of(path) for path in self.checkpoints()}
        return sorted(filter(lambda path: math.isfinite(losses[path]), losses), key=losses.__getitem__)

    def add(self, draft: Path, step: int, loss: float | None) -> None:
        if loss is not None:
            (draft / "validation.json").write_text(json.dumps({"loss": loss}))
        draft.rename(self.folder / f"step-{step}")
        for path in set(self.checkpoints()) - {*self.best()[: self.keep_best], self.last()}:
            shutil.rmtree(path.rename(self.folder / "deleted.tmp"))


def loss_of(checkpoint: Path) -> float:
    path = checkpoint / "validation.json"
    return float(json.loads(path.read_text())["loss"]) if path.exists() else math.nan
