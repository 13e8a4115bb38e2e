"""A researcher's network, encoding and reward."""

import torch
from torch import nn


class Net(nn.Module):
    def __init__(self, encoding, width=8, extra=0):
        super().__init__()
        self.frozen = nn.Parameter(torch.ones(1), requires_grad=False)
        self.register_buffer("mask", torch.tensor([0, -torch.inf]))
        self.layers = nn.Sequential(
            nn.Linear(encoding.size, width),
            nn.Dropout(0.1),
            nn.ReLU(),
            nn.Linear(width, encoding.num_actions + extra),
        )

    def forward(self, observations):
        assert observations.dtype == torch.float32
        return self.layers(observations) * self.frozen + self.mask[0]


def encode(view):
    return [len(view.hand) / 13, len(view.trick) / 3, view.phase == "bid"]


def ragged(view):
    return [0.5] * (1 + (len(view.plays) > 20))


def seven(hand):
    return [7.0] * hand.rules.teams
