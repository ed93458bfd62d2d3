"""Train a multilayer perceptron on scikit-learn's handwritten digits."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.metrics import accuracy_score, classification_report, log_loss
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

import runyard

OUTPUT_DIR = Path(os.environ.get("RUNYARD_OUTPUT_DIR", "output"))
MODEL_DIR = Path(os.environ.get("RUNYARD_MODEL_DIR", "model"))
COPIES_PER_EPOCH = 20
EPOCHS_PER_CHECKPOINT = 10


@dataclass(frozen=True)
class Config:
    """The parameters of job.yaml. These defaults apply outside a run."""

    epochs: int = 50
    learning_rate: float = 1e-3
    hidden_units: int = 256
    noise: float = 0.15
    seed: int = 0


def distort(images: np.ndarray, noise: float, rng: np.random.Generator) -> np.ndarray:
    """Shift each flat 8x8 image by up to a pixel each way, and add noise."""
    padded = np.pad(images.reshape(-1, 8, 8), ((0, 0), (1, 1), (1, 1)))
    crops = np.lib.stride_tricks.sliding_window_view(padded, (8, 8), axis=(1, 2))
    top, left = rng.integers(3, size=(2, len(images)))
    shifted = crops[np.arange(len(images)), top, left].reshape(images.shape)
    return shifted + noise * rng.standard_normal(images.shape, dtype=np.float32)


def evaluate(model: MLPClassifier, images: np.ndarray, labels: np.ndarray, step: int) -> tuple[float, float]:
    probabilities = model.predict_proba(images)
    loss = log_loss(labels, probabilities)
    accuracy = accuracy_score(labels, probabilities.argmax(axis=1))
    runyard.log({"test/loss": loss, "test/accuracy": accuracy}, step=step)
    return loss, accuracy


def main(config: Config) -> None:
    images, labels = load_digits(return_X_y=True)
    train_images, test_images, train_labels, test_labels = train_test_split(
        images.astype(np.float32) / 16, labels, test_size=0.25, stratify=labels, random_state=0
    )
    print(f"Training on {len(train_images)} digits, testing on {len(test_images)}", flush=True)

    if folder := runyard.last_checkpoint():
        done, model, rng = joblib.load(folder / "state.joblib")
        print(f"Resuming after epoch {done}", flush=True)
    else:
        done, rng = 0, np.random.default_rng(config.seed)
        model = MLPClassifier(
            hidden_layer_sizes=(config.hidden_units, config.hidden_units),
            learning_rate_init=config.learning_rate,
            random_state=config.seed,
        )
        # Only fitting makes the first weights, so a twin is fitted with steps too small to move them.
        untrained = (
            clone(model)
            .set_params(learning_rate_init=1e-30)
            .partial_fit(train_images, train_labels, classes=range(10))
        )
        evaluate(untrained, test_images, test_labels, step=0)

    step = done * COPIES_PER_EPOCH
    for epoch in range(done + 1, config.epochs + 1):
        for _ in range(COPIES_PER_EPOCH):
            model.partial_fit(distort(train_images, config.noise, rng), train_labels, classes=range(10))
            step += 1
            runyard.log({"train/loss": model.loss_}, step=step)
            runyard.progress(step, config.epochs * COPIES_PER_EPOCH)

        loss, accuracy = evaluate(model, test_images, test_labels, step)
        print(
            f"epoch {epoch:>3}/{config.epochs}  train loss {model.loss_:.4f}"
            f"  test loss {loss:.4f}  test accuracy {accuracy:.2%}",
            flush=True,
        )
        stopping = runyard.should_stop()
        if stopping or epoch % EPOCHS_PER_CHECKPOINT == 0:
            with runyard.checkpoint("checkpoint") as draft:
                joblib.dump((epoch, model, rng), draft / "state.joblib")  # the model holds Adam's state
        if stopping:
            sys.exit(f"Stopped after epoch {epoch}, with a checkpoint")

    OUTPUT_DIR.mkdir(parents=True, exist_ok=True)
    report = classification_report(test_labels, model.predict(test_images), digits=3, zero_division=0)
    (OUTPUT_DIR / "report.txt").write_text(report)
    MODEL_DIR.mkdir(parents=True, exist_ok=True)
    joblib.dump(model, MODEL_DIR / "model.joblib")
    print(f"Saved the model as {MODEL_DIR / 'model.joblib'}")


if __name__ == "__main__":
    main(Config(**runyard.params))
