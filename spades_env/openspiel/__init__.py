"""Spades as an OpenSpiel game.

Importing this module registers it, for `pyspiel.load_game("spades_env", {"rules": "tiny"})`. A game is one
hand from 0-0, in which player 0 bids first. Returns are margins in points.
"""

try:
    import pyspiel
except ModuleNotFoundError as error:
    advice = 'spades_env.openspiel needs OpenSpiel: in the project, run pip install ".[openspiel]".'
    raise ModuleNotFoundError(advice, name=error.name) from None

from spades_env.openspiel._game import GAME_TYPE, SpadesGame, load_game, state_of
from spades_env.openspiel._players import as_agent, as_policy

__all__ = ["as_agent", "as_policy", "load_game", "state_of"]

pyspiel.register_game(GAME_TYPE, SpadesGame)
