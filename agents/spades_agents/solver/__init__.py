"""Endings solved exactly, with all cards open."""

import math
from typing import Any

import numpy as np

from spades_agents.solver import _search
from spades_env import Game, InputError

__all__ = ["solve"]

MAX_CARDS = 40
"""Still to be played: ten tricks at a table of four."""
MAX_CARDS_BEFORE_PLAY = 12
MAX_POSITIONS = 1_000_000_000
"""Visited in the play, in one call of `solve`."""
MAX_POSITIONS_BEFORE_PLAY = 50_000
"""Visited in the draw, the bidding and the passing, where each takes far longer."""
_DECIDING_FIELDS = ("phase", "turn", "hand", "twins", "bids", "blind", "looked", "draws", "passes")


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
            search visits more than a billion positions in the play, or 50,000 before it.
    """
    if not isinstance(game, Game):
        raise InputError(f"solve takes a Game, not {game!r:.80}. For a view, solve view.sample_game().")
    rules = game.rules
    if rules.teams != 2:
        raise InputError(f"Best play is defined for two teams, and these rules have {rules.teams}.")
    if game.turn is None:
        raise InputError("The game is over, so there is nothing to solve.")
    cards = _cards_left(game)
    if cards > (limit := MAX_CARDS if game.phase == "play" else MAX_CARDS_BEFORE_PLAY):
        when = "" if game.phase == "play" else " before the play begins"
        raise InputError(f"This position has {cards} cards to play, and the limit{when} is {limit}.")
    solver = _Solver()
    if game.phase == "play":
        return solver.play(game)
    return {action: int(solver.after(game, action, -math.inf, math.inf)) for action in game.legal_actions}


class _Solver:
    """One search, with its budget. Up to the first lead it is alpha-beta, and from there the compiled one."""

    def __init__(self) -> None:
        self._left, self._left_before_play = MAX_POSITIONS, MAX_POSITIONS_BEFORE_PLAY
        self._bounds: dict[tuple[Any, ...], tuple[float, float]] = {}

    def play(self, game: Game) -> dict[int, int]:
        """The margin of each card."""
        actions = np.array(game.legal_actions)
        margins, memory = (
            np.empty_like(actions),
            _search.new_memory(game.tables, game.rules, _cards_left(game)),
        )
        if not _search.solve(game.tables, game.book, memory, self._left, actions, margins):
            raise InputError(f"This position is not solved within the limit of {MAX_POSITIONS:,} positions.")
        self._left -= memory.visits.item()
        return dict(zip(actions.tolist(), margins.tolist(), strict=True))

    def after(self, game: Game, action: int, low: float, high: float) -> float:
        """The margin of a draw, a bid or a pass. If that isn't between `low` and `high`, only a bound."""
        self._left_before_play -= 1
        if self._left_before_play < 0:
            raise InputError(
                f"This position is not solved within the limit of {MAX_POSITIONS_BEFORE_PLAY:,} positions "
                "before the play begins. Solve it after more of the draws, bids or passes."
            )
        later = game.copy()
        later.step(action)
        if (later.turn or 0) % 2 == (game.turn or 0) % 2:
            return self._best(later, low, high)
        return -self._best(later, -high, -low)

    def _best(self, game: Game, low: float, high: float) -> float:
        # Cards that are passed or drawn in another order lead to the same position.
        key = tuple(game.tables[field].tobytes() for field in _DECIDING_FIELDS)
        least, most = self._bounds.get(key, (-math.inf, math.inf))
        if least == most or least >= high:
            return least
        if most <= low:
            return most
        if game.phase == "play":
            least = most = best = float(max(self.play(game).values()))
        else:
            best = -math.inf
            for action in game.legal_actions:
                if (best := max(best, self.after(game, action, max(low, best), high))) >= high:
                    break
            least, most = best if best > low else least, best if best < high else most
        self._bounds[key] = least, most
        return best


def _cards_left(game: Game) -> int:
    return game.rules.players * game.rules.hand_size - len(game.plays)
