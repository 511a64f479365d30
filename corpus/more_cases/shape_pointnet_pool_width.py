"""A point cloud classifier that pools over all of its points."""

import torch
import torch.nn.functional as F
from torch import nn


class PointFeatures(nn.Module):
    def __init__(self, widths):
        super().__init__()
        self.convs = nn.ModuleList(nn.Conv1d(a, b, 1) for a, b in zip(widths, widths[1:]))

    def forward(self, cloud):
        count = cloud.size(2)
        for conv in self.convs:
            cloud = F.relu(conv(cloud))
        return F.max_pool1d(cloud, kernel_size=count).flatten(1)  # expect: shape


class PointNet(nn.Module):
    def __init__(self, classes=3):
        super().__init__()
        self.features = PointFeatures((3, 6, 8))
        self.head = nn.Linear(8, classes)

    def forward(self, points):
        return self.head(self.features(points.transpose(1, 2)))


def build():
    return PointNet()


def inputs():
    return [(torch.randn(2, 10, 3),), (torch.randn(2, 31, 3),)]
