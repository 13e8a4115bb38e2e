"""Exact endings, against plain minimax and against DDS."""

import random

import pytest

from random_rules import random_rules
from spades_agents import load
from spades_agents.solver import MAX_CARDS, solve
from spades_agents.solver._search import new_memory
from spades_env import Game, InputError, Rules
from spades_env.rules import PRESETS


def minimax(game):
    team, margins = game.turn % 2, {}
    for action in game.legal_actions:
        later = game.copy()
        later.step(action)
        if later.history:
            margins[action] = later.history[0].points[team] - later.history[0].points[1 - team]
        else:
            margins[action] = max(minimax(later).values()) * (1 if later.turn % 2 == team else -1)
    return margins


def ending(rules, seed, cards, bags=None):
    """Random play after low bids, so that nils and contracts are often still open."""
    game, rng = Game(rules, seed, bags=bags), random.Random(seed)
    while game.phase != "play" or game.rules.players * game.rules.hand_size - len(game.plays) > cards:
        game.step(rng.choice(game.legal_actions[: 5 if game.phase == "bid" else None]))
    return game


def agrees(rules, seed, cards=9):
    cards = (cards if rules.players > 2 else 5) + seed % 4
    game = ending(rules, seed, cards, [rules.bag_limit - 1, 0] if rules.bag_penalty else None)
    assert solve(game) == minimax(game), (rules, seed)


@pytest.mark.parametrize("preset", [name for name in PRESETS if Rules.preset(name).teams == 2])
def test_every_preset_agrees_with_minimax(preset):
    for seed in range(4):
        agrees(Rules.preset(preset), seed)


@pytest.mark.parametrize("cards", [7, pytest.param(12, marks=pytest.mark.slow)])
def test_random_rules_agree_with_minimax(cards):
    rng = random.Random(1)
    for seed, rules in enumerate(
        [each for each in (random_rules(rng) for _ in range(120)) if each.teams == 2]
    ):
        agrees(rules, seed, cards)


@pytest.mark.parametrize(
    "rules",
    [
        "tiny",
        Rules(players=2, hand_size=2),
        Rules(hand_size=1, nil_pass=1),
        Rules(hand_size=1, blind_nil=True, blind_nil_behind=0, blind_nil_pass=1),
    ],
)
def test_a_small_game_is_solved_from_its_first_decision(rules):
    for seed in range(3):
        assert solve(game := Game(rules, seed)) == minimax(game)


def test_passes_in_any_order_agree_with_minimax():
    game = Game(Rules(hand_size=2, nil_pass=2), 4)
    for bid in (0, 1, 2):
        game.step(52 + bid)
    game.step(53)
    assert game.phase == "pass" and solve(game) == minimax(game)


@pytest.mark.parametrize("limit", ["MAX_POSITIONS", "MAX_POSITIONS_BEFORE_PLAY"])
def test_one_budget_covers_every_line_of_bids_and_passes(monkeypatch, limit):
    monkeypatch.setattr(f"spades_agents.solver.{limit}", 1000)
    with pytest.raises(InputError, match="limit of 1,000 positions"):
        solve(Game(Rules(hand_size=3, nil_pass=3), 1))


@pytest.mark.parametrize("seed", range(20))
def test_where_only_tricks_count_it_agrees_with_dds(seed):
    from endplay.dds import solve_board
    from endplay.types import Deal, Denom, Player

    game, greedy = Game(Rules(bag_penalty=0, spades_broken_by="nothing"), seed), load("greedy")
    while len(game.plays) < 24:
        game.step(53 if game.phase == "bid" else greedy.act(game.view(game.turn)))
    suits = [
        ".".join(
            "".join("23456789TJQKA"[card % 13] for card in hand[::-1] if card // 13 == suit)
            for suit in (3, 2, 1, 0)
        )
        for hand in game.hands
    ]
    deal = Deal("N:" + " ".join(suits), first=Player(game.turn), trump=Denom.spades)
    taken, expected = sum(game.tricks[game.turn % 2 :: 2]), {}

    def points(tricks):
        return 18 + tricks if tricks >= 2 else -20

    for card, more in solve_board(deal):
        number = 13 * (3 - card.suit) + "23456789TJQKA".index(card.rank.abbr)
        expected[number] = points(taken + more) - points(13 - taken - more)
    assert solve(game) == expected


@pytest.mark.parametrize(
    ("game", "words"),
    [
        (Game(seed=0), "limit before the play begins is 12"),
        (ending("standard", 0, 41), "41 cards to play, and the limit is 40"),
        (Game("solo", 0), "two teams"),
        (Game(seed=0).view(0), "sample_game"),
    ],
)
def test_what_cannot_be_solved_is_refused(game, words):
    with pytest.raises(InputError, match=words):
        solve(game)


def test_a_search_past_the_limit_of_positions_is_refused(monkeypatch):
    monkeypatch.setattr("spades_agents.solver.MAX_POSITIONS", 100)
    with pytest.raises(InputError, match="limit of 100 positions"):
        solve(ending("standard", 0, 28))


@pytest.mark.parametrize("players", [2, 4, 6, 8])
def test_memory_is_bounded_when_every_seat_bid_nil(players):
    game = Game(Rules(players=players, teams=2), 0)
    game.tables["bids"] = 0
    assert sum(part.nbytes for part in new_memory(game.tables, game.rules, MAX_CARDS)) < 120e6
