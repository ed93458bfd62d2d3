"""A convolutional network for colour images of any size, with values from 0 to 1."""

from shapes import SHAPES
from torch import nn


def block(inputs: int, outputs: int) -> nn.Sequential:
    """Halves the height and the width. Group norm keeps no statistics, which FSDP would not share."""
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, stride=2, padding=1, bias=False),
        nn.GroupNorm(1, outputs),
        nn.ReLU(),
        nn.Conv2d(outputs, outputs, kernel_size=3, padding=1, bias=False),
        nn.GroupNorm(1, outputs),
        nn.ReLU(),
    )


def build_model(channels: int, blocks: int) -> nn.Sequential:
    widths = [channels * 2**index for index in range(blocks)]
    head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], len(SHAPES)))
    return nn.Sequential(*map(block, [3, *widths], widths), head)
