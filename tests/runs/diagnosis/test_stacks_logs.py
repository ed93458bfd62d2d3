"""What real training stacks printed as they failed."""

from pathlib import Path

import pytest

from runs.diagnosis.ending import read_ending
from runs.diagnosis.stacks import telling_stacks
from runs.logs.chunks import Line


def lines_of(*texts, replica="worker-0"):
    return [Line(number, 0, 1, replica, text) for number, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        ("tensorflow_logs/peer", "peer_lost"),
        ("tensorflow_logs/mem", "host_memory"),
        ("tensorflow_logs/file", "missing_file"),
    ],
)
def test_recorded_failures(log, cause):
    text = (Path(__file__).parent / f"{log}.txt").read_text()
    assert read_ending(lines_of(*text.splitlines()), 1, None).rule.cause == cause


@pytest.mark.parametrize(
    "idle", ["/opt/ml/input/ray/start_ray.py", "/usr/lib/tensorflow/python/training/server_lib.py"]
)
def test_a_stall_does_not_show_an_idle_helpers_stack(idle):
    heading = "Python stack of process 7 (python main.py):"
    helper = lines_of(heading, f'  File "{idle}", line 9 in join', replica="ps-0")
    chief = lines_of(heading, '  File "train.py", line 3 in load')
    assert telling_stacks(helper + chief) == chief
