"""A retrieval model that hands its scores back on the host."""

import math

import torch
import torch.nn.functional as F
from torch import nn


class Tower(nn.Module):
    def __init__(self, width, dim):
        super().__init__()
        self.project = nn.Linear(width, dim)

    def forward(self, x):
        return F.normalize(self.project(x), dim=-1)


class Retriever(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.images, self.texts = Tower(7, dim), Tower(5, dim)
        self.log_scale = nn.Parameter(torch.tensor(math.log(10.0)))

    @staticmethod
    def finish(logits):
        return logits.softmax(-1).detach().cpu()  # expect: device

    def forward(self, image, text):
        return self.finish(self.log_scale.exp() * self.images(image) @ self.texts(text).t())


def build():
    return Retriever()


def inputs():
    return [(torch.randn(2, 7), torch.randn(3, 5)), (torch.randn(4, 7), torch.randn(2, 5))]
