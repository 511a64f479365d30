"""A click model with one embedding table for each column."""

import torch
from torch import nn


class Fields(nn.Module):
    def __init__(self, sizes, dim):
        super().__init__()
        self.tables = nn.ModuleList(nn.Embedding(n, dim) for n in sizes)

    def forward(self, columns):
        assert columns.size(1) == len(self.tables)
        return torch.stack(
            [table(column) for table, column in zip(self.tables, columns.unbind(1))], 1
        )


class ClickModel(nn.Module):
    def __init__(self, sizes=(5, 7, 6), dim=4):
        super().__init__()
        self.fields = Fields(sizes, dim)

    def forward(self, columns):
        vectors = self.fields(columns)
        count = vectors.size(1)
        pairs = [vectors[:, i] * vectors[:, j] for i in range(count) for j in range(i)]
        return torch.stack(pairs).sum((0, 2)).sigmoid()


def build():
    return ClickModel()


def inputs():
    return [(torch.randint(5, (2, 3)),), (torch.randint(5, (6, 3)),)]
