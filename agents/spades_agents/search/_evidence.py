"""How likely an agent would have been to act as a seat did, had it held the cards that a deal gives it."""

import math

import numpy as np
from numpy.typing import NDArray

from spades_agents.compiled.choices import distinct_choices, representative
from spades_agents.search._priors import scores_of
from spades_env.cards import NIL
from spades_env.engine.bits import count, has, lowest, without_lowest
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.legal import legal
from spades_env.engine.past import rewind
from spades_env.engine.step import step
from spades_env.engine.table import (
    BID,
    NO_BID,
    TABLE,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    rulebook,
    seat_after,
)
from spades_env.rules import Rules
from spades_env.seats.agent import Player
from spades_env.seats.answers import Scores

Floats = NDArray[np.float64]

_AT_ONCE = 256
_MOST_ACTIONS = 128


def log_likelihoods(
    player: Player, rules: Rules, deals: Tables, rows: Ints, seats: Ints, doubt: float, with_bids: bool
) -> Floats:
    """(n,): how well `player` explains what each of `seats` has done in this hand, at `deals[rows]`.

    Args:
        player: With scores, it takes an action that is one unit worse e times less often.
        rules: The rules.
        deals: Whole games.
        rows: (n,) some of them, with any repeats.
        seats: (n,) a seat in each.
        doubt: The share of its decisions that are taken to be made at random instead.
        with_bids: Whether the seat's bid counts, as well as its cards.
    """
    book, found = rulebook(rules), np.zeros(len(rows))
    room = min(len(rows), _AT_ONCE) * (rules.hand_size + 1)
    faced, (owners, taken) = np.empty(room, TABLE), np.empty((2, room), np.int64)
    for first in range(0, len(rows), _AT_ONCE):
        part = slice(first, first + _AT_ONCE)
        decisions = np.arange(_retrace(deals, book, rows[part], seats[part], with_bids, faced, owners, taken))
        if not len(decisions):
            continue
        scores = scores_of(player, rules, faced, decisions)
        _add_up(faced, book, scores, player.samples, doubt, owners, taken, found[part])
    return found


@kernel
def _retrace(
    deals: Tables,
    books: Rulebooks,
    rows: Ints,
    seats: Ints,
    with_bids: bool,
    faced: Tables,
    owners: Ints,
    taken: Ints,
) -> int:
    """List the positions in which each seat had a choice, with its index and its action. Returns how many."""
    rules, tables, n = books[0], stack(1, TABLE), 0
    for index in range(len(rows)):
        now, seat = deals[rows[index]], seats[index]
        tables[0] = now
        table = tables[0]
        rewind(table, rules)
        # After an exchange the cards that were bid on are not known.
        if with_bids and now.bids[seat] != NO_BID and not has(now.blind, seat) and not now.passes[seat]:
            faced[n], owners[n], taken[n] = table, index, NIL + now.bids[seat]
            _take_back_bids(faced[n], rules, seat)
            n += 1
        for play in range(now.plays):
            if table.turn == seat and without_lowest(distinct_choices(table, rules)[1]):
                faced[n], owners[n], taken[n] = table, index, now.play_cards[play]
                n += 1
            step(table, rules, now.play_cards[play])
    return n


@inner
def _take_back_bids(table: Table, rules: Rulebook, seat: int) -> None:
    table.phase, table.turn = BID, seat
    table.bids[seat] = NO_BID
    while seat != table.dealer:
        seat = seat_after(rules, seat, 1)
        table.bids[seat] = NO_BID


@kernel
def _add_up(
    faced: Tables,
    books: Rulebooks,
    scores: Scores,
    samples: bool,
    doubt: float,
    owners: Ints,
    taken: Ints,
    totals: Floats,
) -> None:
    """Equivalent cards count as one choice. It has their odds together if the agent `samples`."""
    rules, odds = books[0], stack(_MOST_ACTIONS, np.float64)
    for index in range(len(scores)):
        table, top = faced[index], -np.inf
        for action in range(rules.num_actions):
            odds[action], top = 0, max(top, scores[index, action])
        first, left = legal(table, rules)
        total = 1e-300
        while left:
            action, left = first + lowest(left), without_lowest(left)
            choice, own = representative(table, rules, action), math.exp(scores[index, action] - top)
            more = own if samples else max(own - odds[choice], 0.0)
            odds[choice], total = odds[choice] + more, total + more
        chance = odds[representative(table, rules, taken[index])] / total
        totals[owners[index]] += math.log(
            (1 - doubt) * chance + doubt / count(distinct_choices(table, rules)[1])
        )
