"""Any network can learn from the playout learner's targets: python rollout_targets.py [STEPS]"""

import sys

import torch
from measure import measure
from torch import nn

from spades_agents.function import FunctionAgent
from spades_env import BatchEnv
from spades_training import rollout_values

torch.manual_seed(0)
batch = BatchEnv(512, seed=1, episode="hand", encoding="relative", skip_forced=True, stagger=True)
size, actions = batch.encoding.size, batch.encoding.num_actions
network = nn.Sequential(nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, actions))
optimizer = torch.optim.Adam(network.parameters(), 2e-3)
agent = FunctionAgent(lambda seen: network(torch.from_numpy(seen)).detach().numpy(), "relative")
measure("untrained", agent)

step = batch.reset()
for _ in range(int(sys.argv[1]) if len(sys.argv) > 1 else 5000):
    values = torch.from_numpy(rollout_values(batch)) / 100  # (N, A), NaN where an action is illegal
    legal, predicted = values.isfinite(), network(torch.from_numpy(step.observation))
    # Only differences between a position's actions matter, and they are far less noisy than the values.
    errors = (predicted - values.nan_to_num()) * legal
    errors = errors - errors.sum(1, keepdim=True) / legal.sum(1, keepdim=True)
    optimizer.zero_grad()
    errors[legal].square().mean().backward()
    optimizer.step()
    step = batch.step(predicted.masked_fill(~legal, -torch.inf).argmax(1).numpy())
measure("trained", agent)
