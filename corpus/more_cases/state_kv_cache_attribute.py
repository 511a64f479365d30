"""A decoder layer that keeps its past keys between calls."""

import torch
from torch import nn


class Memory(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.key = nn.Linear(dim, dim)
        self.past = None

    def remember(self, keys):
        self.past = keys if self.past is None else torch.cat([self.past, keys], 1)  # expect: state
        return self.past

    def forward(self, x):
        keys = self.remember(self.key(x))
        return (x @ keys.transpose(1, 2)).softmax(-1) @ keys


class Stepper(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.layers = nn.Sequential(nn.Embedding(20, dim), Memory(dim), nn.Linear(dim, 20))

    def forward(self, ids):
        return self.layers(ids)


def build():
    return Stepper()


def inputs():
    return [(torch.randint(20, (1, 3)),), (torch.randint(20, (1, 1)),)]
