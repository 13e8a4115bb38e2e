"""Named positions for what players complain of in Spades bots. Seats 0 and 2 are partners."""

import random

import pytest

import spades_agents
from positions import act, opening
from spades_agents.arena import evaluate
from spades_env import Rules
from spades_env.actions import action_name
from spades_env.cards import card_name, parse_cards
from spades_env.rules import PRESETS

HEURISTIC = spades_agents.load("heuristic")
WEAK = "8S 3S JH 6H 4H 2H 10D 5D 3D QC 7C 5C 2C"
HARMLESS = "4S 2S 7H 4H 3H 2H 6D 3D 2D 8C 5C 4C 2C"
STRONG = "AS KS QS 7S 3S AH 8H 3H KD 7D 9C 6C 4C"


def bid_with(hand, earlier, **start):
    own = list(parse_cards(hand))
    rest = [card for card in range(52) if card not in own]
    deal = [rest[0::3], rest[1::3], rest[2::3]]
    deal.insert(len(earlier.split()), own)
    game = act(opening(deal=deal, **start), earlier)
    return HEURISTIC.act(game.view(game.turn)) - 52


def card_in(hands, bids, tricks, trick="", leader=0, voids=(0, 0, 0, 0), rules="standard"):
    """The card chosen in an ending with these hands, after the cards of `trick`."""
    game = act(opening(rules), bids)
    table, held = game.tables, [sum(1 << card for card in parse_cards(hand)) for hand in hands]
    table["hand"][0, :4], table["tricks"][0, :4], table["voids"][0, :4] = held, tricks, voids
    table["gone"], table["plays"] = 2**52 - 1 - sum(held), 4 * sum(tricks)
    table["broken"], table["turn"] = True, leader
    assert {len(parse_cards(hand)) for hand in hands} == {13 - sum(tricks)}
    act(game, trick)
    return card_name(HEURISTIC.act(game.view(game.turn)))


LAST_TO_PLAY = ["AH 3H 4D", "9H 8D 9D", "2H 2D 3D", "10H JD QD"]


def test_takes_the_trick_its_contract_needs_though_partners_nil_is_safe():
    assert card_in(LAST_TO_PLAY, "4 4 nil 4", (3, 4, 0, 3), "9H 2H 10H", leader=1) == "A♥"


def test_overtakes_a_nil_partner():
    hands = ["KH 3H 4D", "4H 8D 9D", "9H 2D 3D", "5H JD QD"]
    assert card_in(hands, "3 4 nil 3", (3, 4, 0, 3), "4H 9H 5H", leader=1) == "K♥"


@pytest.mark.parametrize(("own_bid", "card"), [(2, "3♥"), (5, "A♥")])
def test_ducks_under_a_nil_unless_that_loses_its_own_contract(own_bid, card):
    assert card_in(LAST_TO_PLAY, f"{own_bid} 3 3 nil", (2, 5, 3, 0), "9H 2H 10H", leader=1) == card


def test_takes_a_bag_to_set_the_opponents():
    assert card_in(LAST_TO_PLAY, "3 4 2 4", (3, 3, 2, 2), "9H 2H 10H", leader=1) == "A♥"


def test_ducks_when_its_contract_is_safe_and_no_set_is_on():
    assert card_in(LAST_TO_PLAY, "3 3 2 2", (3, 3, 2, 2), "9H 2H 10H", leader=1) == "3♥"


def test_does_not_duck_when_bags_are_free():
    rules = Rules(bag_penalty=0)
    assert card_in(LAST_TO_PLAY, "3 3 2 2", (3, 3, 2, 2), "9H 2H 10H", leader=1, rules=rules) == "A♥"


def test_plays_high_in_third_seat_when_it_needs_the_trick():
    hands = ["KH 7H 4D", "QH 8D 9D", "2H 2D 3D", "5H AH QD"]
    assert card_in(hands, "4 3 2 2", (3, 3, 2, 2), "2H 5H", leader=2) == "K♥"


def test_does_not_lead_trumps_when_both_opponents_have_none():
    hands = ["AS 4D 5C", "8D 9D 9C", "KS 2D 3C", "JD QD JC"]
    assert card_in(hands, "5 3 2 2", (3, 3, 2, 2), voids=(0, 8, 0, 8)) != "A♠"


