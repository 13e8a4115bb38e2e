"""Who holds each unseen card."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.belief.dealing import draw_deals
from spades_agents.belief.models import BeliefModel, BeliefsLike, ask_many, load_beliefs, uniform_beliefs
from spades_agents.belief.network import BeliefNetwork, pretrained_beliefs
from spades_env.engine.rng import as_seed
from spades_env.engine.table import TABLE
from spades_env.errors import InputError, whole_number
from spades_env.game.games import Games
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.turns import Turns

__all__ = ["BeliefNetwork", "beliefs", "load_beliefs", "sample_games", "uniform_beliefs"]

MAX_GAMES = 1_000_000
_AT_ONCE = 256


def beliefs(view: View) -> NDArray[np.float64]:
    """Who holds each card, as the belief network judges from one seat's view.

    The network was trained on the standard game. If the rules differ only in their scoring or in how spades
    are broken, it answers with a warning. For another table, deck, bidding or first trick, or with blind nil
    or passing, the answer is that of `uniform_beliefs`, with a warning that says so.

    Args:
        view: Any seat's, at any moment.

    Returns:
        (seats, 52): `[seat, card]` is the probability that the seat holds the card now. It is exactly 0 or 1
        where the view settles it, and each row adds up to the size of that hand. With two decks it is the
        expected number of copies.
    """
    if not isinstance(view, View):
        raise InputError(f"beliefs takes a View, such as game.view(seat), not {view!r:.80}.")
    return np.asarray(_learned_or_uniform(view.rules)(view))


def sample_games(
    seen: View | Turns | Sequence[View], n: int, seed: int | None = 0, beliefs: BeliefsLike = "learned"
) -> Games:
    """Sample whole games that agree with what a seat knows, for a search to play on.

    Each unseen card goes to each seat as often as the belief model says. Later deals are random.

    Args:
        seen: One seat's `View`; or D decisions, as `Turns` or a list of views.
        n: How many games for each.
        seed: Makes the sample repeatable. An agent should pass `view.seed`. None draws one from the system.
        beliefs: A belief model, or its name as `load_beliefs` takes it. `learned` is `spades_agents.beliefs`.

    Returns:
        D * n games. Those of decision `d` are at the rows from `d * n`.

    Raises:
        InputError: The model's answer contradicts a view, or there would be over a million games.
    """
    views: Any = [seen] if isinstance(seen, View) else seen
    views = [seen.view(index) for index in range(len(seen))] if isinstance(seen, Turns) else views
    if not (isinstance(views, list | tuple) and views and all(isinstance(view, View) for view in views)):
        raise InputError(
            f"sample_games takes a View, such as game.view(seat), a list of them or Turns, not {seen!r:.80}."
        )
    rules, n = views[0].rules, whole_number("n", n, 1, MAX_GAMES // len(views))
    if any(view.rules is not rules and view.rules != rules for view in views):
        raise InputError("All the views must have the same rules.")
    if (model := load_beliefs(beliefs)) is pretrained_beliefs():
        model = _learned_or_uniform(rules)
    tables, stream = np.empty(len(views) * n, TABLE), np.array([as_seed(seed)])
    for first in range(0, len(views), _AT_ONCE):
        some = views[first : first + _AT_ONCE]
        for place, (view, unseen) in enumerate(zip(some, ask_many(model, some), strict=True), first):
            draw_deals(unseen.layouts, view.book, view.seat, stream, tables[place * n : (place + 1) * n])
    return Games(rules, tables)


def _learned_or_uniform(rules: Rules) -> BeliefModel:
    network = pretrained_beliefs()
    if reason := network.misfit(rules):
        warnings.warn(
            f"The belief network can't read this game: {reason}. These beliefs are uniform over what the "
            "seat can't rule out.",
            stacklevel=3,
        )
        return uniform_beliefs
    return network
