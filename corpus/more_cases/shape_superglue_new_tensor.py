"""A keypoint encoder that centres positions on the image."""

import torch
from torch import nn


class KeypointEncoder(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(2, dim), nn.ReLU(), nn.Linear(dim, dim))

    def forward(self, points, image_shape):
        _, _, height, width = image_shape
        size = points.new_tensor([width, height])  # expect: shape  # expect: device
        return self.mlp((points - size / 2) / (0.7 * size.max()))


class Matcher(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.position = KeypointEncoder(dim)

    def forward(self, image, left, right):
        a, b = (self.position(p, image.shape) for p in (left, right))
        return torch.einsum("bnd,bmd->bnm", a, b)


def build():
    return Matcher()


def inputs():
    return [
        (torch.randn(1, 1, 8, 8), torch.randn(1, 5, 2), torch.randn(1, 4, 2)),
        (torch.randn(1, 1, 12, 20), torch.randn(1, 6, 2), torch.randn(1, 3, 2)),
    ]
