"""Regression on a table with Keras: the data, and a network that takes and gives raw values."""

import sys
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf
from sklearn.datasets import fetch_california_housing, load_diabetes

from common.folders import locate
from common.tables import Table, TableError, read_table

FEWEST_ROWS = 10


@dataclass(frozen=True)
class Rows:
    features: np.ndarray
    targets: np.ndarray  # one column


@dataclass(frozen=True)
class Data:
    columns: list[str]
    train: Rows
    validation: Rows
    test: Rows


def load_data(dataset: str, csv: str, target: str, ignore: str) -> Data:
    """Split 60:20:20, in the same way whatever the seed, so that runs can be compared."""
    try:
        table = _user_table(csv, target, ignore) if csv else _public_table(dataset)
    except TableError as error:
        sys.exit(str(error))
    if (count := len(table.targets)) < FEWEST_ROWS:
        sys.exit(f"{csv} has {count} rows. Training, validation and testing need {FEWEST_ROWS} together.")
    parts = np.split(np.random.default_rng(0).permutation(count), [count * 3 // 5, count * 4 // 5])
    features, targets = table.features.astype(np.float32), table.targets.astype(np.float32)[:, None]
    data = Data(table.columns, *(Rows(features[part], targets[part]) for part in parts))
    if not np.ptp(data.train.targets):
        sys.exit("The target is the same in every training row, so there is nothing to learn.")
    print(f"Training on {len(parts[0])} of {count} rows, with {', '.join(table.columns)}", flush=True)
    return data


def _user_table(csv: str, target: str, ignore: str) -> Table:
    ignored = [name.strip() for name in ignore.split(",") if name.strip()]
    return read_table(locate(csv), target.strip(), ignored)


def _public_table(dataset: str) -> Table:
    try:
        found = load_diabetes(scaled=False) if dataset == "diabetes" else fetch_california_housing()
    except OSError as error:
        sys.exit(f"Cannot download {dataset}: {error}. Mount a CSV file, and name it in the parameter csv.")
    return Table(list(found.feature_names), found.data, found.target)


def use_mixed_precision_on_gpus() -> None:
    if tf.config.list_physical_devices("GPU"):
        keras.config.set_dtype_policy("mixed_bfloat16")  # Unlike float16, it needs no scaling of the loss.


def build_model(train: Rows, hidden_units: int, hidden_layers: int) -> keras.Model:
    """Scaling is part of the model, so whoever loads it needs no statistics. Its two ends stay in float32."""
    features = train.features.astype(np.float64)
    variance = np.where(np.ptp(features, axis=0) > 0, features.var(axis=0), 1)
    return keras.Sequential(
        [
            keras.Input((features.shape[1],), dtype="float32"),
            keras.layers.Normalization(
                mean=features.mean(axis=0).tolist(), variance=variance.tolist(), dtype="float32"
            ),
            *(keras.layers.Dense(hidden_units, activation="relu") for _ in range(hidden_layers)),
            # With zeros it starts as the baseline, which predicts the mean.
            keras.layers.Dense(1, kernel_initializer="zeros", dtype="float32"),
            keras.layers.Rescaling(float(train.targets.std()), float(train.targets.mean()), dtype="float32"),
        ]
    )


def build_optimizer(model: keras.Model, learning_rate: float, steps: int) -> keras.Optimizer:
    """With its variables made, so that a checkpoint can fill them."""
    optimizer = keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(learning_rate, steps))
    optimizer.build(model.trainable_variables)
    return optimizer
