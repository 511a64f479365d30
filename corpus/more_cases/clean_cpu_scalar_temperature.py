"""Cosine attention with a learned temperature and a scalar ceiling."""

import torch
import torch.nn.functional as F
from torch import nn


class CosineAttention(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.qk = nn.Linear(dim, 2 * dim)
        self.log_scale = nn.Parameter(torch.zeros(1))

    def forward(self, x):
        q, k = (F.normalize(t, dim=-1) for t in self.qk(x).chunk(2, -1))
        ceiling = torch.log(torch.tensor(100.0))
        scale = torch.minimum(self.log_scale, ceiling).exp()
        return (q @ k.transpose(1, 2) * scale).softmax(-1) @ x


class Block(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.attend = CosineAttention(dim)
        self.norm = nn.LayerNorm(dim)

    def forward(self, x):
        return x + self.norm(self.attend(x)) * torch.rsqrt(torch.ones(()) * 2)


def build():
    return Block()


def inputs():
    return [(torch.randn(1, 4, 6),), (torch.randn(2, 7, 6),)]
