"""Moved to `position` and `setup`."""

from spades_env.game.position import HandScore
from spades_env.game.setup import score_hand

__all__ = ["HandScore", "score_hand"]
