"""Window attention that adds one bias to each window of an image."""

import torch
from torch import nn


class WindowScores(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.qk = nn.Linear(dim, 2 * dim)

    @staticmethod
    def add_bias(scores, bias):
        total, area, _ = scores.shape
        windows = bias.size(0)
        images = int(total / windows)  # expect: shape
        return (scores.view(images, windows, area, area) + bias).flatten(0, 1)

    def forward(self, tiles, bias):
        q, k = self.qk(tiles).chunk(2, dim=-1)
        return self.add_bias(q @ k.transpose(1, 2), bias).softmax(-1) @ tiles


class SwinLayer(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.norm = nn.LayerNorm(dim)
        self.attend = WindowScores(dim)

    def forward(self, tiles, bias):
        return tiles + self.attend(self.norm(tiles), bias)


def build():
    return SwinLayer()


def inputs():
    return [
        (torch.randn(4, 4, 6), torch.randn(4, 4, 4)),
        (torch.randn(12, 4, 6), torch.randn(6, 4, 4)),
    ]
