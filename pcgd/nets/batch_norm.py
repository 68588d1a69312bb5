"""A small convolutional net with batch norm."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn


class BatchNormNet(nn.Module):
    """For each width a 3x3 convolution, batch norm and a ReLU, with max pools between. Then a mean and the scores."""

    def __init__(self, num_classes: int, in_channels: int = 3, widths: Sequence[int] = (16, 32, 64, 128)) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise([in_channels, *widths]):
            layers += [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
            layers.append(nn.MaxPool2d(2))
        self.features, self.scores = nn.Sequential(*layers[:-1]), nn.Linear(widths[-1], num_classes)

    def forward(self, images: Tensor) -> Tensor:
        return self.scores(self.features(images).mean((2, 3)))
