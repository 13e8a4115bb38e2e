"""Self-play with RLlib's PPO, in this process alone. Usage: python examples/rllib_ppo.py [STEPS]

It drives an env runner and a learner itself, because building an `Algorithm` would start Ray.
"""

import os
import sys

os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"  # read when ray is imported

import ray
import torch
from measure import measure
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.rllib.env.multi_agent_env_runner import MultiAgentEnvRunner
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.tune import register_env
from torch import nn

import spades_env
from spades_agents.function import FunctionAgent

HANDS = 16
steps = int(sys.argv[1]) if len(sys.argv) > 1 else 20_000


class Masked(TorchRLModule, ValueFunctionAPI):
    """An actor and a critic over PettingZoo's dict observations, with illegal actions masked out."""

    def setup(self):
        size, actions = self.observation_space["observation"].shape[0], int(self.action_space.n)
        self.actor, self.critic = (
            nn.Sequential(nn.Linear(size, 64), nn.Tanh(), nn.Linear(64, outputs)) for outputs in (actions, 1)
        )

    def _forward(self, batch, **kwargs):
        seen = batch[Columns.OBS]
        logits = self.actor(seen["observation"]).masked_fill(seen["action_mask"] == 0, -1e9)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch, embeddings=None):
        return self.critic(batch[Columns.OBS]["observation"]).squeeze(-1)


register_env("spades", lambda settings: PettingZooEnv(spades_env.env(**settings)))
config = (
    PPOConfig()
    .environment("spades", env_config={"episode": "hand", "encoding": "relative"}, disable_env_checking=True)
    .multi_agent(policies={"shared"}, policy_mapping_fn=lambda *_, **__: "shared")
    .rl_module(rl_module_spec=RLModuleSpec(Masked))
    .env_runners(num_env_runners=0, num_envs_per_env_runner=HANDS)
    .training(lr=2e-3, gamma=1.0, lambda_=0.95, clip_param=0.2, entropy_coeff=0.01, use_kl_loss=False)
    .debugging(seed=0)
)
torch.manual_seed(0)
runner = MultiAgentEnvRunner(config)
learner = config.build_learner(spaces=runner.get_spaces())

actor = learner.module["shared"].actor
agent = FunctionAgent(lambda seen: actor(torch.from_numpy(seen)).detach(), "relative")
measure("untrained", agent)

sampled = 0
while sampled < steps:
    runner.module.set_state(learner.module.get_state())
    episodes = runner.sample(num_timesteps=HANDS * 56)  # whole hands, of 4 bids and 52 cards
    runner.get_metrics()  # the runner keeps finished episodes until this is called
    sampled += sum(map(len, episodes))
    timesteps = {"num_env_steps_sampled_lifetime": sampled}
    learner.update(
        episodes=episodes, timesteps=timesteps, num_epochs=4, minibatch_size=256, shuffle_batch_per_epoch=True
    )

measure("trained", agent)
assert not ray.is_initialized()
