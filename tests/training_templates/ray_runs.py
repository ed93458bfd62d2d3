"""What the tests of the Ray templates share."""

import re


def train_on_two_nodes(trainer, slug):
    run = trainer.train(slug)
    assert_two_nodes(trainer.log(run))
    return run


def train_through_a_kill(trainer, slug):
    """The run, once it has resumed from a checkpoint and finished."""
    run = trainer.start(slug)
    trainer.kill_after_checkpoint(run)
    trainer.finish(run)
    assert_two_nodes(log := trainer.log(run, attempt=2))
    resumed = re.search(r"Resuming from step ([1-9]\d*)", log)
    assert resumed and "step 0 " not in log, log
    # Weights that began anew could still catch up by the end, but would show here.
    losses = trainer.server.series(run, "train/loss")
    later = (
        loss for step, loss in zip(losses["step"], losses["value"], strict=True) if step > int(resumed[1])
    )
    assert next(later) < 0.8 * trainer.values(run, "test/loss")[0]
    return run


def assert_two_nodes(log):
    assert "Started training worker group of size 2" in log and "node_rank=1" in log, log
    assert "Failed to query" not in log, "Ray Train's warning about the dashboard is back"


def measured(log):
    return float(re.search(r"Measured (\d\.\d+)", log)[1])
