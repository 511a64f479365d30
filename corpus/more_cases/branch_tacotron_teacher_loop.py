"""A spectrogram decoder that reads one teacher frame at each step."""

import torch
from torch import nn


class Step(nn.Module):
    def __init__(self, mels, dim):
        super().__init__()
        self.cell = nn.GRUCell(mels, dim)
        self.project = nn.Linear(dim, mels)

    def forward(self, frame, state):
        state = self.cell(frame, state)
        return self.project(state), state


class Decoder(nn.Module):
    def __init__(self, mels=4, dim=6):
        super().__init__()
        self.step = Step(mels, dim)

    def forward(self, memory, teacher):
        frames, state, outputs = teacher.transpose(0, 1), memory.mean(1), []
        while len(outputs) < frames.size(0):  # expect: branch
            mel, state = self.step(frames[len(outputs)], state)
            outputs.append(mel)
        return torch.stack(outputs, dim=1)


def build():
    return Decoder()


def inputs():
    return [
        (torch.randn(2, 5, 6), torch.randn(2, 3, 4)),
        (torch.randn(2, 5, 6), torch.randn(2, 7, 4)),
    ]
