"""Cards and actions as people type them."""

import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spades_env import InputError, Rules
from spades_env.actions import action_name, parse_action
from spades_env.cards import card_name, parse_card, parse_cards
from spades_env.rules import PRESETS

NEAR_MISSES = st.text("0123456789tjqkaTJQKAcdhsCDHS♣♦♥♠♤ ,\ufe0f\n²٣nilb", max_size=5)


def test_cards_are_numbered_by_suit_and_then_rank():
    assert [card_name(card) for card in (0, 12, 13, 34, 49, 51)] == ["2♣", "A♣", "2♦", "10♥", "Q♠", "A♠"]


@pytest.mark.parametrize("text", ["10h", "th", "TH", "10♥", "♥10", "h10", " 10 h ", "10♡", "10♥\ufe0f"])
def test_a_card_can_be_typed_in_many_ways(text):
    assert parse_card(text) == 34


@pytest.mark.parametrize("text", ["", "q", "s", "1h", "11h", "qx", "qss", "qs kh", "٣h", "q" * 10_000])
def test_what_is_not_a_card_is_refused_briefly_with_examples(text):
    with pytest.raises(InputError, match=r"^.{2,40} is not a card.*qs"):
        parse_card(text)


@pytest.mark.parametrize("number", [-1, 66, 1.0, None])
def test_a_number_that_is_no_card_or_action_has_no_name(number):
    with pytest.raises(InputError, match="0 to 51"):
        card_name(number)
    with pytest.raises(InputError, match="0 to 65"):
        action_name(Rules(), number)


def test_a_list_of_cards_is_separated_by_spaces_or_commas():
    assert parse_cards(" 2c,A♠, th\n") == [0, 51, 34]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_action_is_read_back_from_its_name(preset):
    rules = Rules.preset(preset)
    actions = range(rules.num_actions)
    assert [parse_action(rules, action_name(rules, action).upper()) for action in actions] == list(actions)


@pytest.mark.parametrize(("text", "action"), [("nil", 52), ("0", 52), (" Bid  3", 55), ("13", 65), ("3c", 1)])
def test_a_bare_number_is_a_bid(text, action):
    assert parse_action(Rules(), text) == action


@pytest.mark.parametrize("text", ["14", "-1", "2.5", "keep", "blind nil", ""])
def test_an_action_that_these_rules_lack_is_refused(text):
    with pytest.raises(InputError, match=r"not an action.*1 to 13"):
        parse_action(Rules(), text)


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.text() | NEAR_MISSES)
def test_any_text_gives_an_action_or_a_printable_refusal(text):
    rules = Rules(players=2)
    try:
        assert 0 <= parse_action(rules, text) < rules.num_actions
    except InputError as error:
        assert str(error).isprintable()
    with contextlib.suppress(InputError):
        assert parse_card(text) == parse_action(rules, text) < 52
    with contextlib.suppress(InputError):
        assert set(parse_cards(text)) <= set(range(52))
