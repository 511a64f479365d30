"""A residual quantiser that walks through its stacked codebooks."""

import torch
import torch.nn.functional as F
from torch import nn


class ResidualQuantiser(nn.Module):
    def __init__(self, books, codes, dim):
        super().__init__()
        self.books = nn.Parameter(torch.randn(books, codes, dim))

    def forward(self, x):
        total = torch.zeros_like(x)
        for book in self.books:
            nearest = ((x - total).unsqueeze(-2) - book).square().sum(-1).argmin(-1)
            total = total + F.embedding(nearest, book)
        return total / len(self.books)


class Codec(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.encode = nn.Conv1d(1, dim, 4, stride=4)
        self.quantise = ResidualQuantiser(3, 8, dim)

    def forward(self, wave):
        return self.quantise(self.encode(wave).transpose(1, 2))


def build():
    return Codec()


def inputs():
    return [(torch.randn(1, 1, 16),), (torch.randn(2, 1, 28),)]
