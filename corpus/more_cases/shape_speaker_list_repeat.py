"""A synthesiser that joins the speaker vector to every phoneme."""

import torch
from torch import nn


class Conditioner(nn.Module):
    def __init__(self, speakers, dim):
        super().__init__()
        self.voices = nn.Embedding(speakers, dim)

    def forward(self, text, speaker):
        voice = self.voices(speaker)
        tiled = torch.stack([voice] * text.size(1), dim=1)  # expect: shape
        return torch.cat([text, tiled], dim=-1)


class TextEncoder(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.embed = nn.Embedding(30, dim)
        self.condition = Conditioner(3, dim)
        self.out = nn.Linear(2 * dim, dim)

    def forward(self, phonemes, speaker):
        return self.out(self.condition(self.embed(phonemes), speaker))


def build():
    return TextEncoder()


def inputs():
    return [
        (torch.randint(30, (1, 5)), torch.tensor([1])),
        (torch.randint(30, (1, 9)), torch.tensor([2])),
    ]
