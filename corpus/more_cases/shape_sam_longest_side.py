"""A prompt encoder that maps clicks to a fixed canvas."""

import numpy as np
import torch
from torch import nn


class Rescale:
    def __init__(self, target):
        self.target = target

    def apply(self, clicks, size):
        old_h, old_w = np.array(size, dtype=np.float64)  # expect: shape
        return torch.stack([clicks[..., 0] / old_w, clicks[..., 1] / old_h], -1) * self.target


class PromptEncoder(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.rescale = Rescale(2)
        self.register_buffer("gaussian", torch.randn(2, dim))

    def forward(self, image, clicks):
        phase = self.rescale.apply(clicks, image.shape[2:]) @ self.gaussian
        return torch.cat([phase.sin(), phase.cos()], dim=-1)


def build():
    return PromptEncoder()


def inputs():
    return [
        (torch.randn(1, 3, 8, 8), torch.randn(1, 2, 2)),
        (torch.randn(1, 3, 12, 20), torch.randn(1, 3, 2)),
    ]
