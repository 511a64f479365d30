"""A graph readout that sums the nodes of each molecule."""

import torch
from torch import nn


def scatter_sum(values, index, size=None):
    if size is None:
        size = index.max().item() + 1  # expect: data
    return values.new_zeros(size, values.size(1)).index_add(0, index, values)


class Readout(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.gate = nn.Linear(dim, 1)

    def forward(self, nodes, owner):
        return scatter_sum(nodes * self.gate(nodes).sigmoid(), owner)


class MoleculeNet(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.atoms = nn.Embedding(10, dim)
        self.readout = Readout(dim)

    def forward(self, atoms, owner):
        return self.readout(self.atoms(atoms), owner)


def build():
    return MoleculeNet()


def inputs():
    return [
        (torch.randint(10, (4,)), torch.tensor([0, 0, 1, 1])),
        (torch.randint(10, (4,)), torch.tensor([0, 1, 2, 2])),
    ]
