"""Count the cards that a player would wince at, in a network's self-play, and measure what they cost.

    python benchmarks/blunders.py [--hands N] [--seed S] [NETWORK ...]

A card at trick 12 is dominated if, with best play after it, it is no better than the seat's other card in any
layout of the unseen cards and worse in some. To be worse it must be so whether or not bags are charged.

The other two counts are of a seat that plays last and can't follow suit, on a team short of its contract
that has no nil alive. Their gain is that of the hand played out, over the cheapest trump or the best
discard, in points of the network's own objective.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import spades_agents
from spades_agents.compiled.choices import MAX_CHOICES
from spades_agents.compiled.odds import points_for_a_win, worth
from spades_agents.compiled.rollouts import play_out
from spades_agents.network.forward import best_of, value_choices
from spades_agents.network.packing import Floats, Packed
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_env import Rules
from spades_env.cards import SPADES
from spades_env.engine.bits import bit, count, has, lowest, nth, without_lowest
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.legal import legal
from spades_env.engine.score import charged_margin, team_progress
from spades_env.engine.step import step
from spades_env.engine.suits import beaters, suit_of
from spades_env.engine.table import (
    MAX_SEATS,
    OVER,
    PLAY,
    TABLE,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    is_nil,
    rulebook,
)

HIGH_TRUMP, ON_PARTNER, DOMINATED = range(3)
CHANCES, TIMES, GAIN, SQUARED_GAIN = range(4)


@inner
def ending(table: Table, rules: Rulebook, card: int, is_charged: bool) -> float:
    """The margin of the seat to act after `card` at trick 12, with best play by both teams."""
    team, later = table.turn % 2, 3 - table.trick_size
    end, margins = stack(1, TABLE), stack(8, np.float64)
    for line in range(1 << later):
        end[0] = table
        is_over, depth = step(end[0], rules, card), 0
        while not is_over:
            cards = legal(end[0], rules)[1]
            is_second = depth < later and has(line, depth) and without_lowest(cards)
            is_over, depth = (
                step(end[0], rules, lowest(without_lowest(cards) if is_second else cards)),
                depth + 1,
            )
        plain = end[0].points[team] - end[0].points[1 - team]
        margins[line] = charged_margin(end[0], rules, team) if is_charged else plain
    for depth in range(later - 1, -1, -1):
        for line in range(1 << depth):
            one, other = margins[line], margins[line + (1 << depth)]
            margins[line] = max(one, other) if depth % 2 else min(one, other)
    return float(margins[0])


@inner
def is_dominated(table: Table, rules: Rulebook, card: int, other: int) -> bool:
    layout, unseen, is_worse = stack(1, TABLE), 0, False
    for steps in range(1, 4):
        unseen |= table.hand[(table.turn + steps) % 4]
    for code in range(3 ** count(unseen)):
        layout[0], rest, fits = table, code, True
        for steps in range(1, 4):
            layout[0].hand[(table.turn + steps) % 4] = 0
        for place in range(count(unseen)):
            seat, held, rest = (table.turn + 1 + rest % 3) % 4, nth(unseen, place), rest // 3
            layout[0].hand[seat] |= bit(held)
            fits &= not has(table.voids[seat], suit_of(rules, held))
        for seat in range(4):
            fits &= count(layout[0].hand[seat]) == count(table.hand[seat])
        if fits:
            plain = ending(layout[0], rules, card, False) - ending(layout[0], rules, other, False)
            charged = ending(layout[0], rules, card, True) - ending(layout[0], rules, other, True)
            if max(plain, charged) > 0:
                return False
            is_worse |= max(plain, charged) < 0
    return is_worse


@inner
def gain(table: Table, rules: Rulebook, tuning: Tuning, nets: Packed, card: int, other: int) -> float:
    ends, players, team = stack(2, TABLE), stack(MAX_SEATS, np.int64), table.turn % 2
    for seat in range(MAX_SEATS):
        players[seat] = 0
    ends[0], ends[1], rate = table, table, points_for_a_win(table, rules, team)
    play_out(ends[0], rules, card, players, tuning, nets)
    play_out(ends[1], rules, other, players, tuning, nets)
    return worth(ends[0], rules, team, rate, 0.75) - worth(ends[1], rules, team, rate, 0.75)


@inner
def judge_ruff(
    table: Table,
    rules: Rulebook,
    tuning: Tuning,
    nets: Packed,
    actions: Ints,
    values: Floats,
    n: int,
    tally: NDArray[np.float64],
) -> None:
    contract, counted, _ = team_progress(table, rules, table.turn % 2)
    has_nil = False
    for seat in range(table.turn % 2, 4, 2):
        has_nil |= is_nil(table, rules, seat) and table.tricks[seat] == 0
    if counted >= contract or has_nil or table.led == SPADES:
        return
    card, trumps, discard = actions[best_of(values, n)], 0, -1
    for index in range(n):
        if suit_of(rules, actions[index]) == SPADES:
            trumps |= bit(actions[index]) & beaters(rules, table.led, table.best_card)
        elif suit_of(rules, actions[index]) != table.led and (discard < 0 or values[index] > values[discard]):
            discard = index
    if table.best_seat % 2 == table.turn % 2:
        kind, is_chance, other = ON_PARTNER, trumps != 0 and discard >= 0, actions[max(discard, 0)]
    else:
        kind, is_chance, other = HIGH_TRUMP, count(trumps) > 1, lowest(trumps)
    tally[kind, CHANCES] += is_chance
    if is_chance and has(trumps, card) and card != other:
        gained = gain(table, rules, tuning, nets, card, other)
        tally[kind, TIMES] += 1
        tally[kind, GAIN] += gained
        tally[kind, SQUARED_GAIN] += gained * gained


@kernel
def play(
    books: Rulebooks, tunings: Tunings, nets: Packed, seed: int, hands: int, tally: NDArray[np.float64]
) -> None:
    rules, table, games = books[0], stack(1, TABLE)[0], 0
    actions, values = stack(MAX_CHOICES, np.int64), stack(MAX_CHOICES, np.float32)
    new_game(table, rules, seed, games, 0)
    for _ in range(hands):
        is_over = False
        while not is_over:
            n = value_choices(table, rules, nets, 0, actions, values)
            best = best_of(values, n)
            if table.phase == PLAY and n > 1 and table.trick_size == 3:
                judge_ruff(table, rules, tunings[0], nets, actions, values, n, tally)
            if table.phase == PLAY and n > 1 and table.plays // 4 == 11:
                tally[DOMINATED, TIMES] += is_dominated(table, rules, actions[best], actions[1 - best])
            is_over = step(table, rules, actions[best])
        if table.phase == OVER:
            games += 1
            new_game(table, rules, seed, games, 0)
        else:
            next_hand(table, rules)


def describe(row: NDArray[np.float64]) -> str:
    times = max(row[TIMES], 1)
    mean = row[GAIN] / times
    reach = 1.96 * np.sqrt((row[SQUARED_GAIN] / times - mean**2) / times)
    return f"{row[TIMES] / row[CHANCES]:.1%} of {row[CHANCES]:,.0f}, gaining {mean:+.1f} ± {reach:.1f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("networks", nargs="*", default=["pretrained-v1", "pretrained-v2"], metavar="NETWORK")
    parser.add_argument("--hands", type=int, default=50_000)
    parser.add_argument("--seed", type=int, default=0)
    args, rules = parser.parse_args(), Rules()
    print("| network | dominated, in 1,000 hands | trumps higher than needed | trumps partner's winner |")
    print("|---|--:|--:|--:|")
    for name in args.networks:
        tally = np.zeros((3, 4))
        play(
            rulebook(rules), tuning_for(rules), spades_agents.load(name)._packed, args.seed, args.hands, tally
        )
        dominated = 1000 * tally[DOMINATED, TIMES] / args.hands
        print(
            f"| `{name}` | {dominated:.2f} | {describe(tally[HIGH_TRUMP])} | {describe(tally[ON_PARTNER])} |"
        )
