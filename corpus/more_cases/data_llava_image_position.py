"""A captioner that splices image features in at a marker token."""

import torch
from torch import nn

IMAGE_TOKEN = 1


class Splicer(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.project = nn.Linear(5, dim)

    def forward(self, ids, text, vision):
        (where,) = torch.where(ids == IMAGE_TOKEN)[0].tolist()  # expect: data
        return torch.cat([text[:where], self.project(vision), text[where + 1 :]])


class Captioner(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.embed = nn.Embedding(12, dim)
        self.splice = Splicer(dim)
        self.head = nn.Linear(dim, 12)

    def forward(self, ids, vision):
        return self.head(self.splice(ids, self.embed(ids), vision))


def build():
    return Captioner()


def inputs():
    return [
        (torch.tensor([4, 1, 7, 3]), torch.randn(2, 5)),
        (torch.tensor([4, 6, 7, 1, 3]), torch.randn(2, 5)),
    ]
