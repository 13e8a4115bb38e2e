"""Spreading a batch's tables over the hand and over the game, so that they don't all bid and end together."""

import itertools
import math
from collections.abc import Callable

import numpy as np

from spades_env.cards import NIL
from spades_env.engine.bits import count, has, lowest
from spades_env.engine.jit import inner, kernel
from spades_env.engine.knowledge import agent_bits
from spades_env.engine.legal import legal, random_action
from spades_env.engine.suits import beaters
from spades_env.engine.table import BID, BLIND, PLAY, Ints, Rulebook, Rulebooks, Table, Tables
from spades_env.envs._episodes import Episodes
from spades_env.envs._kernels import RUNNING

_MAX_HANDS = 30
_POINTS_PER_TRICK = 8  # about what a team makes, with its sets and bags
_GOLDEN = (5**0.5 - 1) / 2  # its multiples, modulo 1, are evenly spread however many are taken


def stagger(
    episodes: Episodes, advance: Callable[[Ints, Ints], None], restart: Callable[[Ints], None]
) -> None:
    """Play on from the start of each episode, to a point that depends on the seed and the table's number.

    `advance(rows, actions)` moves for the caller, and then lets any agents play.
    """
    rules, tables, plan = episodes.rules, episodes.tables, episodes.plans[0]
    length = rules.players * (rules.hand_size * (1 + rules.has_draw) + 1)
    usual_hands = math.ceil(rules.target * rules.teams / (_POINTS_PER_TRICK * rules.hand_size))
    hands = min(usual_hands, rules.max_hands or _MAX_HANDS, plan["truncate_after"], _MAX_HANDS)
    numbers = episodes.rows + (plan["first_table"] % 2**40 + plan["seed"] % 2**20)
    # A whole stride repeats exactly from table to table, so the processor can predict the kernels' branches.
    stride = next(each for each in itertools.count(int(_GOLDEN * length)) if math.gcd(each, length) == 1)
    hand = (numbers * 2**0.5 % 1 * (1 if plan["one_hand"] else hands)).astype(np.int64)
    goals, rows = hand * length + numbers * stride % length, episodes.rows
    while len(rows):
        if len(over := rows[episodes.statuses["outcome"][rows] != RUNNING]):
            goals[over] -= tables["hands"][over] * length
            restart(over)
        moves = (
            (tables["bids"][rows, : rules.players] >= 0).sum(axis=1)
            + tables["draws"][rows]
            + tables["plays"][rows]
        )
        rows = rows[tables["hands"][rows] * length + moves < goals[rows]]
        actions = np.empty(len(rows), np.int64)
        _opening_actions(tables, episodes.book, rows, actions)
        advance(rows, actions)


@kernel
def _opening_actions(tables: Tables, rules: Rulebooks, rows: Ints, actions: Ints) -> None:
    for index in range(len(rows)):
        actions[index] = _simple_action(tables[rows[index]], rules[0])


@inner
def _simple_action(table: Table, rules: Rulebook) -> int:
    """Bid a fair share, and more with more trumps. Beat the other side cheaply, or else play low."""
    first, choices = legal(table, rules)
    if table.phase == BID:
        trumps = count(table.hand[table.turn] & rules.trumps) + count(table.twins[table.turn] & rules.trumps)
        wanted, best = 0.35 * rules.hand_size / rules.players + 0.55 * trumps, lowest(choices)
        for bid in range(1, rules.hand_size + 1):
            if has(choices, NIL + bid - first) and (
                best == NIL - first or abs(bid - wanted) < abs(best + first - NIL - wanted)
            ):
                best = NIL + bid - first
        return first + best
    if table.phase == BLIND:
        return first + 1  # look at the cards
    if table.phase == PLAY and table.trick_size:
        winners = choices & beaters(rules, table.led, table.best_card)
        return lowest(
            winners if winners and rules.team[table.best_seat] != rules.team[table.turn] else choices
        )
    return random_action(table, rules, agent_bits(table))
