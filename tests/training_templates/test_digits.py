import pytest

from tests.support.server import eventually
from tests.training_templates.slow_start import SLOW_UNTIL_RESUMED


@pytest.mark.template("digits", ci=True)
def test_it_learns_to_read_digits_across_a_crash(trainer):
    run = trainer.start("digits", settings=SLOW_UNTIL_RESUMED)
    trainer.kill_after_checkpoint(run)
    assert trainer.finish(run)["attempt"] == 2
    assert "Resuming after epoch" in trainer.log(run, attempt=2)

    accuracy = trainer.values(run, "test/accuracy")
    assert accuracy[0] < 0.3 and min(accuracy[10:]) > 0.9 and accuracy[-1] > 0.98
    assert trainer.server.series(run, "train/loss")["step"] == list(range(1, 1001))
    assert "[0 1 2 3 4 5 6 7 8 9]" in trainer.use_model(run)

    endless = trainer.start("digits", parameters={"epochs": 10_000})
    eventually(lambda: "test accuracy" in trainer.log(endless), timeout=600)
    trainer.server.stop(endless)
    trainer.server.wait(endless, "stopped")
    assert "with a checkpoint" in trainer.log(endless)
    assert trainer.server.http.get(f"/runs/{endless}/checkpoint.tar").is_success
