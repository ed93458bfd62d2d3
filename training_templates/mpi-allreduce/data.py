"""Flat images with values from 0 to 1, and their labels."""

import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch.utils.data import TensorDataset

from common.fashion_mnist import load_split
from common.folders import locate


def load_data(dataset: str, data_dir: str, device: torch.device) -> tuple[TensorDataset, TensorDataset]:
    """For training and for testing. Both are small enough to live on the device."""
    if dataset == "digits":
        images, labels = load_digits(return_X_y=True)
        parts = train_test_split(images, labels, test_size=0.25, stratify=labels, random_state=0)
        splits, brightest = [parts[0::2], parts[1::2]], 16
    else:
        splits, brightest = [load_split(name, locate(data_dir)) for name in ("train", "t10k")], 255
    train, test = (
        TensorDataset(
            torch.tensor(images, dtype=torch.float32, device=device).flatten(1) / brightest,
            torch.tensor(labels, dtype=torch.int64, device=device),
        )
        for images, labels in splits
    )
    return train, test
