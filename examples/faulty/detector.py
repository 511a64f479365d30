"""A one-stage detector that predicts one box for each cell of a coarse grid."""

import torch
from torch import Tensor, nn


def cell_corners(features: Tensor) -> Tensor:
    """The column and row of every cell, shaped (height, width, 2)."""
    rows = torch.arange(features.shape[2]).type_as(features)
    columns = torch.arange(features.shape[3]).type_as(features)
    y, x = torch.meshgrid(rows, columns, indexing="ij")
    return torch.stack([x, y], dim=-1)


class DetectorHead(nn.Module):
    """Returns a row for each cell: the box's centre and size in pixels, then the class scores."""

    def __init__(self, width: int, classes: int, stride: int) -> None:
        super().__init__()
        self.stride = stride
        self.predict = nn.Conv2d(width, 4 + classes, 1)
        self.grid = torch.zeros(0, 0, 2)

    def forward(self, features: Tensor) -> Tensor:
        if self.grid.shape[:2] != features.shape[2:]:
            self.grid = cell_corners(features)
        raw = self.predict(features).permute(0, 2, 3, 1)
        centres = (raw[..., :2].sigmoid() + self.grid) * self.stride
        sizes = raw[..., 2:4].exp() * self.stride
        return torch.cat([centres, sizes, raw[..., 4:].sigmoid()], dim=-1).flatten(1, 2)


class Detector(nn.Module):
    def __init__(self, classes: int = 3, width: int = 8) -> None:
        super().__init__()
        self.backbone = nn.Sequential(
            nn.Conv2d(3, width, 3, stride=2, padding=1),
            nn.SiLU(),
            nn.Conv2d(width, width, 3, stride=2, padding=1),
            nn.SiLU(),
        )
        self.head = DetectorHead(width, classes, stride=4)

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.backbone(image))
