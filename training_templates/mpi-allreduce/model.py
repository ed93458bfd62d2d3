"""A multilayer perceptron for flat images with values from 0 to 1."""

from torch import nn


def build_model(pixels: int, hidden_units: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(pixels, hidden_units),
        nn.ReLU(),
        nn.Linear(hidden_units, hidden_units),
        nn.ReLU(),
        nn.Linear(hidden_units, 10),
    )
