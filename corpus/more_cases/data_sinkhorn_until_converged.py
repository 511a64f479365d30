"""A matcher that balances its scores by alternating normalisation."""

import torch
from torch import nn


class Sinkhorn(nn.Module):
    def __init__(self, rounds=20, tolerance=0.01):
        super().__init__()
        self.options = {"rounds": rounds, "tolerance": tolerance}

    def forward(self, scores):
        for _ in range(self.options["rounds"]):
            scores = scores - scores.logsumexp(2, keepdim=True)
            drift = scores.logsumexp(1, keepdim=True)
            scores = scores - drift
            if drift.abs().max() < self.options["tolerance"]:  # expect: data
                break
        return scores.exp()


class Glue(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.project = nn.Linear(dim, dim, bias=False)
        self.balance = Sinkhorn()

    def forward(self, left, right):
        return self.balance(self.project(left) @ self.project(right).transpose(1, 2))


def build():
    return Glue()


def inputs():
    return [
        (0.1 * torch.randn(1, 4, 4), torch.randn(1, 4, 4)),
        (3 * torch.randn(1, 5, 4), torch.randn(1, 5, 4)),
    ]
