"""A length regulator that stretches three phoneme states."""

import torch
from torch import nn


class Regulator(nn.Module):
    def forward(self, states, durations):
        rows = []
        for i in range(3):
            frames = durations[i].item()  # expect: data
            rows.append(states[:, i : i + 1].expand(-1, frames, -1))
        return torch.cat(rows, dim=1)


class Triphone(nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.embed = nn.Embedding(20, dim)
        self.regulate = Regulator()
        self.mel = nn.Linear(dim, 5)

    def forward(self, phonemes, durations):
        return self.mel(self.regulate(self.embed(phonemes), durations))


def build():
    return Triphone()


def inputs():
    return [
        (torch.randint(20, (1, 3)), torch.tensor([1, 2, 2])),
        (torch.randint(20, (1, 3)), torch.tensor([3, 1, 4])),
    ]
