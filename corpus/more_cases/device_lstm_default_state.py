"""A text recogniser that reads columns with a recurrent layer."""

import torch
from torch import nn


class Reader(nn.Module):
    def __init__(self, dim, hidden):
        super().__init__()
        self.rnn = nn.LSTM(dim, hidden, batch_first=True)
        self.letters = nn.Linear(hidden, 9)

    def forward(self, columns):
        read, _ = self.rnn(columns)  # expect: device
        return self.letters(read)


class CRNN(nn.Module):
    def __init__(self):
        super().__init__()
        self.cnn = nn.Sequential(nn.Conv2d(1, 4, 3, padding=1), nn.ReLU())
        self.reader = Reader(4, 5)

    def forward(self, line):
        return self.reader(self.cnn(line).mean(2).transpose(1, 2))


def build():
    return CRNN()


def inputs():
    return [(torch.randn(2, 1, 4, 8),), (torch.randn(3, 1, 4, 12),)]
