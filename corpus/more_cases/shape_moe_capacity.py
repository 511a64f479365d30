"""An expert-choice router in which each expert takes its share of tokens."""

from types import SimpleNamespace

import numpy as np
import torch
from torch import nn


class Router(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.cfg = cfg
        self.gate = nn.Linear(cfg.dim, cfg.experts)

    def capacity(self, tokens):
        share = tokens * self.cfg.slack / self.cfg.experts
        return int(np.ceil(share))  # expect: shape

    def forward(self, flat):
        return self.gate(flat).softmax(-1).t().topk(self.capacity(flat.shape[0]), dim=1)


class ExpertChoice(nn.Module):
    def __init__(self, cfg):
        super().__init__()
        self.router = Router(cfg)
        self.experts = nn.Parameter(torch.randn(cfg.experts, cfg.dim, cfg.dim))

    def forward(self, hidden):
        flat = hidden.flatten(0, 1)
        weight, chosen = self.router(flat)
        return weight.unsqueeze(-1) * (flat[chosen] @ self.experts)


def build():
    return ExpertChoice(SimpleNamespace(dim=6, experts=4, slack=1.25))


def inputs():
    return [(torch.randn(1, 8, 6),), (torch.randn(2, 11, 6),)]