def test_bids_more_opposite_a_nil():
    hands = [" ".join(map(card_name, opening(episode=n).hands[0])) for n in range(100)]
    more = [bid_with(hand, "nil 3") - bid_with(hand, "3 3") for hand in hands if bid_with(hand, "3 3")]
    assert min(more) == 0
    assert sum(more) > len(more) / 4


def test_does_not_bid_nil_after_its_partner_has():
    assert bid_with(HARMLESS, "3 3") == 0
    assert bid_with(HARMLESS, "nil 3") > 0


def test_bids_nil_on_a_weak_hand_when_partner_bid_eight():
    assert bid_with(WEAK, "8 2") == 0


def test_bidding_last_it_bids_what_wins_the_game():
    usual = bid_with(STRONG, "2 2 2")
    assert bid_with(STRONG, "2 2 2", scores=(300, 500 - 10 * (2 + usual + 1))) == usual + 1


@pytest.mark.parametrize(("scores", "choice"), [((0, 120), "look"), ((100, 460), "blind nil")])
def test_with_no_cards_to_pass_it_goes_blind_only_when_the_game_is_slipping_away(scores, choice):
    game = opening(Rules.preset("blind-nil", blind_nil_pass=0), scores=scores)
    assert action_name(game.rules, HEURISTIC.act(game.view(0))).startswith(choice)


@pytest.mark.parametrize(
    ("changes", "earlier", "choice"),
    [
        ({"blind_nil_pass": 4}, "", "blind nil"),
        ({"blind_nil_pass": 2}, "", "blind nil"),
        ({"blind_nil_pass": 1}, "", "look"),
        ({"blind_nil_pass": 0}, "", "look"),
        ({"blind_nil_pass": 1}, "look 6 look 2", "blind nil"),
        ({"blind_nil_pass": 1}, "look 2 look 2", "look"),
        ({"blind_nil_pass": 4}, "look nil look 2", "look"),
        ({"blind_nil_pass": 4, "nil_points": 20}, "", "look"),
        ({"blind_nil_pass": 2, "nil_pass": 4}, "", "look"),
    ],
)
def test_at_level_scores_it_weighs_the_cards_passed_its_partners_bid_and_the_stake(changes, earlier, choice):
    game = act(opening(Rules(blind_nil=True, blind_nil_behind=0, **changes)), earlier)
    assert action_name(game.rules, HEURISTIC.act(game.view(game.turn))).startswith(choice)


def test_bids_nil_with_high_spades_only_if_it_can_pass_them():
    hand = "AS KS 7H 4H 3H 2H 6D 3D 2D 8C 5C 4C 2C"
    assert bid_with(hand, "3 3") > 0
    assert bid_with(hand, "3 3", rules=Rules(nil_pass=1)) > 0
    assert bid_with(hand, "3 3", rules=Rules(nil_pass=2)) == 0


def test_first_to_bid_under_suicide_it_takes_the_nil_when_it_has_no_spades():
    rng = random.Random(0)
    hands = [" ".join(map(card_name, rng.sample(range(39), 13))) for _ in range(123)]
    assert [hand for hand in hands if bid_with(hand, "", rules="suicide")] == []
    assert bid_with(STRONG, "", rules="suicide") >= 4


def test_after_a_blind_nil_it_passes_its_worst_cards_and_gets_harmless_ones():
    own = list(parse_cards("AS KS 7H 4H 3H 2H 6D 3D 2D 8C 5C 4C 3C"))
    rest = [card for card in range(52) if card not in own]
    game = opening("blind-nil", scores=(0, 200), deal=[own, rest[1::3], rest[0::3], rest[2::3]])
    act(game, "blind 3 3 3")
    while game.phase == "pass":
        game.step(HEURISTIC.act(game.view(game.turn)))
    assert set(game.view(0).passed) == set(parse_cards("AS KS"))
    assert "2♣" in map(card_name, game.view(0).received)


@pytest.mark.parametrize("preset", PRESETS)
def test_outplays_the_simpler_agents_under_every_preset(preset):
    if Rules.preset(preset).max_hands == 1:  # one short hand is mostly luck
        for other in ("random", "greedy"):
            assert evaluate("heuristic", other, games=4000, seed=1, rules=preset).margin_per_hand_ci[0] > 0
        return
    assert evaluate("heuristic", "random", games=120, seed=1, rules=preset).win_rate >= 0.85
    against_greedy = evaluate("heuristic", "greedy", games=240, seed=1, rules=preset)
    assert against_greedy.win_rate_ci[0] > against_greedy.equal_win_rate
