"""A detection head that works out its class count from its own output."""

import torch
from torch import nn


class Head(nn.Module):
    def __init__(self, dim, anchors, classes):
        super().__init__()
        self.register_buffer("anchors", torch.tensor(anchors))
        self.conv = nn.Conv2d(dim, len(anchors) * (5 + classes), 1)

    def forward(self, fmap):
        raw = self.conv(fmap)
        count = len(self.anchors)
        fields = int(raw.shape[1] / count)
        raw = raw.view(raw.size(0), count, fields, -1).transpose(2, 3).sigmoid()
        score = raw[..., 4:5] * raw[..., 5:] if fields > 6 else raw[..., 4:5]
        return torch.cat([raw[..., 2:4] * self.anchors[:, None], score], dim=-1).flatten(1, 2)


def build():
    return nn.Sequential(nn.Conv2d(3, 4, 2, 2), Head(4, [(2.0, 3.0), (5.0, 4.0)], 3))


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(2, 3, 12, 10),)]
