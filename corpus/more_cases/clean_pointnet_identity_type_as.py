"""A transform net that predicts a change to the identity."""

import torch
from torch import nn


class TransformNet(nn.Module):
    def __init__(self, k):
        super().__init__()
        self.k = k
        self.lift = nn.Conv1d(k, 8, 1)
        self.out = nn.Linear(8, k * k)

    def forward(self, cloud):
        change = self.out(self.lift(cloud).amax(2)).view(-1, self.k, self.k)
        return change + torch.eye(self.k).type_as(change)


class Aligned(nn.Module):
    def __init__(self):
        super().__init__()
        self.transform = TransformNet(3)
        self.features = nn.Conv1d(3, 5, 1)

    def forward(self, cloud):
        return self.features(torch.bmm(self.transform(cloud), cloud))


def build():
    return Aligned()


def inputs():
    return [(torch.randn(2, 3, 7),), (torch.randn(3, 3, 11),)]
