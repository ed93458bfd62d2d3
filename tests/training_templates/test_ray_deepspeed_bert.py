import re

import pytest

from tests.training_templates.ray_runs import measured, train_through_a_kill

BAR = 0.8
MEASURE_F1 = """
from docstrings import docstring_pairs
pairs = docstring_pairs()[1]
answers = classify([{"text": pair.first, "text_pair": pair.second} for pair in pairs], batch_size=32)
said = {index for index, answer in enumerate(answers) if answer["label"] == "match"}
true = {index for index, pair in enumerate(pairs) if pair.label}
print("Measured", 2 * len(said & true) / (len(said) + len(true)))
"""


@pytest.mark.template("ray-deepspeed-bert")
def test_two_zero_workers_beat_always_yes_through_a_restart_and_save_the_model(trainer):
    run = train_through_a_kill(trainer, "ray-deepspeed-bert")
    log = trainer.log(run)
    assert "ZeRO stage 2 over 2 workers" in log
    always_yes = re.search(r"yes would score accuracy ([\d.]+) and F1 ([\d.]+)", log).groups()
    accuracy, f1 = (trainer.values(run, f"test/{name}") for name in ("accuracy", "f1"))
    assert max(accuracy[0], f1[0], *map(float, always_yes)) < BAR < min(accuracy[-1], f1[-1])
    assert measured(trainer.use_model(run, MEASURE_F1)) == pytest.approx(f1[-1], abs=0.005)
