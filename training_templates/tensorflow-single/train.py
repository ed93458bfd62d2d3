"""Fit a Keras network to a table, and compare it with predicting the mean."""

import math
import sys
from dataclasses import dataclass

import keras

import runyard
from common.keras_tracking import Tracker, restore
from common.regression import build_model, build_optimizer, load_data, use_mixed_precision_on_gpus


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    dataset: str = "diabetes"
    csv: str = ""
    target: str = ""
    ignore: str = ""
    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 3e-4
    hidden_units: int = 64
    hidden_layers: int = 2
    checkpoint_every: int = 10
    seed: int = 0


def main(config: Config) -> None:
    keras.utils.set_random_seed(config.seed)
    use_mixed_precision_on_gpus()
    data = load_data(config.dataset, config.csv, config.target, config.ignore)
    steps = config.epochs * math.ceil(len(data.train.targets) / config.batch_size)

    model = build_model(data.train, config.hidden_units, config.hidden_layers)
    optimizer = build_optimizer(model, config.learning_rate, steps)
    # Relative to the target's variance, so that one learning rate suits any unit.
    model.compile(optimizer, loss="mse", loss_weights=1 / float(data.train.targets.var()))
    variables = [*model.variables, *optimizer.variables]
    done = restore(variables)
    tracker = Tracker(model, keras.models.clone_model(model), data, config.epochs)

    def end_epoch(index: int, logs: dict[str, float]) -> None:
        epoch, stopping = index + 1, runyard.should_stop()
        tracker.record(epoch)
        if stopping or epoch % config.checkpoint_every == 0:
            tracker.save_checkpoint(epoch, variables)
        if stopping:
            sys.exit(f"Stopped after epoch {epoch}, with a checkpoint")

    model.fit(
        data.train.features,
        data.train.targets,
        batch_size=config.batch_size,
        initial_epoch=done,
        epochs=config.epochs,
        callbacks=[keras.callbacks.LambdaCallback(on_epoch_end=end_epoch)],
        verbose=0,
    )
    tracker.save_best_model()


if __name__ == "__main__":
    main(Config(**runyard.params))
