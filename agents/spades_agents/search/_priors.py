"""A search's first estimates: an agent's scores by choice, and the tricks that a hand is certain of."""

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import MAX_CHOICES, distinct_choices, representative
from spades_env.engine.bits import bit, count, lowest, without_lowest
from spades_env.engine.jit import kernel
from spades_env.engine.legal import legal
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import Player
from spades_env.seats.answers import Scores

Floats = NDArray[np.float64]


def scores_of(player: Player, rules: Rules, tables: Tables, rows: Ints) -> Scores:
    """(n, actions): the player's scores. One that has none gives 0 to its action, and -inf to the rest."""
    if player.has_scores:
        return np.ascontiguousarray(player.scores(rules, tables, rows), np.float64)
    return own_actions(player, rules, tables, rows)


def own_actions(player: Player, rules: Rules, tables: Tables, rows: Ints) -> Scores:
    """(n, actions): 0 for the player's action, and -inf for the rest."""
    return np.where(
        player.legal_actions(rules, tables, rows)[:, None] == np.arange(rules.num_actions), 0, -np.inf
    )


def by_choice(scores: Scores, rules: Rules, tables: Tables, rows: Ints) -> Floats:
    """(n, MAX_CHOICES): the best score among the cards of each distinct choice, less the best of all."""
    found = np.full((len(rows), MAX_CHOICES), -np.inf)
    _best_of_runs(tables, rulebook(rules), rows, scores, found)
    return found - found.max(axis=1, keepdims=True)


def certain_tricks(view: View) -> int:
    """The tricks that the seat's spades take however the cards lie: a higher one beats only one of them."""
    certain = higher = 0
    hand = view.hand
    for card in view.rules.pack.trumps:  # from the highest
        held = hand.count(card)
        higher += view.rules.decks - held
        certain, higher = certain + max(held - higher, 0), max(higher - held, 0)
    return certain


@kernel
def list_choices(tables: Tables, books: Rulebooks, rows: Ints, actions: Ints) -> None:
    """Write each table's distinct choices to the start of its row of (n, MAX_CHOICES) `actions`."""
    for index in range(len(rows)):
        (first, left), place = distinct_choices(tables[rows[index]], books[0]), 0
        while left:
            actions[index, place], left, place = first + lowest(left), without_lowest(left), place + 1


@kernel
def _best_of_runs(tables: Tables, books: Rulebooks, rows: Ints, scores: Scores, found: Floats) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        (first, left), choices = legal(table, books[0]), distinct_choices(table, books[0])[1]
        while left:
            action, left = first + lowest(left), without_lowest(left)
            place = count(choices & bit(representative(table, books[0], action) - first) - 1)
            found[index, place] = max(found[index, place], scores[index, action])
