"""The rule book, clause by clause: dealing, bidding and play."""

import pytest

from positions import act, finish_hand, legal, on_lead, opening
from spades_env import Game, Rules
from spades_env.cards import card_names, parse_cards

ONE_SUIT_EACH = [list(range(13 * suit, 13 * suit + 13)) for suit in (3, 0, 1, 2)]
"""Seat 0 holds the spades."""
THREE_SPADES = [
    [*range(10), 39, 40, 41],
    [10, 11, 12, *range(42, 52)],
    list(range(13, 26)),
    list(range(26, 39)),
]
"""Seat 0 holds three spades, seat 1 ten."""


def bids(low, high):
    return " ".join(str(bid or "nil") for bid in range(low, high + 1))


def test_the_dealers_left_bids_first_and_leads_first():
    game = Game(seed=0, dealer=1)
    for seat in (2, 3, 0, 1):
        assert (game.phase, game.turn) == ("bid", seat)
        act(game, "3")
    assert (game.phase, game.turn) == ("play", 2)


def test_the_deal_passes_to_the_left():
    game = Game(seed=0, dealer=2)
    assert [finish_hand(game).dealer for _ in range(3)] == [3, 0, 1]


def test_a_bid_runs_from_nil_to_13_and_need_not_top_the_last():
    assert legal(act(opening(), "9")) == bids(0, 13)


def test_you_must_follow_suit():
    assert legal(act(on_lead("9h", "3h as"), "9h")) == "3♥"


def test_you_may_play_anything_when_you_cannot_follow():
    assert legal(act(on_lead("9c", "3h as"), "9c")) == "3♥ A♠"


@pytest.mark.parametrize(
    ("cards", "winner"), [("9c kc 2s ad", 2), ("9c kc ah ad", 1), ("2c 3s as ks", 2), ("2c ad ah kd", 0)]
)
def test_the_highest_spade_wins_else_the_highest_of_the_suit_led_and_the_winner_leads(cards, winner):
    game = act(on_lead(*cards.split()), cards)
    assert (game.turn, game.tricks[winner], sum(game.tricks)) == (winner, 1, 1)


def test_spades_cannot_be_led_until_broken():
    assert legal(on_lead("as 3h")) == "3♥"


def test_spades_can_be_led_by_someone_who_holds_nothing_else():
    assert legal(on_lead("4s 9s")) == "4♠ 9♠"


def test_spades_can_be_led_once_one_has_been_played():
    assert legal(act(on_lead("9c", "2s as 3h", "2c", "3c"), "9c 2s 2c 3c")) == "3♥ A♠"


def test_spades_are_unbroken_again_in_the_next_hand():
    assert not finish_hand(opening()).spades_broken


@pytest.mark.parametrize(
    ("cards", "broken"),
    [
        ("9c 2s", False),
        ("9c qs", True),
        ("9c 2h", True),
        ("9h 2h", False),
        ("qs 2s", False),
        ("9c 2d", False),
    ],
)
def test_heart_or_queen_breaks_spades_only_off_suit(cards, broken):
    game = on_lead(*cards.split(), rules=Rules(spades_broken_by="heart_or_queen"))
    assert act(game, cards).spades_broken == broken


def test_spades_may_always_be_led_when_nothing_has_to_break_them():
    assert legal(on_lead("as 3h", rules=Rules(spades_broken_by="nothing"))) == "3♥ A♠"


def test_a_teams_bids_are_capped_at_the_tricks_in_a_hand():
    assert legal(act(opening(), "9 1")) == bids(0, 4)
    assert legal(act(opening("casual"), "9 1")) == bids(0, 13)


def test_min_team_bid_falls_on_the_teams_last_bidder():
    game = opening(Rules(min_team_bid=4))
    assert legal(game) == bids(0, 13)
    assert legal(act(game, "1 5")) == bids(3, 12)
    assert legal(act(game, "3")) == bids(0, 8)


def test_min_team_bid_rules_out_nil_for_someone_playing_alone():
    assert legal(opening(Rules(teams=4, min_team_bid=1))) == bids(1, 13)


def test_whiz_is_your_count_of_spades_or_nil():
    game = opening("whiz", deal=THREE_SPADES)
    assert [legal(game), legal(act(game, "3")), legal(act(game, "nil"))] == ["nil 3", "nil 10", "nil"]


