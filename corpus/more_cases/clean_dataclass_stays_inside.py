"""A variational encoder that passes a record between its parts."""

from dataclasses import dataclass

import torch
from torch import nn


@dataclass
class Posterior:
    mean: torch.Tensor
    log_var: torch.Tensor

    def divergence(self):
        return 0.5 * (self.mean.square() + self.log_var.exp() - 1 - self.log_var).sum(1)


class Encoder(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.moments = nn.Linear(8, 2 * dim)

    def forward(self, x):
        return Posterior(*self.moments(x).chunk(2, dim=1)), None


class Autoencoder(nn.Module):
    def __init__(self, dim=3):
        super().__init__()
        self.encoder = Encoder(dim)
        self.decoder = nn.Linear(dim, 8)

    def forward(self, x):
        posterior, _ = self.encoder(x)
        return self.decoder(posterior.mean), posterior.divergence()


def build():
    return Autoencoder()


def inputs():
    return [(torch.randn(2, 8),), (torch.randn(5, 8),)]
