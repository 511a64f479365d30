"""An encoder layer that turns a padding mask into an additive bias."""

import torch
from torch import nn


class MaskMixin:
    def additive(self, mask, dtype):
        if mask is None or torch.all(mask == 1):  # expect: data
            return None
        return (1.0 - mask[:, None].to(dtype)) * torch.finfo(dtype).min


class Encoder(nn.Module, MaskMixin):
    def __init__(self, dim=6):
        super().__init__()
        self.words = nn.Embedding(20, dim)
        self.key = nn.Linear(dim, dim)

    def forward(self, ids, mask=None):
        hidden = self.words(ids)
        scores = hidden @ self.key(hidden).transpose(1, 2)
        bias = self.additive(mask, hidden.dtype)
        if bias is not None:
            scores = scores + bias
        return scores.softmax(-1) @ hidden


def build():
    return Encoder()


def inputs():
    return [
        (torch.randint(20, (1, 3)), torch.tensor([[1, 1, 1]])),
        (torch.randint(20, (1, 4)), torch.tensor([[1, 1, 0, 0]])),
    ]
