"""A second stage that returns early when no proposal is confident."""

import torch
from torch import nn


class Refiner(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.deltas = nn.Linear(dim, 4)

    def forward(self, proposals):
        if proposals.numel() == 0:  # expect: branch
            return proposals.new_zeros(0, 4)
        return self.deltas(proposals - proposals.mean(0))


class TwoStage(nn.Module):
    def __init__(self, dim=6, threshold=0.5):
        super().__init__()
        self.threshold = threshold
        self.refine = Refiner(dim)

    def forward(self, features, scores):
        return self.refine(features[scores > self.threshold])


def build():
    return TwoStage()


def inputs():
    return [
        (torch.randn(3, 6), torch.tensor([0.1, 0.2, 0.3])),
        (torch.randn(3, 6), torch.tensor([0.9, 0.2, 0.8])),
    ]
