"""Moved to `position`."""

from spades_env.game.position import FinishedHand, actions_so_far, deal_of

__all__ = ["FinishedHand", "actions_so_far", "deal_of"]
