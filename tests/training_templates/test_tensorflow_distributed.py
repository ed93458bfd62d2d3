import json
import re

import pytest

from tests.support.server import eventually, processes_of
from tests.training_templates.harness import PATIENCE
from tests.training_templates.keras_regression import (
    assert_beats_the_mean_after_a_restart,
    assert_the_saved_model_is_the_tested_one,
)
from tests.training_templates.slow_start import SLOW_UNTIL_RESUMED

SLUG = "tensorflow-distributed"


def kill_the_second_worker(run):
    (worker,) = (
        process
        for process in processes_of(run)
        if "python" in process.name()
        and "train.py" in process.cmdline()
        and json.loads(process.environ()["TF_CONFIG"])["task"] == {"type": "worker", "index": 1}
    )
    worker.kill()


@pytest.mark.template("tensorflow-distributed", ci=True)
def test_with_a_parameter_server_the_chief_saves_when_a_worker_dies(trainer):
    # No regular checkpoint falls due, so it can resume only from the one that the stop brings.
    settings = SLOW_UNTIL_RESUMED | {"stop_grace": "40s"}
    run = trainer.start(SLUG, parameters={"checkpoint_every": 1000}, settings=settings)
    eventually(lambda: "epoch  20" in trainer.log(run) or trainer.server.run(run)["attempt"] == 2, PATIENCE)
    assert trainer.server.run(run)["attempt"] == 1, trainer.log(run)
    kill_the_second_worker(run)

    assert_beats_the_mean_after_a_restart(trainer, run)
    assert set(trainer.values(run, "world_size")) == {2}
    assert re.search(r"The weights are on /job:ps/replica:0/task:0\.$", trainer.log(run), re.MULTILINE)
    assert_the_saved_model_is_the_tested_one(trainer, run)


@pytest.mark.template("tensorflow-distributed")
def test_mirrored_replicas_end_with_the_same_weights(trainer):
    run = trainer.start(SLUG, settings=SLOW_UNTIL_RESUMED | {"roles": {"chief": {}, "worker": {}}})
    trainer.kill_after_checkpoint(run)

    assert_beats_the_mean_after_a_restart(trainer, run)
    assert set(trainer.values(run, "world_size")) == {2}
    first, second = re.findall(r"Mirrored on 2 replicas.* hash (\w+)", trainer.log(run))
    assert first == second
