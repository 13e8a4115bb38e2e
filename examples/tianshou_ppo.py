"""Tianshou's PPO, as one team. Usage: python examples/tianshou_ppo.py [STEPS]"""

import sys

import gymnasium
import numpy as np
import torch
from gymnasium import spaces
from measure import measure
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory
from tianshou.data import Collector, VectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP

from spades_agents.function import FunctionAgent

TABLES, ROLLOUT = 16, 1792
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 80_000


def make_env() -> gymnasium.Env:
    """Tianshou looks for the mask inside the observation."""
    settings = {"opponents": "greedy", "partner": "self", "episode": "hand", "encoding": "relative"}
    env = gymnasium.make("spades_env:Spades-v0", illegal_action="raise", **settings)
    space = spaces.Dict(
        obs=env.observation_space, mask=spaces.Box(0, 1, (int(env.action_space.n),), np.bool_)
    )
    return gymnasium.wrappers.TransformObservation(
        env, lambda seen: {"obs": seen, "mask": env.unwrapped.action_masks()}, space
    )


class Actor(MLP):
    def forward(self, obs, state=None, info=None):
        return super().forward(obs.obs).masked_fill(~torch.as_tensor(obs.mask), -1e9), state


class Critic(MLP):
    def forward(self, obs):
        return super().forward(obs.obs)


torch.manual_seed(0)
np.random.seed(0)
envs, example = DummyVectorEnv([make_env] * TABLES), make_env()
encoding = example.unwrapped.encoding
actor = Actor(input_dim=encoding.size, output_dim=encoding.num_actions, hidden_sizes=[64, 64])
critic = Critic(input_dim=encoding.size, output_dim=1, hidden_sizes=[64, 64])
policy = DiscreteActorPolicy(actor=actor, action_space=example.action_space)
ppo = PPO(policy=policy, critic=critic, optim=AdamOptimizerFactory(lr=2e-3), gamma=1.0, max_grad_norm=0.5)
collector = Collector(ppo, envs, VectorReplayBuffer(ROLLOUT, TABLES))
envs.seed(0)

agent = FunctionAgent(lambda seen: actor.model(torch.from_numpy(seen)).detach(), "relative")
measure("untrained", agent)
ppo.run_training(
    OnPolicyTrainerParams(
        training_collector=collector,
        max_epochs=1,
        epoch_num_steps=steps,
        collection_step_num_env_steps=ROLLOUT,
        batch_size=256,
        update_step_num_repetitions=3,
        verbose=False,
        show_progress=False,
    )
)
measure("trained", agent)
