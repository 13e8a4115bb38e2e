"""Spades for reinforcement learning: the game and its environments."""

from spades_env.envs import BatchEnv, Timestep, credit_rewards, env, parallel_env
from spades_env.errors import IllegalAction, InputError
from spades_env.game.finished_hand import FinishedHand
from spades_env.game.known import make_view
from spades_env.game.scoring import HandScore, score_hand
from spades_env.game.state import Game, View
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, BatchAgent
from spades_env.seats.turns import Turns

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
