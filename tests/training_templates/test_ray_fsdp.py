import re

import pytest

from tests.training_templates.ray_runs import measured, train_through_a_kill

MEASURE = """
pictures, labels = zip(*(draw(number, 32) for number in range(1200)))
logits = model(torch.stack([torch.tensor(picture) for picture in pictures]) / 255)
print(f"Measured {torch.nn.functional.cross_entropy(logits, torch.tensor(labels)):.6f}")
"""


@pytest.mark.template("ray-fsdp")
def test_two_shards_learn_through_a_restart_and_are_saved_as_one_model(trainer):
    run = train_through_a_kill(trainer, "ray-fsdp")
    accuracy = trainer.values(run, "test/accuracy")
    assert accuracy[0] < 0.3 and accuracy[-1] > 0.9
    held, whole = re.search(r"holds ([\d,]+) of ([\d,]+) weights", trainer.log(run)).groups()
    assert 2 * int(held.replace(",", "")) == int(whole.replace(",", ""))
    loss = trainer.values(run, "test/loss")[-1]
    assert measured(trainer.use_model(run, MEASURE)) == pytest.approx(loss, rel=0.01)
