"""The environments, and their ids in Gymnasium's and PettingZoo's registries."""

import gymnasium
import pettingzoo

from spades_env.envs.aec import SpadesAECEnv, env
from spades_env.envs.batch import BatchEnv, Timestep
from spades_env.envs.credit import Credit, credit_rewards
from spades_env.envs.gym import SpadesEnv
from spades_env.envs.parallel import SpadesParallelEnv, parallel_env
from spades_env.envs.vector import SpadesVectorEnv

__all__ = [
    "BatchEnv",
    "Credit",
    "SpadesAECEnv",
    "SpadesEnv",
    "SpadesParallelEnv",
    "SpadesVectorEnv",
    "Timestep",
    "credit_rewards",
    "env",
    "parallel_env",
]

pettingzoo.register("aec", "spades_env/spades-v0", "spades_env:env")
pettingzoo.register("parallel", "spades_env/spades-v0", "spades_env:parallel_env")
# Named by strings, so that the ids take agents' names although this package never imports the agents.
gymnasium.register(
    "Spades-v0",
    entry_point="spades_agents.environments:NamedAgentsEnv",
    vector_entry_point="spades_agents.environments:NamedAgentsVectorEnv",
)
