"""Spades for reinforcement learning: the game and its environments."""

from spades_env.envs import BatchEnv, Timestep, credit_rewards, env, parallel_env, seat_sequences
from spades_env.errors import IllegalAction, InputError
from spades_env.game.games import Games
from spades_env.game.known import make_view
from spades_env.game.position import FinishedHand, HandScore
from spades_env.game.setup import score_hand
from spades_env.game.state import Game, View
from spades_env.rules import Rules
from spades_env.seats.agent import Agent
from spades_env.seats.turns import Turns

__all__ = [
    "Agent",
    "BatchEnv",
    "FinishedHand",
    "Game",
    "Games",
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
    "seat_sequences",
]
