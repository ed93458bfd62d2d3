"""The learning rate as a function of the step, so that a checkpoint need not hold it."""

import math

FINAL_SHARE = 0.1


def warmup_then_cosine(step: int, *, peak: float, warmup_steps: int, steps: int) -> float:
    """`step` counts from 1. The rate rises to `peak`, and has fallen to a tenth of it at the last step."""
    if step <= warmup_steps:
        return peak * step / warmup_steps
    wave = (1 + math.cos(math.pi * (step - warmup_steps) / (steps - warmup_steps))) / 2
    return peak * (FINAL_SHARE + (1 - FINAL_SHARE) * wave)
