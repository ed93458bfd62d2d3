"""Small labelled pictures, held whole on the device: loading, splitting and augmenting them."""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from common.cifar10 import fetch_cifar10, load_cifar10
from common.fashion_mnist import URL as FASHION_MNIST_URL
from common.fashion_mnist import load_split
from common.folders import locate

DEBIAN_FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Pictures:
    images: Tensor  # bytes, of shape (N, colours, side, side)
    labels: Tensor

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, chosen: Tensor | slice) -> "Pictures":
        return Pictures(self.images[chosen], self.labels[chosen])

    def split(self, share: float) -> tuple["Pictures", "Pictures"]:
        """The rest, and a share of them. It is the same share for every seed, so that runs compare."""
        order = torch.randperm(len(self), generator=torch.Generator().manual_seed(0))
        count = max(1, round(share * len(self)))
        return self[order[count:]], self[order[:count]]


def load(dataset: str, data_dir: str, data_url: str, device: torch.device) -> tuple[Pictures, Pictures]:
    """The training and the test set."""

    def on_device(images: np.ndarray, labels: np.ndarray) -> Pictures:
        return Pictures(torch.tensor(images, device=device), torch.tensor(labels, device=device).long())

    if dataset == "digits":
        if data_dir or data_url:
            sys.exit("digits reads neither data_dir nor data_url. Set dataset to cifar10 or fashion-mnist.")
        return on_device(*digits()).split(0.2)
    if dataset == "cifar10":
        train, test = load_cifar10(locate(data_dir) if data_dir else fetch_cifar10(data_url))
    else:
        folder, url = locate(data_dir) if data_dir else DEBIAN_FASHION_MNIST, data_url or FASHION_MNIST_URL
        train, test = (load_split(split, folder, url) for split in ("train", "t10k"))
    return on_device(*train), on_device(*test)


def digits() -> tuple[np.ndarray, np.ndarray]:
    """Enlarged from 8x8 to 16x16, since the network halves them three times."""
    from sklearn.datasets import load_digits  # No other dataset needs scikit-learn.

    found = load_digits()
    images = (found.images[:, None] * 255 / 16).round().astype(np.uint8)
    return images.repeat(2, axis=2).repeat(2, axis=3), found.target


def augment(images: Tensor, *, mirror: bool) -> Tensor:
    """Shifts each picture by up to an eighth of its side, and with `mirror` flips half of them."""
    count, _, side, _ = images.shape
    margin, device = side // 8, images.device
    corners = torch.randint(2 * margin + 1, (2, count, 1), device=device)
    rows, columns = corners + torch.arange(side, device=device)
    if mirror:
        columns = torch.where(torch.rand(count, 1, device=device) < 0.5, columns.flip(1), columns)
    each = torch.arange(count, device=device)
    cropped = pad(images, [margin] * 4)[each[:, None, None], :, rows[:, :, None], columns[:, None, :]]
    return cropped.permute(0, 3, 1, 2).contiguous()  # Such indexing puts the colours last.
