import pytest

SCORE = """
from pathlib import Path
from common.fashion_mnist import load_split
images, labels = map(torch.tensor, load_split("t10k", Path("/usr/share/datasets/fashion-mnist")))
with torch.no_grad():
    guesses = torch.cat([model(batch / 255) for batch in images.split(500)]).argmax(dim=1)
print(f"Scored {(guesses == labels).float().mean()}")
"""


@pytest.mark.template("fashion-mnist")
def test_it_learns_across_a_crash_and_saves_the_trained_model(trainer):
    run = trainer.start("fashion-mnist")
    trainer.kill_after_checkpoint(run)
    assert trainer.finish(run)["attempt"] == 2

    assert "Resuming from step 469" in trainer.log(run, attempt=2)
    assert trainer.server.series(run, "train/loss")["step"] == list(range(10, 938, 10))
    untrained, _, trained = trainer.values(run, "test/accuracy")
    print(f"Test accuracy from {untrained:.2%} to {trained:.2%}")
    assert untrained < 0.3
    assert trained > 0.88
    score = trainer.use_model(run, SCORE).partition("Scored ")[2].split()[0]
    assert float(score) == pytest.approx(trained, abs=0.001)
