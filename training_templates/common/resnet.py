"""ResNet-18 for small pictures: its stem is one 3x3 convolution, with no stride and no pooling."""

from torch import Tensor, nn
from torch.nn.functional import relu


def convolution(inputs: int, outputs: int, size: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        """One that widens the pictures' channels also halves their sides."""
        super().__init__()
        stride = 1 if inputs == outputs else 2
        self.first = convolution(inputs, outputs, 3, stride)
        self.second = convolution(outputs, outputs, 3)
        self.shortcut = nn.Identity() if stride == 1 else convolution(inputs, outputs, 1, stride)

    def forward(self, features: Tensor) -> Tensor:
        return relu(self.shortcut(features) + self.second(relu(self.first(features))))


class ResNet18(nn.Module):
    """Takes pictures of shape (N, colours, height, width), with values from 0 to 1."""

    def __init__(self, width: int = 64, colours: int = 3, classes: int = 10) -> None:
        super().__init__()
        widths = [width * factor for factor in (1, 1, 2, 2, 4, 4, 8, 8)]
        self.stem = convolution(colours, width, 3)
        self.blocks = nn.Sequential(*map(Block, [width, *widths], widths))
        self.head = nn.Linear(widths[-1], classes)

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.blocks(relu(self.stem(pictures)))
        logits: Tensor = self.head(features.mean(dim=(2, 3)))
        return logits
