"""A domain-adversarial classifier."""

import torch
from torch import nn


class Reverse(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.view_as(x)

    @staticmethod
    def backward(ctx, grad):
        return -grad


class Adversarial(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.features = nn.Sequential(nn.Linear(8, dim), nn.ReLU())
        self.label, self.domain = nn.Linear(dim, 3), nn.Linear(dim, 2)

    def forward(self, x):
        shared = self.features(x)
        flipped = Reverse.apply(shared) if self.training else shared
        return self.label(shared), self.domain(flipped)


def build():
    return Adversarial()


def inputs():
    return [(torch.randn(2, 8),), (torch.randn(5, 8),)]
