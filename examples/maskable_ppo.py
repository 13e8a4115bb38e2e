"""MaskablePPO from sb3-contrib, as one team. Usage: python examples/maskable_ppo.py [STEPS]"""

import sys

import torch
from measure import measure
from sb3_contrib import MaskablePPO

from spades_training import ModelAgent, SpadesVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 2_000_000

# gymnasium.make("spades_env:Spades-v0", ...) works here too, one table at a time.
settings = {"opponents": "greedy", "partner": "self", "episode": "hand", "encoding": "relative"}
model = MaskablePPO(
    "MlpPolicy",
    SpadesVecEnv(256, skip_forced=True, **settings),
    policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
    n_steps=32,
    batch_size=512,
    n_epochs=1,
    learning_rate=lambda left: 3e-3 * max(left, 0),
    gamma=1.0,
    gae_lambda=0.9,
    ent_coef=0.01,
    seed=0,
)

measure("untrained", ModelAgent(model))
model.learn(steps)
measure("trained", ModelAgent(model))
