"""An audio encoder that expects a fixed number of frames."""

import torch
import torch.nn.functional as F
from torch import nn

FRAMES = 12


def fit(mel, length=FRAMES):
    mel = F.pad(mel, (0, length))
    return mel[..., :length]


class AudioEncoder(nn.Module):
    def __init__(self, mels=5, dim=6):
        super().__init__()
        self.convs = nn.Sequential(nn.Conv1d(mels, dim, 3, padding=1), nn.GELU())
        self.register_buffer("places", torch.randn(FRAMES, dim))

    def forward(self, mel):
        hidden = self.convs(fit(mel)).permute(0, 2, 1)
        assert hidden.shape[1:] == self.places.shape, "wrong audio shape"
        return hidden + self.places


def build():
    return AudioEncoder()


def inputs():
    return [(torch.randn(1, 5, 15),), (torch.randn(1, 5, 7),)]
