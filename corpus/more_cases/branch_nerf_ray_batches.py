"""A radiance field that is queried a few points at a time."""

import torch
from torch import nn


class Field(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.mlp = nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, 4))

    def forward(self, points):
        return self.mlp(points)


def in_batches(network, points, chunk):
    parts = [
        network(points[i : i + chunk]) for i in range(0, points.shape[0], chunk)
    ]  # expect: branch
    return torch.cat(parts)


class Renderer(nn.Module):
    def __init__(self, chunk=8):
        super().__init__()
        self.chunk = chunk
        self.field = Field(8)

    def forward(self, samples):
        raw = in_batches(self.field, samples.reshape(-1, 3), self.chunk)
        raw = raw.view(-1, samples.size(1), 4)
        return (raw[..., :3].sigmoid() * raw[..., 3:].softmax(1)).sum(1)


def build():
    return Renderer()


def inputs():
    return [(torch.randn(4, 4, 3),), (torch.randn(10, 4, 3),)]
