"""Spades for reinforcement learning: the game and its environments."""

from spades_env.agent import Agent, BatchAgent
from spades_env.envs import BatchEnv, Timestep, credit_rewards, env, parallel_env
from spades_env.errors import IllegalAction, InputError
from spades_env.finished_hand import FinishedHand
from spades_env.game import Game
from spades_env.known import make_view
from spades_env.rules import Rules
from spades_env.scoring import HandScore, score_hand
from spades_env.turns import Turns
from spades_env.view import View

__all__ = [
    "Agent",
    "BatchAgent",
    "BatchEnv",
    "FinishedHand",
    "Game",
    "HandScore",
    "IllegalAction",
    "InputError",
    "Rules",
    "Timestep",
    "Turns",
    "View",
    "credit_rewards",
    "env",
    "make_view",
    "parallel_env",
    "score_hand",
]
