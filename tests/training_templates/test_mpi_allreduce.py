import subprocess

import pytest

from tests.training_templates.slow_start import SLOW_UNTIL_RESUMED


def add_an_interface_that_leads_nowhere():
    """Open MPI 5 starts no daemon where there is only the loopback. This is in the test's own network."""
    for command in (
        "link add near type veth peer name far",
        "address add 10.99.0.1/32 dev near",
        "link set near up",
        "link set far up",
    ):
        subprocess.run(["ip", *command.split()], check=True)


@pytest.mark.template("mpi-allreduce", ci=True)
def test_two_ranks_train_one_model_across_a_crash(trainer):
    add_an_interface_that_leads_nowhere()
    run = trainer.start("mpi-allreduce", settings=SLOW_UNTIL_RESUMED)
    trainer.kill_after_checkpoint(run)
    assert trainer.finish(run)["attempt"] == 2

    log = trainer.log(run, attempt=2)
    assert log.count("Resuming after epoch") == 2
    assert "Rank 0 of 2 is on worker-0" in log and "Rank 1 of 2 is on worker-1" in log
    assert "The weights are equal on all 2 ranks" in log
    assert set(trainer.values(run, "world_size")) == {2}
    accuracy = trainer.values(run, "test/accuracy")
    assert accuracy[0] < 0.3 and min(accuracy[10:]) > 0.9 and accuracy[-1] > 0.96
    assert "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9]" in trainer.use_model(run)


@pytest.mark.template("mpi-allreduce")
def test_fewer_ranks_than_slots_fail_the_run(trainer):
    run = trainer.start("mpi-allreduce", settings={"command": "python train.py", "max_restarts": 0})
    trainer.server.wait(run, "failed", timeout=600)
    assert "The run has 2 slots, but MPI's size is 1" in trainer.log(run)
