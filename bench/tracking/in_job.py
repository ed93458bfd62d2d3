"""Runs as a launched job. Prints what a call to `log` costs, and what logging costs a small PyTorch loop."""

import json
import random
import statistics
import time
from collections.abc import Callable

import torch
import trackio
from torch import nn

import runyard

BURSTS, CALLS = 50, 100
PAIRS, STEPS = 1000, 4  # short blocks, so that a slow spell of the machine falls on both of a pair


def microseconds_a_call(log: Callable[..., None], keys: int) -> float:
    values = {f"layer{number}/norm": random.random() for number in range(keys)}
    times = []
    for burst in range(BURSTS):
        began = time.perf_counter()
        for step in range(burst * CALLS, (burst + 1) * CALLS):
            log(values, step=step)
        times.append((time.perf_counter() - began) / CALLS * 1e6)
        time.sleep(0.02)  # for whatever sends them on
    return statistics.median(times)


def models() -> dict[str, nn.Module]:
    """A small network for images of 28 by 28, and one whose step is about as short as a step can be."""
    blocks = [nn.Sequential(nn.Conv2d(a, b, 3), nn.ReLU(), nn.MaxPool2d(2)) for a, b in ((1, 16), (16, 32))]
    return {
        "two convolutions": nn.Sequential(*blocks, nn.Flatten(), nn.Linear(800, 10)),
        "one hidden layer": nn.Sequential(nn.Flatten(), nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 10)),
    }


def loop(model: nn.Module) -> dict[str, float]:
    """Blocks of steps with and without logging, in pairs of either order."""
    torch.set_num_threads(1)
    optimizer = torch.optim.Adam(model.parameters(), 1e-6)
    images, labels = torch.randn(64, 1, 28, 28), torch.randint(10, (64,))

    def seconds(tracked: bool) -> float:
        began = time.perf_counter()
        for _ in range(STEPS):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(images), labels)
            loss.backward()
            optimizer.step()
            value = loss.item()
            if tracked:
                runyard.log({"loss": value})
        return time.perf_counter() - began

    pairs = [{tracked: seconds(tracked) for tracked in (n % 2 == 0, n % 2 == 1)} for n in range(PAIRS)]
    return {
        "step_ms": statistics.median(pair[False] for pair in pairs) / STEPS * 1000,
        "slowdown": statistics.median(pair[True] / pair[False] for pair in pairs),
    }


if __name__ == "__main__":
    found: dict[str, object] = {"loops": {name: loop(model) for name, model in models().items()}}
    found |= {f"runyard {keys}": microseconds_a_call(runyard.log, keys) for keys in (1, 100)}
    trackio.init("bench", auto_log_gpu=False, auto_log_cpu=False, capture_console=False)
    found |= {f"trackio {keys}": microseconds_a_call(trackio.log, keys) for keys in (1, 100)}
    print("Measured", json.dumps(found), flush=True)
