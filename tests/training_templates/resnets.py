"""What the tests of resnet-ddp and resnet-fsdp share."""

import numpy as np
import pytest

STEPS = 160
TOLERANCE = 1e-4
SCORE = """
from common.pictures import load
_, test = load("digits", "", "", torch.device("cpu"))
print(f"Scored {torch.nn.functional.cross_entropy(model(test.images / 255), test.labels)}")
"""


def losses(trainer, run):
    series = trainer.server.series(run, "train/loss")
    assert series["step"] == list(range(1, len(series["step"]) + 1))
    return np.array(series["value"])


def train_across_a_crash(trainer, slug):
    run = trainer.start(slug)
    trainer.kill_after_checkpoint(run)
    assert trainer.finish(run)["attempt"] == 2
    log = trainer.log(run, attempt=2)
    assert log.count("Resuming from step") == log.count("of 2 has joined") == 2
    assert f"Resuming from step {STEPS}" not in log
    return run


def assert_same_curve(trainer, run, other):
    gaps = abs(losses(trainer, run) - losses(trainer, other))
    print(f"The losses differ by at most {gaps.max():.1e}")
    assert len(gaps) == STEPS
    assert gaps.max() < TOLERANCE


def assert_learned_and_saved(trainer, run):
    untrained, *_, trained = trainer.values(run, "validation/accuracy")
    [accuracy], [loss] = trainer.values(run, "test/accuracy"), trainer.values(run, "test/loss")
    print(f"Validation accuracy from {untrained:.2%} to {trained:.2%}; test accuracy {accuracy:.2%}")
    assert untrained < 0.3
    assert min(trained, accuracy) > 0.93
    score = trainer.use_model(run, SCORE).partition("Scored ")[2].split()[0]
    assert float(score) == pytest.approx(loss, rel=1e-3)
