"""Who holds each unseen card."""

import warnings

import numpy as np
from numpy.typing import NDArray

from spades_agents.belief.models import load_beliefs, uniform_beliefs
from spades_agents.belief.network import BeliefNetwork, pretrained_beliefs
from spades_env.errors import InputError
from spades_env.game.state import View

__all__ = ["BeliefNetwork", "beliefs", "load_beliefs", "uniform_beliefs"]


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
    network = pretrained_beliefs()
    if reason := network.misfit(view.rules):
        warnings.warn(
            f"The belief network can't read this game: {reason}. These beliefs are uniform over what the "
            "seat can't rule out.",
            stacklevel=2,
        )
        return uniform_beliefs(view)
    return network(view)
