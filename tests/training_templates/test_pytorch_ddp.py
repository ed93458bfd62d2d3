import pytest

SCORE = """
from train import spirals
points, labels = spirals(5000, 5, torch.device("cpu"))
print(f"Scored {(model(points).argmax(dim=1) == labels).float().mean()}")
"""


@pytest.mark.template("pytorch-ddp", ci=True)
def test_two_processes_learn_across_a_crash_and_save_the_trained_model(trainer):
    run = trainer.start("pytorch-ddp")
    trainer.kill_after_checkpoint(run)
    assert trainer.finish(run)["attempt"] == 2

    log = trainer.log(run, attempt=2)
    assert log.count("Resuming from step") == log.count("of 2 ended with the shared weights") == 2
    assert trainer.server.series(run, "train/loss")["step"] == list(range(10, 3001, 10))
    untrained, *_, trained = trainer.values(run, "test/accuracy")
    print(f"Test accuracy from {untrained:.2%} to {trained:.2%}")
    assert untrained < 0.3
    assert trained > 0.95
    assert float(trainer.use_model(run, SCORE).partition("Scored ")[2].split()[0]) > 0.95
