"""A trace keeps TF32 in each convolution, and torch wants a packed batch's lengths on the CPU.

Command: --device cuda --probes 8 --save dist
"""

import torch
from torch import nn


class Cnn(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(16, 32, 3), nn.Conv2d(32, 16, 3)

    def forward(self, x):
        return self.second(self.first(x).relu())


class Reader(nn.Module):
    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(8, 6, batch_first=True)

    def forward(self, x, lengths):
        packed = nn.utils.rnn.pack_padded_sequence(x, lengths, batch_first=True)
        return self.gru(packed, x.new_zeros(1, x.size(0), 6))[1]


def examples():
    return [(torch.randn(2, 5, 8).cuda(), torch.tensor([5, 3]))]
