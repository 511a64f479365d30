"""Attention whose sharpness grows with the length of the context."""

import math
from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Settings:
    dim: int = 8
    trained_length: int = 4


class LogAttention(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.cfg = cfg
        self.qkv = nn.Linear(cfg.dim, 3 * cfg.dim)

    def sharpness(self, keys):
        base = 1 / math.sqrt(self.cfg.dim)
        return base * math.log(keys.size(1), self.cfg.trained_length)  # expect: shape

    def forward(self, hidden):
        q, k, v = self.qkv(hidden).split(self.cfg.dim, dim=2)
        return (q @ k.transpose(1, 2) * self.sharpness(k)).softmax(-1) @ v


def build():
    return LogAttention(Settings())


def inputs():
    return [(torch.randn(1, 5, 8),), (torch.randn(1, 17, 8),)]
