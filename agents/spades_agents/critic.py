"""What a position is worth, by `champion`'s critic, which sees every hand."""

import functools

import numpy as np
from numpy.typing import NDArray

from spades_agents.champion import champion_critic, network
from spades_env.encodings import as_encoding
from spades_env.engine.score import POINTS_PER_REWARD
from spades_env.errors import InputError
from spades_env.game.games import Games
from spades_env.rules import Rules, hand_differences

_AT_ONCE = 256  # more would not fit the processor's cache
_MARGIN_FOR_WORTH = 1.12  # by least squares, over 768 of `champion`'s own hands
_encoding = functools.lru_cache(maxsize=16)(as_encoding)


def leaf_values(games: Games) -> NDArray[np.float64]:
    """Estimate each game's `margins` without playing it out, by a critic that sees every hand.

    It expects every seat to play as `champion` does. A game takes about 0.13 ms.

    Args:
        games: Under the standard rules, with any `target`, `floor` and `max_hands`.

    Returns:
        (N, teams) in points. Where a hand is over, this is its margin.

    Raises:
        InputError: Under other rules, which the critic doesn't know.
    """
    if not isinstance(games, Games):
        raise InputError(f"leaf_values takes Games, such as Games.of([game]), not {games!r:.80}.")
    check_critic(games.rules)
    values, rows = games.margins, np.flatnonzero(~games.hand_over)
    values[rows] = judged(games[rows], for_winning=False)
    return values


def judged(games: Games, for_winning: bool) -> NDArray[np.float64]:
    """(N, 2) for hands in progress: their margins, or their worth to teams that want to win the game."""
    encoding, values = _encoding("slots", games.rules if for_winning else Rules()), np.empty(len(games))
    if not for_winning:  # at the start of a game, a hand's worth is in proportion to its margin
        games = games[:]
        games.tables["scores"] = games.tables["bags"] = 0
    for first in range(0, len(games), _AT_ONCE):
        rows = np.arange(first, min(first + _AT_ONCE, len(games)))
        seen = encoding.encode_batch(games.tables, rows, dtype="int8")[0]
        found = network.critic(np, champion_critic(), seen, encoding.hidden_cards_batch(games.tables, rows))
        values[rows] = found.value * (1 if for_winning else _MARGIN_FOR_WORTH)
    return POINTS_PER_REWARD * values[:, None] * np.where(games.seats[:, None] % 2 == (0, 1), 1, -1)


@functools.lru_cache(maxsize=64)
def critic_misfit(rules: Rules) -> str:
    """The rules that the critic doesn't know, in words. Empty if it knows them all."""
    return ", ".join(f"{name}={getattr(rules, name)!r}" for name in hand_differences(Rules(), rules))


def check_critic(rules: Rules) -> None:
    """Raise `InputError` if there is a `critic_misfit`."""
    if unknown := critic_misfit(rules):
        raise InputError(
            f"The critic knows only the standard game, and not {unknown}. Play the hands out instead."
        )
