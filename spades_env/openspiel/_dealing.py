"""The deal as chance nodes, a card at a time.

An outcome is a card's number, plus 52 for its second copy. Each seat is dealt its outcomes in rising order,
with odds that keep all deals equally likely, so a deal is one history, not one for each order of its cards.
"""

import math
from collections import Counter
from collections.abc import Iterable

from spades_env.cards import CARDS
from spades_env.rules import Rules


def outcomes(rules: Rules, dealt: tuple[int, ...]) -> list[tuple[int, float]]:
    """Return the (outcome, probability) pairs of the next chance node, after the outcomes `dealt`."""
    every = (card + CARDS * copy for copy in range(rules.decks) for card in rules.pack.cards)
    left = [outcome for outcome in every if outcome not in dealt]
    if rules.has_draw:  # the order of a stock matters
        return [(outcome, 1 / len(left)) for outcome in left]
    held = len(dealt) % rules.hand_size
    left, wanted = [each for each in left if not held or each > dealt[-1]], rules.hand_size - held
    hands = math.comb(len(left), wanted)
    return [
        (outcome, math.comb(len(left) - 1 - place, wanted - 1) / hands)
        for place, outcome in enumerate(left[: len(left) - wanted + 1])
    ]


def outcomes_for(hands: Iterable[Iterable[int]]) -> list[int]:
    """Return the chance outcomes that deal these hands, in order."""
    seen: Counter[int] = Counter()
    found = []
    for hand in hands:
        own = []
        for card in hand:
            own.append(card + CARDS * seen[card])
            seen[card] += 1
        found += sorted(own)
    return found
