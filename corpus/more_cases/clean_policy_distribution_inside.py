"""An actor-critic network for continuous control."""

import torch
from torch import nn


class GaussianHead(nn.Module):
    def __init__(self, dim, actions):
        super().__init__()
        self.mean = nn.Linear(dim, actions)
        self.log_std = nn.Parameter(torch.zeros(actions))

    def forward(self, hidden):
        return self.mean(hidden), self.log_std.exp()


class ActorCritic(nn.Module):
    def __init__(self, dim=8):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(5, dim), nn.Tanh())
        self.actor = GaussianHead(dim, 2)
        self.critic = nn.Linear(dim, 1)

    def forward(self, observation):
        hidden = self.trunk(observation)
        policy = torch.distributions.Normal(*self.actor(hidden), validate_args=False)
        return policy.mean, self.critic(hidden)


def build():
    return ActorCritic()


def inputs():
    return [(torch.randn(2, 5),), (torch.randn(4, 5),)]
