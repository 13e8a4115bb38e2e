"""Endings solved exactly, with all cards open."""

import numpy as np

from spades_agents.solver import _search
from spades_env import Game, InputError
from spades_env.engine.table import rulebook

__all__ = ["solve"]

MAX_CARDS = 40
"""Still to be played: ten tricks at a table of four."""
MAX_CARDS_BEFORE_PLAY = 12
MAX_POSITIONS = 1_000_000_000


def solve(game: Game) -> dict[int, int]:
    """Each legal action's margin for the seat on turn, with all cards open and best play by both teams.

    The margin is its team's points in this hand less the other team's, as the rules score them. Solving
    takes at most 120 MB.

    Args:
        game: A game under any rules with two teams. It is left unchanged.

    Returns:
        `{action: margin}`, in the order of `game.legal_actions`.

    Raises:
        InputError: If more than 40 cards are left to play, or more than 12 before the play begins, or if the
            search visits more than a billion positions.
    """
    if not isinstance(game, Game):
        raise InputError(f"solve takes a Game, not {game!r:.80}. For a view, solve view.sample_game().")
    rules = game.rules
    if rules.teams != 2:
        raise InputError(f"Best play is defined for two teams, and these rules have {rules.teams}.")
    if game.turn is None:
        raise InputError("The game is over, so there is nothing to solve.")
    cards = rules.players * rules.hand_size - len(game.plays)
    if cards > (limit := MAX_CARDS if game.phase == "play" else MAX_CARDS_BEFORE_PLAY):
        when = "" if game.phase == "play" else " before the play begins"
        raise InputError(f"This position has {cards} cards to play, and the limit{when} is {limit}.")
    if game.phase != "play":
        return {action: _after(game, action) for action in game.legal_actions}
    actions = np.array(game.legal_actions)
    margins, memory = np.empty_like(actions), _search.new_memory(game.tables, rules, cards)
    if not _search.solve(game.tables, rulebook(rules), memory, MAX_POSITIONS, actions, margins):
        raise InputError(f"This position is not solved within the limit of {MAX_POSITIONS:,} positions.")
    return dict(zip(actions.tolist(), margins.tolist(), strict=True))


def _after(game: Game, action: int) -> int:
    """The margin of a draw, a bid or a pass."""
    later = game.copy()
    later.step(action)
    best = max(solve(later).values())
    return best if (later.turn or 0) % 2 == (game.turn or 0) % 2 else -best
