"""Attention that reads the width of a head from a permuted tensor."""

import math

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self, dim, heads):
        super().__init__()
        self.heads = heads
        self.qkv = nn.Linear(dim, 3 * dim)

    def forward(self, x):
        b, n, c = x.shape
        q, k, v = self.qkv(x).reshape(b, n, 3, self.heads, c // self.heads).permute(2, 0, 3, 1, 4)
        scores = q @ k.transpose(-2, -1) / math.sqrt(k.size(-1))
        return (scores.softmax(-1) @ v).transpose(1, 2).reshape(b, n, c)


class Transformer(nn.Module):
    def __init__(self, dim=8):
        super().__init__()
        self.blocks = nn.ModuleList(Attention(dim, 2) for _ in range(2))

    def forward(self, tokens):
        for block in self.blocks:
            tokens = tokens + block(tokens)
        return tokens


def build():
    return Transformer()


def inputs():
    return [(torch.randn(1, 5, 8),), (torch.randn(2, 9, 8),)]
