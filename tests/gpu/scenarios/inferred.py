"""Inputs are found for models that name the GPU, mix devices, or want an input on the CPU.

Command: --device cuda --probes 4
"""

import torch
from torch import nn

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(8, 6, batch_first=True)

    def forward(self, x):
        state = torch.zeros(1, x.size(0), 6).to(DEVICE)  # TSL401
        return self.lstm(x, (state, state))[0]


class Stem(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.Conv2d(5, 4, 3)

    def forward(self, x):
        return self.conv(x.to(DEVICE))  # TSL401


class ShiftedFirst(nn.Module):
    """The clash comes before the layer that shows the width of the input."""

    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(7, 3)

    def forward(self, x):
        shift = torch.ones(1)  # TSL402
        return self.fc(torch.cat([x, x + shift], -1)[..., 1:])


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(8, 6, batch_first=True)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True)
        return self.gru(packed, x.new_zeros(1, x.size(0), 6))[1]
