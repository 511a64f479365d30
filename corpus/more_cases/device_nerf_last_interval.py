"""Volume rendering that closes each ray with a very long interval."""

import torch
from torch import nn


class Composite(nn.Module):
    @staticmethod
    def intervals(depths):
        gaps = depths[:, 1:] - depths[:, :-1]
        far = torch.Tensor([1e10]).expand(gaps[:, :1].shape)  # expect: device
        return torch.cat([gaps, far], dim=-1)

    def forward(self, raw, depths):
        alpha = 1 - torch.exp(-raw[..., 3].relu() * self.intervals(depths).abs())
        return (alpha[..., None] * raw[..., :3].sigmoid()).sum(1)


class Volume(nn.Module):
    def __init__(self):
        super().__init__()
        self.field = nn.Linear(3, 4)
        self.composite = Composite()

    def forward(self, rays, depths):
        return self.composite(self.field(rays[:, None] * depths[..., None]), depths)


def build():
    return Volume()


def inputs():
    return [(torch.randn(4, 3), torch.randn(4, 5)), (torch.randn(6, 3), torch.randn(6, 7))]
