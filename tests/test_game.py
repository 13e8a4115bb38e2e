"""`Game`: seeds, chosen positions, copies and refusals."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from scipy.stats import chisquare

from positions import act, finish_hand, on_lead, opening, play_randomly
from spades_env import Game, IllegalAction, InputError, Rules
from spades_env.cards import card_names
from test_rules import ONE_SUIT_EACH, THREE_SPADES


def state(game):
    return game.tables.tobytes(), len(game.history)


def deals(game, seed):
    return [finish_hand(game, seed).history[-1].deal for _ in range(3)]


def test_deals_depend_on_the_seed_and_not_on_the_play():
    first = deals(Game(seed=7), seed=1)
    assert first == deals(Game(seed=7), seed=2)
    assert len(set(first)) == 3


def test_each_seed_table_and_episode_has_its_own_deal():
    games = [Game(seed=7), Game(seed=8), Game(seed=7, table=1), Game(seed=7, episode=1), Game(), Game()]
    assert len({game.hands for game in games}) == len(games)


def test_cards_and_the_first_deal_go_to_every_seat_alike():
    games = [Game(seed=seed) for seed in range(2000)]
    places = Counter((seat, card) for game in games for seat, hand in enumerate(game.hands) for card in hand)
    assert chisquare(list(places.values()), ddof=54).pvalue > 0.001
    assert chisquare(np.bincount([game.dealer for game in games], minlength=4)).pvalue > 0.001


def test_a_chosen_start_is_used_and_later_deals_come_from_the_seed():
    game = Game(seed=7, deal=ONE_SUIT_EACH, dealer=3, scores=(140, -47), bags=(9, 3))
    assert [list(hand) for hand in game.hands] == ONE_SUIT_EACH
    assert (game.turn, game.scores, game.bags) == (0, (140, -47), (9, 3))
    assert finish_hand(game).hands == finish_hand(Game(seed=7)).hands


@pytest.mark.parametrize("deal", [np.array(THREE_SPADES), [card_names(hand) for hand in THREE_SPADES]])
def test_a_deal_may_be_an_array_or_card_names(deal):
    assert [list(hand) for hand in Game(deal=deal).hands] == THREE_SPADES


@pytest.mark.parametrize(
    "clone", [Game.copy, copy.copy, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))]
)
@pytest.mark.parametrize(("rules", "steps"), [("standard", 66), ("two-player", 5), ("six-player", 15)])
def test_a_copy_made_mid_trick_is_independent_and_has_the_same_future(clone, rules, steps):
    game = play_randomly(Game(rules, 3), steps)
    assert game.trick or game.phase == "draw"
    before, twin = state(game), clone(game)
    play_randomly(twin, 150, seed=5)
    assert state(game) == before
    assert state(play_randomly(game, 150, seed=5)) == state(twin)
    assert [hand.actions for hand in game.history] == [hand.actions for hand in twin.history]


@pytest.mark.parametrize("action", [np.int8(55), np.uint64(55), np.array(55)])
def test_an_action_may_be_any_kind_of_integer(action):
    game = opening()
    game.step(action)
    assert game.bids[0] == 3


@pytest.mark.parametrize(
    ("game", "action", "message"),
    [
        (opening, 3, "your turn to bid.*nearest legal action is 52"),
        (opening, 66, "out of range.*0 to 65.*nearest legal action is 65"),
        (opening, -1, "out of range"),
        (opening, 55 + 256, "out of range"),
        (opening, 10**30, "out of range"),
        (opening, 54.6, "whole number.*nearest legal action is 55"),
        (opening, 55.0, "whole number"),
        (opening, float("nan"), "whole number"),
        (opening, True, "whole number"),
        (opening, None, "whole number"),
        (opening, "nil", "whole number"),
        (opening, np.array([55, 56]), "whole number"),
        (lambda: act(opening(), "9 1"), 57, "cap_team_bid.*nearest legal action is 56"),
        (lambda: act(opening(Rules(min_team_bid=4)), "1 1"), 54, "min_team_bid"),
        (lambda: opening("whiz", deal=THREE_SPADES), 54, r"count of spades \(3\) or nil"),
        (lambda: opening("mirrors", deal=THREE_SPADES), 52, r"count of spades \(3\)"),
        (lambda: opening("suicide"), 54, "4 or more"),
        (lambda: opening("two-player"), 52, "keep the top card"),
        (lambda: opening("blind-nil", scores=(0, 100)), 52, "look at your cards"),
        (lambda: act(opening("blind-nil", scores=(0, 100)), "blind 1 1 1"), 52, "pass a card"),
        (lambda: on_lead("as 3h"), 51, "broken.*3♥"),
        (lambda: on_lead("as 3h"), 0, "don't hold the 2♣"),
        (lambda: on_lead("as 3h"), 55, "bidding is over"),
        (lambda: act(on_lead("9h", "3h as"), "9h"), 51, "follow suit.*hearts"),
        (lambda: finish_hand(opening(Rules(max_hands=1))), 0, "game is over"),
    ],
)
def test_an_illegal_action_names_the_rule_and_changes_nothing(game, action, message):
    game = game()
    before = state(game)
    with pytest.raises(IllegalAction, match=message):
        game.step(action)
    assert state(game) == before


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"deal": ONE_SUIT_EACH[:3]}, "4 seats, and has 3"),
        ({"deal": [range(12), *ONE_SUIT_EACH[1:]]}, "seat 0 12 cards, not 13"),
        ({"deal": [[*range(39, 51), 0], *ONE_SUIT_EACH[1:]]}, "too many of 2♣ and lacks A♠"),
        ({"deal": [range(40, 53), *ONE_SUIT_EACH[1:]]}, "0 to 51, not 52"),
        ({"deal": ["as kx", *ONE_SUIT_EACH[1:]]}, "'kx' is not a card"),
        ({"deal": list(range(52))}, "stock of a two-player draw"),
        ({"rules": "two-player", "deal": ONE_SUIT_EACH[:2]}, "the stock"),
        ({"rules": "three-player", "deal": np.arange(51).reshape(3, 17)}, "too many of 2♣"),
        ({"dealer": 4}, "dealer.*0 to 3"),
        ({"scores": (1, 2, 3)}, "scores needs 2"),
        ({"scores": (1.5, 0)}, r"scores\[0\]"),
        ({"bags": (10, 0)}, "0 to 9"),
        ({"rules": "casual", "bags": (1, 0)}, "bag_penalty=0"),
        ({"seed": -1}, "seed"),
        ({"seed": 1.5}, "seed"),
    ],
)
def test_an_impossible_start_is_refused(start, message):
    with pytest.raises(InputError, match=message):
        Game(**start)


def test_a_finished_game_has_no_turn_and_no_legal_action():
    game = finish_hand(opening(Rules(max_hands=1)))
    assert (game.is_over, game.turn, game.legal_actions, game.view(0).legal_actions) == (True, None, (), ())
