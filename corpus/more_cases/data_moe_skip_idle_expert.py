"""A mixture of experts that sends each token to its best expert."""

import torch
from torch import nn


class Expert(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(dim, 2 * dim), nn.GELU(), nn.Linear(2 * dim, dim))

    def forward(self, tokens):
        return self.net(tokens)


class Switch(nn.Module):
    def __init__(self, dim=4, experts=4):
        super().__init__()
        self.gate = nn.Linear(dim, experts)
        self.experts = nn.ModuleList(Expert(dim) for _ in range(experts))

    def forward(self, tokens):
        logits = self.gate(tokens)
        choice, out = logits.argmax(-1), torch.zeros_like(tokens)
        for index in range(logits.size(-1)):
            mine = choice == index
            if not mine.any():  # expect: data
                continue
            out = out + mine.unsqueeze(-1) * self.experts[index](tokens)
        return out


def build():
    return Switch()


def inputs():
    return [(torch.randn(2, 4),), (5 * torch.randn(40, 4),)]
