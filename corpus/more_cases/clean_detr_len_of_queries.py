"""A set predictor that copies its queries for every image."""

import torch
from torch import nn


class QueryDecoder(nn.Module):
    def __init__(self, dim, queries):
        super().__init__()
        self.queries = nn.Embedding(queries, dim)

    def forward(self, memory):
        asked = self.queries.weight.unsqueeze(0).repeat(memory.size(0), 1, 1)
        found = torch.bmm(torch.bmm(asked, memory).softmax(-1), memory.transpose(1, 2))
        return found.reshape(-1, len(self.queries.weight), int(found.size(2)))


class SetPredictor(nn.Module):
    def __init__(self, dim=6):
        super().__init__()
        self.backbone = nn.Conv2d(3, dim, 4, stride=4)
        self.decoder = QueryDecoder(dim, queries=5)
        self.boxes = nn.Linear(dim, 4)

    def forward(self, images):
        return self.boxes(self.decoder(self.backbone(images).flatten(2))).sigmoid()


def build():
    return SetPredictor()


def inputs():
    return [(torch.randn(2, 3, 8, 8),), (torch.randn(3, 3, 12, 8),)]
