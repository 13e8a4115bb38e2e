"""Whether a clone's default evaluation is honest: python benchmarks/cloning.py [SEED ...]

A network learns a default dataset of `pretrained` by heart, with each of three seeds. It then plays its
teacher on the default deals, on those of other seeds, and on the dataset's own, which shows what a leak would
give. It needs the data and train extras.
"""

import os
import sys
import tempfile

import numpy as np
import torch
from torch import nn

from spades_agents.arena import evaluate
from spades_agents.arena.formatting import percent, percents
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.datasets import write_dataset
from spades_agents.function import FunctionAgent

EPOCHS, MINIBATCH = 40, 256
DEALS = {
    "default": {},
    "seed 1": {"seed": 1},
    "10,000 hands of another seed": {"seed": 20_001, "games": 10_000},
    "the dataset's own": {"seed": EnvironmentSeed(0)},
}


def choices():
    """The observations, masks and actions of the dataset's decisions that weren't forced."""
    with tempfile.TemporaryDirectory() as os.environ["MINARI_DATASETS_PATH"]:
        dataset = write_dataset("spades/p-v0", "pretrained", 500, episode="hand")
        episodes = [
            (each.observations[:-1], each.infos["action_mask"][:-1], each.actions) for each in dataset
        ]
    seen, masks, actions = (torch.from_numpy(np.concatenate(part)) for part in zip(*episodes, strict=True))
    free = masks.sum(dim=1) > 1
    return seen[free], masks[free], actions[free]


def clone(seed, seen, masks, actions):
    torch.manual_seed(seed)
    net = nn.Sequential(nn.Linear(seen.shape[1], 256), nn.ReLU(), nn.Linear(256, masks.shape[1]))
    optimizer = torch.optim.Adam(net.parameters(), 5e-3)
    for _ in range(EPOCHS):
        for rows in torch.randperm(len(seen)).split(MINIBATCH):
            optimizer.zero_grad()
            logits = net(seen[rows]).masked_fill(masks[rows] == 0, -1e9)
            nn.functional.cross_entropy(logits, actions[rows]).backward()
            optimizer.step()
    return FunctionAgent(lambda seen: net(torch.from_numpy(seen)).detach().numpy())


if __name__ == "__main__":
    torch.set_num_threads(1)
    lessons = choices()
    print("Hands won against the teacher, by training seed", *DEALS, sep=" | ")
    for seed in list(map(int, sys.argv[1:])) or (1, 2, 3):
        agent = clone(seed, *lessons)
        scores = (evaluate(agent, "pretrained", episode="hand", **options) for options in DEALS.values())
        print(
            seed,
            *(f"{percent(s.win_rate)} ({percents(s.win_rate_ci)})" for s in scores),
            sep=" | ",
            flush=True,
        )
