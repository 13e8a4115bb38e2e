"""MaskablePPO from sb3-contrib, as one team. Usage: python examples/maskable_ppo.py [STEPS]"""

import sys

from measure import measure
from sb3_contrib import MaskablePPO

from spades_training import ModelAgent, SpadesVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 600_000

# gymnasium.make("spades_env:Spades-v0", ...) works here too, one table at a time.
env = SpadesVecEnv(128, opponents="greedy", partner="self", episode="hand", encoding="relative")
model = MaskablePPO(
    "MlpPolicy", env, n_steps=32, batch_size=512, n_epochs=2, learning_rate=2e-3, gamma=1.0, seed=0
)

measure("untrained", ModelAgent(model))
model.learn(steps)
measure("trained", ModelAgent(model))
