"""A mask head that combines prototypes image by image."""

import torch
from torch import nn


class MaskAssembler(nn.Module):
    @staticmethod
    def one(prototypes, coefficients):
        return torch.einsum("khw,nk->nhw", prototypes, coefficients).sigmoid()

    def forward(self, prototypes, coefficients):
        masks = []
        for protos, coeffs in zip(prototypes, coefficients):  # expect: branch
            masks.append(self.one(protos, coeffs))
        return torch.stack(masks)


class InstanceHead(nn.Module):
    def __init__(self, kinds=4):
        super().__init__()
        self.protonet = nn.Conv2d(3, kinds, 3, padding=1)
        self.mix = nn.Linear(6, kinds)
        self.assemble = MaskAssembler()

    def forward(self, images, objects):
        return self.assemble(self.protonet(images), self.mix(objects).tanh())


def build():
    return InstanceHead()


def inputs():
    return [
        (torch.randn(2, 3, 6, 6), torch.randn(2, 3, 6)),
        (torch.randn(3, 3, 6, 6), torch.randn(3, 3, 6)),
    ]
