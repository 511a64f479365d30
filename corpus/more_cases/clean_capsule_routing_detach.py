"""A capsule layer whose routing takes no part in the gradient."""

import torch
from torch import nn


def squash(v):
    power = v.square().sum(-1, keepdim=True)
    return v * power.sqrt() / (1 + power)


class Capsules(nn.Module):
    def __init__(self, inner=4, outer=3, dim=5, rounds=2):
        super().__init__()
        self.rounds = rounds
        self.weight = nn.Parameter(torch.empty(outer, inner, dim, dim))
        self.weight.data.normal_(0, 0.5)

    def forward(self, poses):
        votes = torch.einsum("oide,bie->boid", self.weight, poses)
        still = votes.detach()
        logits = torch.zeros_like(votes[..., :1])
        for _ in range(self.rounds):
            guess = squash((logits.softmax(1) * still).sum(2, keepdim=True))
            logits = logits + (still * guess).sum(-1, keepdim=True)
        return squash((logits.softmax(1) * votes).sum(2))


def build():
    return Capsules()


def inputs():
    return [(torch.randn(2, 4, 5),), (torch.randn(2, 4, 5),)]
