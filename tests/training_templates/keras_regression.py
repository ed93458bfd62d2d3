"""What both TensorFlow templates must show."""

import re

import pytest

TEST_ERROR = """
from common.keras_tracking import rmse
from common.regression import load_data
print("error", rmse(model, load_data("diabetes", "", "", "").test))
"""


def assert_beats_the_mean_after_a_restart(trainer, run):
    assert trainer.finish(run)["attempt"] == 2
    resumed = int(re.search(r"Resuming after epoch (\d+)", trainer.log(run, attempt=2))[1])
    series = trainer.server.series(run, "train/rmse")
    assert series["step"] == list(range(len(series["step"])))
    assert series["value"][resumed + 1] < 1.03 * series["value"][resumed] < 0.97 * series["value"][0]

    validation = trainer.values(run, "validation/rmse")
    assert validation[0] == pytest.approx(trainer.values(run, "validation/baseline_rmse")[0], rel=1e-4)
    assert min(validation) < 0.8 * validation[0]
    assert trainer.values(run, "test/rmse")[-1] < 0.85 * trainer.values(run, "test/baseline_rmse")[-1]


def assert_the_saved_model_is_the_tested_one(trainer, run):
    error = float(re.search(r"error ([0-9.]+)", trainer.use_model(run, TEST_ERROR))[1])
    assert error == pytest.approx(trainer.values(run, "test/rmse")[-1], rel=1e-4)
