"""A vector quantiser that updates its codes only while it trains."""

import torch
from torch import nn


class Codebook(nn.Module):
    def __init__(self, codes, dim):
        super().__init__()
        self.register_buffer("codes", torch.randn(codes, dim))
        self.steps = 0

    def refresh(self, flat, chosen):
        self.steps += 1
        for code in chosen.unique().tolist():
            self.codes.data[code].lerp_(flat[chosen == code].mean(0), 0.01)

    def forward(self, flat):
        chosen = (flat[:, None] - self.codes).square().sum(-1).argmin(1)
        if self.training:
            self.refresh(flat.detach(), chosen)
        return flat + (self.codes[chosen] - flat).detach()


def build():
    return nn.Sequential(nn.Linear(6, 4), Codebook(8, 4), nn.Linear(4, 6))


def inputs():
    return [(torch.randn(3, 6),), (torch.randn(7, 6),)]
