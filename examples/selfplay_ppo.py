"""Self-play PPO in plain PyTorch, with one network. Usage: python examples/selfplay_ppo.py [STEPS]"""

import sys

import numpy as np
import torch
from measure import measure
from torch import nn
from torch.distributions import Categorical

from spades_agents.function import FunctionAgent
from spades_env import BatchEnv, credit_rewards

TABLES, HORIZON, MINIBATCH, CLIP, ENTROPY = 256, 64, 512, 0.2, 0.01
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 3_000_000

torch.manual_seed(0)
env = BatchEnv(TABLES, seed=0, episode="hand", encoding="relative", skip_forced=True)
size, actions = env.encoding.size, env.encoding.num_actions
# The outputs are a logit for each action, and then the value for the seat to act.
net = nn.Sequential(
    nn.Linear(size, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, actions + 1)
)
optimizer = torch.optim.Adam(net.parameters(), fused=True)


def policy_and_value(observation: torch.Tensor, mask: torch.Tensor) -> tuple[Categorical, torch.Tensor]:
    """Return the distribution over legal actions, and the value for the seat to act."""
    output = net(observation)
    return Categorical(logits=output[:, :-1].masked_fill(mask == 0, -1e9), validate_args=False), output[:, -1]


agent = FunctionAgent(lambda seen: net(torch.from_numpy(seen))[:, :-1].detach(), "relative")
measure("untrained", agent)

now = env.reset()
for so_far in range(0, steps, TABLES * HORIZON):
    optimizer.param_groups[0]["lr"] = 2e-3 * (1 - so_far / steps)
    decisions, outcomes = [], []
    for _ in range(HORIZON):
        observation, mask = torch.from_numpy(now.observation), torch.from_numpy(now.action_mask)
        with torch.no_grad():
            policy, value = policy_and_value(observation, mask)
            action = policy.sample()
        after = env.step(action.numpy())
        decisions.append((observation, mask, action, policy.log_prob(action), value))
        outcomes.append((now.seat, after.rewards, after.terminated | after.truncated))
        now = after

    # A hand's points arrive on one seat's move, but belong to every seat's last action.
    credit = credit_rewards(*zip(*outcomes, strict=True))
    observation, mask, action, old_log_prob, old_value = map(torch.cat, zip(*decisions, strict=True))
    advantage = torch.from_numpy(
        credit.advantages(old_value.view(HORIZON, TABLES).numpy(), lam=0.9)
    ).flatten()
    target = old_value + advantage
    complete = torch.from_numpy(np.flatnonzero(credit.complete))
    advantage = (advantage - advantage[complete].mean()) / (advantage[complete].std() + 1e-8)

    for rows in complete[torch.randperm(len(complete))].split(MINIBATCH):
        policy, value = policy_and_value(observation[rows], mask[rows])
        ratio = (policy.log_prob(action[rows]) - old_log_prob[rows]).exp()
        surrogate = torch.minimum(ratio * advantage[rows], ratio.clamp(1 - CLIP, 1 + CLIP) * advantage[rows])
        loss = (0.5 * (value - target[rows]) ** 2 - surrogate - ENTROPY * policy.entropy()).mean()
        optimizer.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 0.5)
        optimizer.step()

measure("trained", agent)
