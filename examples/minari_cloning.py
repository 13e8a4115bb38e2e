"""Behaviour cloning from a Minari dataset.

spades dataset spades/heuristic-v0 heuristic --episodes 1000 --episode hand --encoding relative
python examples/minari_cloning.py spades/heuristic-v0
"""

import sys

import minari
import numpy as np
import torch
from measure import measure
from torch import nn

from spades_agents.function import FunctionAgent
from spades_env.encodings import as_encoding

EPOCHS, MINIBATCH = 12, 256
dataset = minari.load_dataset(sys.argv[1] if len(sys.argv) > 1 else "spades/heuristic-v0")
encoding = dataset.storage.metadata["spades"]["encoding"]

# An episode has one more observation and mask than it has actions.
episodes = [(each.observations[:-1], each.infos["action_mask"][:-1], each.actions) for each in dataset]
observation, mask, action = (torch.from_numpy(np.concatenate(part)) for part in zip(*episodes, strict=True))
if observation.dtype == torch.int8:  # stored unscaled
    observation = observation * torch.from_numpy(as_encoding(encoding).scale)
choices = torch.nonzero(mask.sum(dim=1) > 1).flatten()  # a forced move teaches nothing

torch.manual_seed(0)
size, actions = observation.shape[1], mask.shape[1]
net = nn.Sequential(nn.Linear(size, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, actions))
optimizer = torch.optim.AdamW(net.parameters(), 2e-3)
schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, EPOCHS)

agent = FunctionAgent(lambda seen: net(torch.from_numpy(seen)).detach(), encoding)
measure("untrained", agent)

for _ in range(EPOCHS):
    for rows in choices[torch.randperm(len(choices))].split(MINIBATCH):
        logits = net(observation[rows]).masked_fill(mask[rows] == 0, -1e9)
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, action[rows]).backward()
        optimizer.step()
    schedule.step()

measure("trained", agent)
