"""Tianshou's PPO on the vector environment, as one team. Usage: python examples/tianshou_ppo.py [STEPS]"""

import sys

import gymnasium
import numpy as np
import torch
from measure import measure
from tianshou.algorithm import PPO
from tianshou.algorithm.modelfree.reinforce import DiscreteActorPolicy
from tianshou.algorithm.optim import AdamOptimizerFactory, LRSchedulerFactoryLinear
from tianshou.data import Batch, Collector, VectorReplayBuffer
from tianshou.trainer import OnPolicyTrainerParams
from tianshou.utils.net.common import MLP

from spades_agents.function import FunctionAgent

TABLES, ROLLOUT, MINIBATCH = 256, 8192, 512
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000


class Tables:
    """A Gymnasium vector environment as Tianshou's collector calls it, when it collects by steps."""

    is_async = False

    def __init__(self, vector: gymnasium.vector.VectorEnv) -> None:
        self.vector, self.action_space = vector, [vector.single_action_space] * vector.num_envs

    def __len__(self) -> int:
        return self.vector.num_envs

    def reset(self, env_id=None):
        if env_id is None:
            self.now = Batch(obs=self.vector.reset(seed=0)[0], mask=self.vector.action_masks())
        shown = self.now if env_id is None else self.now[env_id]  # these have begun their next hands already
        return shown, np.full(len(shown), {})

    def step(self, actions, env_id):
        observation, reward, terminated, truncated, _ = self.vector.step(actions)
        # A hand always terminates, so no value is ever taken from its last observation.
        self.now = Batch(obs=observation, mask=self.vector.action_masks())
        return self.now, reward, terminated, truncated, np.full(len(self), {})


class Actor(MLP):
    """Returns logits, with illegal actions masked out."""

    def forward(self, obs, state=None, info=None):
        return super().forward(obs.obs).masked_fill(~torch.as_tensor(obs.mask), -1e9), state


class Critic(MLP):
    """Returns the value of an observation, ignoring its mask."""

    def forward(self, obs):
        return super().forward(obs.obs)


torch.manual_seed(0)
np.random.seed(0)
settings = {"opponents": "greedy", "partner": "self", "episode": "hand", "encoding": "relative"}
vector = gymnasium.make_vec(
    "spades_env:Spades-v0", TABLES, autoreset_mode="same_step", skip_forced=True, **settings
)
actor = Actor(input_dim=vector.encoding.size, output_dim=vector.encoding.num_actions, hidden_sizes=[64, 64])
critic = Critic(input_dim=vector.encoding.size, output_dim=1, hidden_sizes=[64, 64])
ppo = PPO(
    policy=DiscreteActorPolicy(actor=actor, action_space=vector.single_action_space),
    critic=critic,
    optim=AdamOptimizerFactory(lr=3e-3).with_lr_scheduler_factory(
        LRSchedulerFactoryLinear(1, steps, ROLLOUT)
    ),
    gamma=1.0,
    gae_lambda=0.9,
    max_grad_norm=0.5,
    max_batchsize=ROLLOUT,
)

agent = FunctionAgent(lambda seen: actor.model(torch.from_numpy(seen)).detach(), "relative")
measure("untrained", agent)
ppo.run_training(
    OnPolicyTrainerParams(
        training_collector=Collector(ppo, Tables(vector), VectorReplayBuffer(ROLLOUT, TABLES)),
        max_epochs=1,
        epoch_num_steps=steps,
        collection_step_num_env_steps=ROLLOUT,
        batch_size=MINIBATCH,
        update_step_num_repetitions=1,
        verbose=False,
        show_progress=False,
    )
)
measure("trained", agent)
