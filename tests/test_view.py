"""`View`: all that a seat may know, and nothing more."""

import pickle
import random

import pytest

from positions import act, every_position, on_lead, opening, play_randomly
from spades_env import Game, InputError
from spades_env.cards import CLUBS, DIAMONDS, HEARTS, parse_cards
from spades_env.rules import PRESETS
from test_rules import ONE_SUIT_EACH


def contents(view):
    """Everything that an agent could dig out of a view."""
    return pickle.dumps(view), str(view), view.seed, view


def behind(deal):
    return opening("blind-nil", scores=(0, 100), deal=deal)


def test_a_view_shows_the_public_record_and_its_own_cards():
    game = act(on_lead("9c 4d", "kc 5d", "2s 6d", "ad 7d"), "9c kc 2s ad 6d")
    view = game.view(3)
    assert (view.seat, view.team, view.dealer, view.turn) == (3, 1, 3, 3)
    assert list(view.hand) == list(view.legal_actions) == parse_cards("7d")
    assert view.plays == tuple(zip((0, 1, 2, 3, 2), parse_cards("9c kc 2s ad 6d"), strict=True))
    assert (view.last_trick, view.trick) == (view.plays[:4], view.plays[4:])
    assert (view.bids, view.tricks, view.voids) == ((1,) * 4, (0, 0, 1, 0), ((), (), (CLUBS,), (CLUBS,)))


def test_leading_an_unbroken_spade_shows_that_the_leader_holds_nothing_else():
    assert act(on_lead("4s 9s"), "4s").view(1).voids[0] == (CLUBS, DIAMONDS, HEARTS)


def test_bids_are_none_until_made_and_zero_for_nil():
    assert act(opening(), "nil 4").view(2).bids == (0, 4, None, None)


def test_a_view_is_a_value_that_later_play_does_not_change():
    game = play_randomly(Game(seed=1), 10)
    view, before = game.view(0), contents(game.view(0))
    play_randomly(game, 1)
    assert contents(view) == before
    assert len({view, pickle.loads(pickle.dumps(view)), game.view(0), game.view(1)}) == 3
    with pytest.raises(AttributeError):
        view.hand = ()


@pytest.mark.parametrize("seat", [-1, 4, 0.0, None])
def test_only_real_seats_have_views(seat):
    with pytest.raises(InputError, match=r"seat.*0 to 3"):
        Game().view(seat)


def test_other_seats_cards_leave_no_trace():
    spades, clubs, diamonds, hearts = ONE_SUIT_EACH
    one, other = opening(deal=ONE_SUIT_EACH), opening(deal=[spades, hearts, clubs, diamonds])
    assert contents(one.view(0)) == contents(other.view(0))
    assert one.view(1) != other.view(1)


def test_a_seat_that_may_go_blind_sees_no_cards_on_turn_or_off():
    one, other = behind(ONE_SUIT_EACH), behind(ONE_SUIT_EACH[::-1])
    for seat in (0, 2):
        assert one.view(seat).hand == ()
        assert contents(one.view(seat)) == contents(other.view(seat))
    assert len(one.view(1).hand) == 13


@pytest.mark.parametrize(("move", "cards_seen"), [("look", [13, 0]), ("blind", [13, 13])])
def test_cards_are_seen_once_blind_nil_is_no_longer_open(move, cards_seen):
    game = act(behind(ONE_SUIT_EACH), move)
    assert [len(game.view(seat).hand) for seat in (0, 2)] == cards_seen


def test_a_refusal_does_not_tell_a_blind_seat_its_cards():
    messages = set()
    for deal in (ONE_SUIT_EACH, ONE_SUIT_EACH[::-1]):
        with pytest.raises(InputError) as error:
            act(behind(deal), "as")
        messages.add(str(error.value))
    assert len(messages) == 1


def test_passed_cards_are_known_only_to_the_two_partners():
    one, other = (act(behind(ONE_SUIT_EACH), "blind 3 3 3") for _ in range(2))
    for moves in (("as", "2s"), ("ks", "3s"), ("2d", "3s"), ("3d", "ad")):
        act(one, moves[0])
        act(other, moves[1])
        assert [contents(one.view(seat)) == contents(other.view(seat)) for seat in range(4)] == [0, 1, 0, 1]
    assert list(one.view(0).passed) == list(one.view(2).received) == parse_cards("as ks")


def test_an_opponents_draws_and_choices_and_the_stock_leave_no_trace():
    rng = random.Random(0)
    theirs = [card for card in range(52) if card % 4 >= 2]
    swapped = dict(zip(theirs, rng.sample(theirs, len(theirs)), strict=True))
    one = opening("two-player", deal=range(52))
    other = opening("two-player", deal=[swapped.get(card, card) for card in range(52)])
    for _ in range(13):
        mine = rng.choice(("keep", "discard"))
        for moves in ((mine, mine), ("keep", "discard")):
            act(one, moves[0])
            act(other, moves[1])
            assert contents(one.view(0)) == contents(other.view(0))
    assert one.hands[1] != other.hands[1]


def test_the_next_card_of_the_stock_is_unseen_until_the_choice_is_made():
    one, other = opening("two-player", deal=range(52)), opening("two-player", deal=[0, *range(51, 0, -1)])
    assert contents(one.view(0)) == contents(other.view(0))
    assert (act(one, "keep").view(0).discards, act(other, "keep").view(0).discards) == ((1,), (51,))


@pytest.mark.parametrize("preset", PRESETS)
def test_a_view_holds_nothing_of_the_deals_to_come(preset):
    for game in every_position(preset):
        twin = game.copy()
        twin.tables["deal_key"] += 1
        assert pickle.dumps(twin.view(0)) == pickle.dumps(game.view(0))