def test_mirrors_is_your_count_of_spades():
    game = opening("mirrors", deal=THREE_SPADES)
    assert [legal(game), legal(act(game, "3")), legal(act(game, "10"))] == ["3", "10", "nil"]


def test_in_suicide_one_partner_bids_nil_and_the_other_four_or_more():
    game = opening("suicide")
    assert legal(game) == f"nil {bids(4, 13)}"
    assert [legal(act(game, "nil 5")), legal(act(game, "4"))] == [bids(4, 13), "nil"]


@pytest.mark.parametrize(("scores", "phase"), [((0, 100), "blind"), ((1, 100), "bid"), ((100, 0), "bid")])
def test_blind_nil_is_for_a_team_that_trails_by_enough(scores, phase):
    assert opening("blind-nil", scores=scores).phase == phase


def test_a_team_trails_by_its_gap_to_the_leader():
    game = opening(Rules(players=6, blind_nil=True), scores=(50, 0, 100))
    assert [game.phase, act(game, "1").phase] == ["bid", "blind"]


def test_a_team_has_one_blind_nil():
    assert act(opening("blind-nil", scores=(0, 100)), "blind 3").phase == "bid"
    assert act(opening("blind-nil", scores=(0, 100)), "look 3 3").phase == "blind"


def test_a_last_bidder_cannot_go_blind_below_min_team_bid():
    rules = Rules(blind_nil=True, min_team_bid=4)
    assert act(opening(rules, scores=(0, 100)), "look 3 3").phase == "bid"
    assert act(opening(rules, scores=(0, 100)), "look 4 3").phase == "blind"


def test_after_the_bidding_the_blind_seat_passes_two_cards_and_gets_two_back():
    game = act(opening("blind-nil", scores=(0, 100), deal=ONE_SUIT_EACH), "blind 3 3 3")
    assert (game.phase, game.turn) == ("pass", 0)
    assert act(game, "as ks").turn == 2
    act(game, "2d ks")
    assert (game.phase, game.turn) == ("play", 0)
    assert card_names(game.hands[0]) == "2♦ 2♠ 3♠ 4♠ 5♠ 6♠ 7♠ 8♠ 9♠ 10♠ J♠ Q♠ K♠"
    assert card_names(game.hands[2]) == "3♦ 4♦ 5♦ 6♦ 7♦ 8♦ 9♦ 10♦ J♦ Q♦ K♦ A♦ A♠"


@pytest.mark.parametrize(
    ("players", "teams", "cards_each", "left_out"),
    [
        (2, 2, 13, ""),
        (3, 3, 17, "2c"),
        (4, 2, 13, ""),
        (5, 5, 10, "2c 2d"),
        (6, 3, 17, "2c"),
        (7, 7, 14, "2c 2d 2h"),
        (8, 4, 13, ""),
    ],
)
def test_each_table_has_its_deck_hand_size_and_usual_teams(players, teams, cards_each, left_out):
    rules = Rules(players=players)
    one_deck = [card for card in range(52) if card not in parse_cards(left_out)]
    assert list(rules.deck) == sorted(one_deck * (2 if players >= 6 else 1))
    assert rules.teams == teams
    game = act(opening(rules), "keep " * 26 if players == 2 else "")
    assert [len(hand) for hand in game.hands] == [cards_each] * players
    assert legal(game) == bids(0, cards_each)


def test_two_players_draw_in_turn_keeping_one_card_of_each_two():
    game = opening("two-player", deal=range(52))
    assert (game.phase, game.turn, legal(game)) == ("draw", 0, "keep discard")
    act(game, "keep discard")
    assert game.hands == ((0,), (3,))
    assert (game.view(0).discards, game.view(1).discards, game.view(0).offered) == ((1,), (2,), 4)


@pytest.mark.parametrize(("option", "winner"), [("later", 3), ("earlier", 1)])
def test_which_of_two_identical_cards_wins(option, winner):
    cards = "3c ac 4c ac 5c 6c"
    game = on_lead(*cards.split(), rules=Rules(players=6, identical_card_wins=option))
    assert act(game, cards).turn == winner


@pytest.mark.parametrize(
    ("rules", "actions"), [("standard", 66), ("two-player", 68), ("blind-nil", 68), ("three-player", 70)]
)
def test_other_actions_come_after_the_last_bid(rules, actions):
    assert Rules.preset(rules).num_actions == actions
