"""What staggering costs and gains: python benchmarks/staggering.py [spread] [speed] [learning]

`learning` imitates `heuristic` with one gradient step for each step of 256 tables. It needs torch.
"""

import statistics
import sys
import time

import numpy as np

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.function import FunctionAgent
from spades_env import BatchEnv

SEED = 61_207
STEPS = 56 * 150


def spread():
    """How many tables bid at once, and whether a policy's first episodes are the same."""
    cases = {
        "games": {},
        "hands": {"episode": "hand"},
        "relative": {"encoding": "relative"},
        "skip_forced": {"skip_forced": True},
        "one seat among heuristics": {"agents": {(1, 2, 3): "heuristic"}},
    }
    for name, settings in cases.items():
        policy, figures = load("greedy"), []
        for stagger in (False, True):
            batch = BatchEnv(1024, seed=SEED, stagger=stagger, dtype="int8", **settings)
            step, bidding = batch.reset(), []
            first, returns = np.ones(batch.num_envs, bool), np.zeros(batch.num_envs)
            while len(bidding) < 2000 or first.any():
                step = batch.step(batch.actions_of(policy), out=step)
                bidding.append(step.observation[:, batch.encoding.layout["phase"].start].mean())
                returns += first * step.rewards[:, 0]
                first &= ~(step.terminated | step.truncated)
            figures.append(f"at most {max(bidding[400:]):.1%} bid, first return {returns.mean():+.5f}")
        print(f"{name}. In step: {figures[0]}. Staggered: {figures[1]}.")


def seconds(batch, out):
    start = time.process_time()
    for _ in range(56):
        batch.step(batch.random_actions(), out=out)
    return time.process_time() - start


def speed():
    cases = {
        "flat, float32": {},
        "flat, int8": {"dtype": "int8"},
        "relative": {"encoding": "relative"},
        "one seat among heuristics": {"agents": {(1, 2, 3): load("heuristic")}},
    }
    for name, settings in cases.items():
        batches = [BatchEnv(1024, seed=SEED, stagger=stagger, **settings) for stagger in (False, True)]
        plain, staggered = ((batch, batch.reset()) for batch in batches)
        for _ in range(8):  # until the tables have drifted apart
            seconds(*plain), seconds(*staggered)
        ratio = statistics.median(seconds(*plain) / seconds(*staggered) for _ in range(41))
        print(f"{name}: staggered tables run at {ratio:.0%} of the speed")


def imitate(stagger):
    import torch
    from torch import nn

    torch.set_num_threads(1)
    torch.manual_seed(SEED)
    batch, teacher = (
        BatchEnv(256, seed=SEED, episode="hand", encoding="relative", stagger=stagger),
        load("heuristic"),
    )
    size, actions = batch.encoding.size, batch.encoding.num_actions
    network = nn.Sequential(
        nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, actions)
    )
    optimizer, step = torch.optim.Adam(network.parameters(), 1e-3), batch.reset()
    for _ in range(STEPS):
        taught = batch.actions_of(teacher)
        logits = network(torch.from_numpy(step.observation)).masked_fill(
            torch.from_numpy(step.action_mask == 0), -1e8
        )
        optimizer.zero_grad()
        nn.functional.cross_entropy(logits, torch.from_numpy(taught)).backward()
        optimizer.step()
        step = batch.step(taught)
    return FunctionAgent(lambda seen: network(torch.from_numpy(seen)).detach().numpy(), "relative")


def learning():
    for stagger in (False, True):
        result = evaluate(imitate(stagger), "greedy", 2000, SEED + 1)
        low, high = result.win_rate_ci
        print(
            f"stagger={stagger}: wins {result.win_rate:.1%} ({low:.1%} to {high:.1%}) of 2,000 against greedy"
        )


if __name__ == "__main__":
    for section in sys.argv[1:] or ("spread", "speed", "learning"):
        {"spread": spread, "speed": speed, "learning": learning}[section]()
