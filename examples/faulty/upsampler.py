"""Super-resolution for volumes, such as MRI scans: every side grows by half."""

import torch.nn.functional as F
from torch import Tensor, nn


class VolumeUpsampler(nn.Module):
    def __init__(self, channels: int = 1, width: int = 8) -> None:
        super().__init__()
        self.encode = nn.Sequential(
            nn.Conv3d(channels, width, 3, padding=1),
            nn.BatchNorm3d(width),
            nn.ReLU(),
        )
        self.refine = nn.Conv3d(width, channels, 3, padding=1)

    def forward(self, volume: Tensor) -> Tensor:
        size = [int(side * 1.5) for side in volume.shape[2:]]
        coarse = F.interpolate(volume, size=size, mode="trilinear")
        features = F.interpolate(self.encode(volume), size=size, mode="trilinear")
        return coarse + self.refine(features)
