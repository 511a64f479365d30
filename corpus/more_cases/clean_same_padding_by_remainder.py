"""An EfficientNet stem with padding in the TensorFlow manner."""

import torch
import torch.nn.functional as F
from torch import nn


def missing(size, kernel, stride):
    steps = (size + stride - 1) // stride
    return (steps - 1) * stride + kernel - size


class SameConv(nn.Conv2d):
    def forward(self, x):
        tall = missing(x.size(-2), self.kernel_size[0], self.stride[0])
        wide = missing(x.size(-1), self.kernel_size[1], self.stride[1])
        x = F.pad(x, [wide // 2, wide - wide // 2, tall // 2, tall - tall // 2])
        return F.conv2d(x, self.weight, self.bias, self.stride)


class Stem(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.layers = nn.Sequential(SameConv(3, width, 3, 2), nn.BatchNorm2d(width), nn.SiLU())

    def forward(self, image):
        return self.layers(image)


def build():
    return Stem()


def inputs():
    return [(torch.randn(1, 3, 8, 8),), (torch.randn(1, 3, 13, 18),)]
