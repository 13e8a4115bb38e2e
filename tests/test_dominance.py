"""The networks' tie-break at the last trick but one, against minimax in every layout that the seat allows."""

import contextlib
import itertools
import random

import numpy as np
import pytest

from networks import untrained
from spades_agents import load
from spades_agents.compiled.choices import MAX_CHOICES
from spades_agents.network.forward import value_tables
from spades_env import Game, InputError, Rules, make_view
from spades_env.cards import parse_card
from spades_env.engine.table import rulebook


def margin(game, card, team, bag_cost):
    later = game.copy()
    later.step(card)
    if not later.history:
        best = max if later.turn % 2 == team else min
        return best(margin(later, action, team, bag_cost) for action in later.legal_actions)
    hand = later.history[0]
    points = [hand.points[each] - bag_cost * (hand.bags[each] - hand.bags_before[each]) for each in (0, 1)]
    return points[team] - points[1 - team]


def layouts(view):
    unseen = set(view.rules.pack.cards) - set(view.hand) - {card for _, card in view.plays}
    seats = [seat for seat in range(4) if seat != view.seat]
    places = seats + [seat for seat in seats if seat not in dict(view.trick)]
    for owners in sorted(set(itertools.permutations(places))):
        owned = list(zip(owners, unseen, strict=True))
        with contextlib.suppress(InputError):
            yield view.sample_game(0, {seat: [card for who, card in owned if who == seat] for seat in seats})


def is_dominated(view, card, other):
    is_worse, team, costs = False, view.team, (0, view.rules.bag_penalty / view.rules.bag_limit)
    for game in layouts(view):
        gain = max(margin(game, card, team, cost) - margin(game, other, team, cost) for cost in costs)
        if gain > 0:
            return False
        is_worse |= gain < 0
    return is_worse


def networks_own_card(agent, view):
    actions, values = np.zeros((1, MAX_CHOICES), np.int64), np.full((1, MAX_CHOICES), -np.inf, np.float32)
    value_tables(view.tables, rulebook(view.rules), agent.packed, np.zeros(1, np.int64), actions, values)
    return actions[0, values.argmax()]


def choices_at_the_end(rules, hands):
    """Random play after low bids, so that nils and contracts are often still open."""
    for seed in range(hands):
        bags = [seed % rules.bag_limit if rules.bag_penalty else 0] * rules.teams
        game, rng = Game(rules, seed, bags=bags), random.Random(seed)
        while len(game.plays) < rules.players * (rules.hand_size - 1):
            is_late = game.phase == "play" and len(game.plays) >= rules.players * (rules.hand_size - 2)
            if is_late and len(game.legal_actions) == 2:
                yield game
            game.step(rng.choice(game.legal_actions[: 5 if game.phase == "bid" else None]))


@pytest.mark.parametrize("rules", [Rules(), Rules.preset("tiny-pairs"), Rules.preset("jokers")])
def test_exactly_the_dominated_cards_are_replaced(rules):
    agent, replaced = untrained(rules), []
    for game in choices_at_the_end(rules, 30):
        view = game.view(game.turn)
        own, played = networks_own_card(agent, view), agent.act(view)
        (other,) = set(view.legal_actions) - {own}
        replaced.append(is_dominated(view, own, other))
        assert played == (other if replaced[-1] else own)
        assert agent.values(view)[played] == 0
        assert agent.act_batch(rules, game.tables, np.zeros(1, np.int64)) == [played]
    assert 0 < sum(replaced) < len(replaced) / 2


@pytest.mark.parametrize(
    ("rules", "version"), [(Rules(), 1), (Rules.preset("solo"), 2), (Rules.preset("six-player"), 2)]
)
def test_older_networks_and_other_tables_play_the_networks_own_card(rules, version):
    agent = untrained(rules, version=version)
    for game in choices_at_the_end(rules, 30):
        view = game.view(game.turn)
        assert agent.act(view) == networks_own_card(agent, view)


def test_a_nil_is_covered_with_the_low_card_first():
    side_suits = "aX 2X 5X 8X kX 3X 6X 9X qX 4X 7X 10X"
    plays = " ".join(side_suits.replace("X", suit) for suit in "cdh")
    view = make_view("ks 8s", "9 nil 1 2", f"{plays} as 3s js 7s qs 4s jc 9s 2s 6s jd")
    agents = [load("pretrained-v2"), *(untrained(Rules(), seed) for seed in range(8))]
    assert {agent.act(view) for agent in agents} == {parse_card("8s")}
    assert parse_card("ks") in {networks_own_card(agent, view) for agent in agents}
