"""Count the cards that a player would wince at, in a network's self-play, and measure what they cost.

    python benchmarks/blunders.py [--hands N] [--seed S] [NETWORK ...]

A card at trick 12 is dominated if, with best play after it, it is no better than the seat's other card in any
layout of the unseen cards and worse in some. The count is for the network alone, before its agent's
tie-break replaces those cards.

The other counts are of a seat that plays last. It trumps on a team short of its contract that has no nil
alive, or it takes its first trick on a nil although it could duck. The gain is that of the hand played out,
over the cheapest trump, the best discard or the best duck, in points of the network's own objective.
"""

import argparse

import numpy as np
from numpy.typing import NDArray

import spades_agents
from spades_agents.compiled.choices import MAX_CHOICES
from spades_agents.compiled.rollouts import play_out, points_for_a_win, worth
from spades_agents.network.dominance import is_dominated
from spades_agents.network.forward import best_of, value_choices
from spades_agents.network.packing import Floats, Packed
from spades_agents.scripted.counting import Tuning, Tunings
from spades_agents.scripted.tuning import tuning_for
from spades_env import Rules
from spades_env.cards import SPADES
from spades_env.engine.bits import bit, has, lowest, without_lowest
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.score import team_progress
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

HIGH_TRUMP, ON_PARTNER, BROKEN_NIL, DOMINATED = KINDS = range(4)
CHANCES, TIMES, GAIN, SQUARED_GAIN = range(4)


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
def ruff_kind(table: Table, rules: Rulebook, actions: Ints, values: Floats, n: int) -> tuple[int, int, int]:
    """The kind of chance that the last seat has, the cards that look wrong, and the usual card."""
    contract, counted, _ = team_progress(table, rules, table.turn % 2)
    has_nil = False
    for seat in range(table.turn % 2, 4, 2):
        has_nil |= is_nil(table, rules, seat) and table.tricks[seat] == 0
    if counted >= contract or has_nil or table.led == SPADES:
        return HIGH_TRUMP, 0, 0
    trumps, discard = 0, -1
    for index in range(n):
        if suit_of(rules, actions[index]) == SPADES:
            trumps |= bit(actions[index]) & beaters(rules, table.led, table.best_card)
        elif suit_of(rules, actions[index]) != table.led and (discard < 0 or values[index] > values[discard]):
            discard = index
    if table.best_seat % 2 == table.turn % 2:
        return ON_PARTNER, trumps if discard >= 0 else 0, actions[max(discard, 0)]
    return HIGH_TRUMP, without_lowest(trumps), lowest(trumps)


@inner
def nil_kind(table: Table, rules: Rulebook, actions: Ints, values: Floats, n: int) -> tuple[int, int, int]:
    """As `ruff_kind`, for a seat whose nil is alive."""
    winners, duck = 0, -1
    for index in range(n):
        if has(beaters(rules, table.led, table.best_card), actions[index]):
            winners |= bit(actions[index])
        elif duck < 0 or values[index] > values[duck]:
            duck = index
    return BROKEN_NIL, winners if duck >= 0 else 0, actions[max(duck, 0)]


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
            card = actions[best_of(values, n)]
            if n == 2:
                tally[DOMINATED, TIMES] += is_dominated(table, rules, card, actions[0] + actions[1] - card)
            if table.phase == PLAY and n > 1 and table.trick_size == 3:
                if is_nil(table, rules, table.turn) and table.tricks[table.turn] == 0:
                    kind, odd, usual = nil_kind(table, rules, actions, values, n)
                else:
                    kind, odd, usual = ruff_kind(table, rules, actions, values, n)
                tally[kind, CHANCES] += odd != 0
                if has(odd, card):
                    gained = gain(table, rules, tunings[0], nets, card, usual)
                    tally[kind, TIMES] += 1
                    tally[kind, GAIN] += gained
                    tally[kind, SQUARED_GAIN] += gained * gained
            is_over = step(table, rules, card)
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
    print("| network | dominated, in 1,000 hands | trumps high | trumps partner's winner | breaks its nil |")
    print("|---|--:|--:|--:|--:|")
    for name in args.networks:
        tally, nets = np.zeros((len(KINDS), 4)), spades_agents.load(name).packed
        play(rulebook(rules), tuning_for(rules), nets, args.seed, args.hands, tally)
        dominated = 1000 * tally[DOMINATED, TIMES] / args.hands
        print(f"| `{name}` | {dominated:.1f} |", " | ".join(map(describe, tally[:DOMINATED])), "|")
