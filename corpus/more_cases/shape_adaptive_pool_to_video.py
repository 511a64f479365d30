"""An audio-visual model that brings sound to the rate of the frames."""

import torch
import torch.nn.functional as F
from torch import nn


class AlignMixin:
    def align(self, source, reference):
        return F.adaptive_avg_pool1d(source, reference.shape[-1])  # expect: shape


class LipReader(AlignMixin, nn.Module):
    def __init__(self, dim=4):
        super().__init__()
        self.audio = nn.Conv1d(5, dim, 3, padding=1)
        self.video = nn.Conv1d(7, dim, 1)
        self.letters = nn.Conv1d(2 * dim, 9, 1)

    def forward(self, mel, lips):
        seen = self.video(lips)
        heard = self.align(self.audio(mel), seen)
        return self.letters(torch.cat([seen, heard], dim=1))


def build():
    return LipReader()


def inputs():
    return [
        (torch.randn(1, 5, 16), torch.randn(1, 7, 4)),
        (torch.randn(1, 5, 24), torch.randn(1, 7, 6)),
    ]
