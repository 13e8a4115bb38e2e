"""Load `champion` into torch, fine-tune it, and save it as an agent that needs no torch.

python examples/fine_tune_champion.py OUT.safetensors [UPDATES] makes it play more like `heuristic`. Put your
own loss in place of that one.
"""

import dataclasses
import sys

import torch

from spades_agents import load
from spades_agents.champion import network
from spades_agents.loading.weights import save_weights
from spades_env import BatchEnv


def fine_tune(out, updates=100):
    champion, teacher = load("champion"), load("heuristic")
    weights = torch.nn.ParameterDict({name: torch.tensor(each) for name, each in champion.weights().items()})
    optimizer = torch.optim.Adam(weights.parameters(), 1e-4)
    batch = BatchEnv(256, seed=0, encoding="slots", skip_forced=True)
    now, losses = batch.reset(), []
    for _ in range(updates):
        actions = batch.actions_of(teacher)
        logits = network.policy(torch, weights, torch.from_numpy(now.observation)).logits
        logits = logits.masked_fill(torch.from_numpy(now.action_mask == 0), -1e9)
        loss = torch.nn.functional.cross_entropy(logits, torch.from_numpy(actions))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        now, losses = batch.step(actions), [*losses, loss.item()]
    header = dataclasses.replace(champion.header, trained_with=(*champion.header.trained_with, "heuristic"))
    save_weights(out, {name: each.detach().numpy() for name, each in weights.items()}, header)
    return losses


if __name__ == "__main__":
    losses = fine_tune(sys.argv[1], *map(int, sys.argv[2:]))
    print(f"The loss went from {losses[0]:.2f} to {losses[-1]:.2f}. Try: spades eval {sys.argv[1]} heuristic")
