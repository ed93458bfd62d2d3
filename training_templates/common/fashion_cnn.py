"""A small convolutional network for 28x28 greyscale images with values from 0 to 1."""

from torch import nn


def block(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel_size=3, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.MaxPool2d(2),
        nn.ReLU(),
    )


def build_model(channels: int) -> nn.Sequential:
    return nn.Sequential(
        block(1, channels),  # to 14x14
        block(channels, 2 * channels),  # to 7x7
        block(2 * channels, 4 * channels),  # to 3x3
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(4 * channels * 3 * 3, 128),
        nn.ReLU(),
        nn.Linear(128, 10),
    )
