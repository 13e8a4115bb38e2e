"""A sequence model over the `history` encoding. From this folder: spades train sequence_model.toml"""

import torch
from torch import nn

RECENT = 4


class Attention(nn.Module):
    """Reads the hand's actions in order: the latest few directly, and all of them through attention."""

    def __init__(self, encoding, width=256, size=32, heads=4):
        super().__init__()
        self.fields = {name: encoding.layout[name] for name in ("seats", "actions")}
        self.start = self.fields["seats"].start  # before the tokens come the cards held, and the scores
        length = self.fields["seats"].stop - self.start
        self.action = nn.Embedding(encoding.num_actions + 2, size)
        self.seat = nn.Embedding(encoding.rules.players + 1, size)
        self.age = nn.Embedding(length + 1, size)
        self.present = nn.Linear(self.start + RECENT * size, width)
        self.query = nn.Linear(width, heads * size)
        self.body = nn.Sequential(nn.Linear(width + heads * size, width), nn.ReLU())
        self.out = nn.Linear(width, encoding.num_actions)

    def forward(self, observations):
        """Return (N, A) logits for (N, D) `history` observations."""
        seats, actions = (observations[:, place].long() for place in self.fields.values())
        taken = (seats > 0).sum(1, keepdim=True)
        ages = (taken - torch.arange(seats.shape[1], device=seats.device)).clamp(min=0)  # 0 for padding
        tokens = self.action(actions) + self.seat(seats) + self.age(ages)  # (N, length, size)
        latest = (taken - torch.arange(1, RECENT + 1, device=seats.device)) % seats.shape[1]
        recent = tokens.gather(1, latest[..., None].expand(-1, -1, tokens.shape[2]))
        now = self.present(torch.cat([observations[:, : self.start], recent.flatten(1) / 4], 1)).relu()
        queries = self.query(now).view(len(now), -1, tokens.shape[2])
        read = (queries @ tokens.mT / tokens.shape[2] ** 0.5).softmax(2) @ tokens
        return self.out(self.body(torch.cat([now, read.flatten(1)], 1)))
