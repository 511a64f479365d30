"""A tracker that correlates a search region with a template."""

import torch
import torch.nn.functional as F
from torch import nn


def correlate(search, template):
    batch, channels = template.shape[:2]
    flat = search.reshape(1, batch * channels, *search.shape[2:])
    kernel = template.flatten(0, 1).unsqueeze(1)
    out = F.conv2d(flat, kernel, groups=batch * channels)  # expect: shape
    return out.view(batch, channels, out.size(2), out.size(3))


class Tracker(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.backbone = nn.Sequential(nn.Conv2d(3, dim, 3), nn.ReLU())
        self.score = nn.Conv2d(dim, 1, 1)

    def forward(self, search, template):
        return self.score(correlate(self.backbone(search), self.backbone(template)))


def build():
    return Tracker()


def inputs():
    return [
        (torch.randn(1, 3, 10, 10), torch.randn(1, 3, 5, 5)),
        (torch.randn(3, 3, 12, 10), torch.randn(3, 3, 5, 5)),
    ]
