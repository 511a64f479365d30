"""Causal attention that derives its mask and slopes from the scores."""

import numpy as np
import torch
from torch import nn


class Alibi(nn.Module):
    def __init__(self, heads):
        super().__init__()
        self.register_buffer("slopes", torch.tensor([2.0 ** -(h + 1) for h in range(heads)]))

    def forward(self, scores):
        ones = torch.ones_like(scores[0, 0])
        distance = ones.cumsum(0) - ones.cumsum(1)
        scores = scores - self.slopes.view(-1, 1, 1) * distance
        return scores.masked_fill(distance < 0, float("-inf"))


class Attention(nn.Module):
    def __init__(self, dim=8, heads=2):
        super().__init__()
        self.heads, self.head_dim = heads, dim // heads
        self.qk = nn.Linear(dim, dim)
        self.bias = Alibi(heads)

    def forward(self, x):
        q = self.qk(x).view(*x.shape[:2], self.heads, self.head_dim).transpose(1, 2)
        return self.bias(q @ q.transpose(2, 3) / np.sqrt(q.shape[3])).softmax(-1) @ q


def build():
    return Attention()


def inputs():
    return [(torch.randn(1, 4, 8),), (torch.randn(2, 7, 8),)]
