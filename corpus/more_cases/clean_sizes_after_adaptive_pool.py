"""A part-based person encoder with one head for each stripe."""

import torch
from torch import nn


class Stripes(nn.Module):
    def __init__(self, dim, parts):
        super().__init__()
        self.pool = nn.AdaptiveAvgPool2d((parts, 1))
        self.heads = nn.ModuleList(nn.Linear(dim, 3) for _ in range(parts))

    def forward(self, fmap):
        pooled = self.pool(fmap).squeeze(3)
        return [self.heads[i](pooled[:, :, i]) for i in range(pooled.size(2))]


class PersonNet(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.backbone = nn.Conv2d(3, dim, 3)
        self.stripes = Stripes(dim, parts=3)

    def forward(self, crop):
        parts = self.stripes(self.backbone(crop))
        return sum(parts) / float(len(parts))


def build():
    return PersonNet()


def inputs():
    return [(torch.randn(1, 3, 11, 6),), (torch.randn(2, 3, 17, 8),)]
