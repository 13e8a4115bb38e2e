"""The environments, and their ids in Gymnasium's and PettingZoo's registries."""

import gymnasium
import pettingzoo

from spades_env.envs.batch import BatchEnv, Timestep
from spades_env.envs.credit import Credit, SeatSequences, credit_rewards, seat_sequences
from spades_env.envs.gym import SpadesEnv, SpadesVectorEnv
from spades_env.envs.petting_zoo import SpadesAECEnv, SpadesParallelEnv, env, parallel_env

__all__ = [
    "BatchEnv",
    "Credit",
    "SeatSequences",
    "SpadesAECEnv",
    "SpadesEnv",
    "SpadesParallelEnv",
    "SpadesVectorEnv",
    "Timestep",
    "credit_rewards",
    "env",
    "parallel_env",
    "seat_sequences",
]

pettingzoo.register("aec", "spades_env/spades-v0", "spades_env:env")
pettingzoo.register("parallel", "spades_env/spades-v0", "spades_env:parallel_env")
gymnasium.register(
    "Spades-v0", entry_point="spades_env.envs:SpadesEnv", vector_entry_point="spades_env.envs:SpadesVectorEnv"
)
