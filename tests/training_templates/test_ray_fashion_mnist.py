import pytest

from tests.training_templates.harness import FASHION_MNIST
from tests.training_templates.ray_runs import measured, train_on_two_nodes, train_through_a_kill

MEASURE = f"""
from pathlib import Path
from common.fashion_mnist import load_split
images, labels = map(torch.tensor, load_split("t10k", Path("{FASHION_MNIST}")))
answers = torch.cat([model(batch / 255).argmax(dim=1) for batch in images.split(500)])
print("Measured", (answers == labels).float().mean().item())
"""


@pytest.mark.parametrize(
    "train",
    [
        pytest.param(train_on_two_nodes, marks=pytest.mark.template("ray-fashion-mnist", ci=True)),
        pytest.param(
            train_through_a_kill, marks=pytest.mark.template("ray-fashion-mnist")
        ),  # starts Ray twice
    ],
)
def test_two_workers_learn_and_save_the_model(trainer, train):
    run = train(trainer, "ray-fashion-mnist")
    accuracy = trainer.values(run, "test/accuracy")
    assert accuracy[0] < 0.3 and accuracy[-1] > 0.85
    assert measured(trainer.use_model(run, MEASURE)) == pytest.approx(accuracy[-1], abs=0.001)
