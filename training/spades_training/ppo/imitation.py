"""The warm start: PPO from nothing settles into underbidding, and never finds nil."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from spades_env.seats.agent import Agent
from spades_training.ppo.env import TrainingEnv
from spades_training.ppo.policy import Policy

_EPSILON = 0.03
"""How often a random action is played in the teacher's place, so that it also shows how to recover."""
_BATCH_SIZE = 1024


def imitate(
    policy: Policy, teacher: Agent, env: TrainingEnv, observations: NDArray[Any], steps: int
) -> tuple[NDArray[Any], float]:
    """Watch `steps` decisions at each table, and learn from them. Gives the observations and the loss."""
    examples, losses = [], []
    for _ in range(steps):
        targets = env.batch.actions_of(teacher)
        examples.append((observations, env.action_masks(), targets))
        explores = torch.rand(env.num_envs).numpy() < _EPSILON
        observations = env.play(np.where(explores, env.batch.random_actions(), targets))[0]
    columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*examples, strict=True)]
    policy.set_training_mode(True)
    for rows in torch.randperm(steps * env.num_envs).split(_BATCH_SIZE):
        seen, masks, labels = (column.index_select(0, rows).to(policy.device) for column in columns)
        logs = policy.log_probabilities(seen, masks)
        loss = torch.nn.functional.nll_loss(logs, labels)
        policy.optimizer.zero_grad()
        loss.backward()
        policy.optimizer.step()
        losses.append(loss.item())
    policy.entropies.append(-(logs.softmax(1) * logs).sum(1).mean().item())
    return observations, float(np.mean(losses))
