"""Prompts for language models, and their replies."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from positions import act, every_position, finish_hand, on_lead, opening
from random_rules import CHOICES
from spades_env import IllegalAction, InputError, Rules
from spades_env.actions import action_name
from spades_env.cards import card_name
from spades_env.rules import PRESETS
from spades_env.text import parse_reply, prompt, rules_in_brief

GAMES = {
    "play": lambda: act(on_lead("9c", "as qs ks 10h 3h ad"), "9c"),
    "follow": lambda: act(on_lead("9h", "as 3h"), "9h"),
    "bid": opening,
    "draw": lambda: opening("two-player"),
    "blind": lambda: opening("blind-nil", scores=(0, 100)),
}


def deciding(situation):
    game = GAMES[situation]()
    return game.view(game.turn)


@pytest.mark.parametrize("preset", PRESETS)
def test_every_prompt_has_the_rules_the_cards_and_moves_that_the_parser_reads_back(preset):
    for game in every_position(preset):
        view = game.view(game.turn)
        text = prompt(view)
        assert rules_in_brief(preset) in text
        assert all(card_name(card) in text for card in (*view.hand, *(card for _, card in view.plays)))
        moves = text.partition("Legal moves: ")[2].splitlines()[0].split(", ")
        assert (
            tuple(parse_reply(view, f"Let me think.\nMove: {move}") for move in moves) == view.legal_actions
        )


def test_a_view_in_words():
    game = act(on_lead("9c 4d", "kc 5d", "2s 6d", "ad 7d as"), "9c kc 2s ad 6d")
    assert str(game.view(3)).splitlines() == [
        "Spades (standard), hand 1. You are seat 3; seat 3 dealt.",
        "Scores (the target is 500):",
        "  Seats 0+2: 0 points, 0 bags",
        "  Seats 1+3 (your team): 0 points, 0 bags",
        "Bids, in order:",
        "  Seat 0 (opponent): bid 1, won 0",
        "  Seat 1 (partner): bid 1, won 0",
        "  Seat 2 (opponent): bid 1, won 1, out of clubs",
        "  Seat 3 (you): bid 1, won 0, out of clubs",
        "Tricks played:",
        "  1. seat 0 9♣, seat 1 K♣, seat 2 2♠, seat 3 A♦; won by seat 2",
        "This trick: seat 2 6♦.",
        "Spades are broken.",
        "You hold 2 cards:",
        "  spades: A♠",
        "  hearts: none",
        "  diamonds: 7♦",
        "  clubs: none",
        "It is your turn. Play a card.",
        "Legal moves: 7♦",
    ]


def test_a_view_off_turn_or_after_the_end_says_so_and_takes_no_prompt():
    over = finish_hand(opening(Rules(max_hands=1), scores=(1000, 0)))
    for view, ending in ((opening().view(1), "It is seat 0's turn."), (over.view(0), "0+2 win the game.")):
        assert str(view).endswith(ending)
        with pytest.raises(InputError, match="no decision"):
            prompt(view)


@pytest.mark.parametrize("option", CHOICES)
def test_every_option_changes_the_rules_in_brief(option):
    base = {"players": 8, "cap_team_bid": False, "blind_nil": option.startswith("blind_nil")}
    if option in ("high_trumps", "left_out", "suits", "ranks"):
        base |= {"hand_size": 1, "left_out": "3d 3h" if option == "high_trumps" else ""}
    base |= {"players": 2} if option == "draw" else {}
    values = set(CHOICES[option]) - {17, 24}
    assert len({rules_in_brief(Rules(**base | {option: value})) for value in values}) == len(values)


@pytest.mark.parametrize(
    ("situation", "reply", "move"),
    [
        ("play", "qs", "Q♠"),
        ("play", "As", "A♠"),
        ("play", " **Q♠️**.\n", "Q♠"),
        ("play", "The queen of spades.", "Q♠"),
        ("play", "I'll play the ten of Hearts, as it is safe.", "10♥"),
        ("play", "Ah, the A♠ or K♠ would win.\n\n**Move:** `3h`\nGood luck with the Q♠!", "3♥"),
        ("play", "Move: K♠\nNo, wait.\nFinal answer:\n♠Q", "Q♠"),
        ("play", '{"reason": "the A♠ is too high", "move": "QS"}', "Q♠"),
        ("play", "<think>I play the A♠. Move: K♠</think>Q♠ it is", "Q♠"),
        (
            "play",
            "Seat 0 led the 9♣. I have the A♠ and K♠, so I’m going to play the Q♠ to beat the 9♣.",
            "Q♠",
        ),
        ("play", "I won't play the A♠; the 3♥ will do.", "3♥"),
        ("play", "Move: Q♠\nThis move is safe, and keeps the A♠.", "Q♠"),
        ("play", "Move: K♠\nOn reflection, my move is the 3♥.", "3♥"),
        ("play", "The best move is to duck.\nI play the 3♥.", "3♥"),
        ("play", "Move: Q♠\r\nThanks!", "Q♠"),
        ("play", "<answer>10♥</answer>", "10♥"),
        ("play", "So $\\boxed{K♠}$", "K♠"),
        ("bid", "3", "bid 3"),
        ("bid", "NIL!", "nil"),
        ("bid", "With 4 spades and the 10♥, three seems right.", "bid 3"),
        ("bid", "My partner bid 4 and I count 2.5 tricks, so I bid 2.", "bid 2"),
        ("bid", "I can't go nil. My move is: bid 1", "bid 1"),
        ("bid", "Move: 3 \u2014 a safe bid", "bid 3"),
        ("bid", "Blind nil is off, so I bid 2.", "bid 2"),
        ("blind", "I bid nil blind.", "blind nil"),
        ("draw", "Keep it and discard the next.", "keep"),
        ("draw", "I would not keep that. Discard.", "discard"),
        ("blind", "We are far behind, so let's go blind!", "blind nil"),
        ("blind", "I'll look at my cards instead of bidding blind nil.", "look"),
    ],
)
def test_a_chatty_reply_is_understood(situation, reply, move):
    view = deciding(situation)
    assert action_name(view.rules, parse_reply(view, reply)) == move


@pytest.mark.parametrize(
    ("situation", "reply", "reason"),
    [
        ("play", "", "no move"),
        ("play", "As you wish.", "no move"),
        ("play", "Anything, just not the Q♠.", "no move"),
        ("play", "I'll keep the A♠.", "no move"),
        ("play", "Move: a low heart", "no move"),
        ("play", "49", "no move"),
        ("play", "<think>I play the A♠, and then", "no move"),
        ("play", "Move: K♠\nNo, wait.\nMove: a low heart", "no move"),
        ("play", "I play the Q♠ or the K♠.", "ambiguous: it names Q♠ and K♠"),
        ("play", "I play the Q♠, or the K♠.", "ambiguous"),
        ("play", "Move: 3h, 10h", "ambiguous"),
        ("follow", "The A♠ is strong. The 3♥ is weak.", "ambiguous"),
        ("bid", "I bid 3 or 4", "ambiguous"),
        ("bid", "I bid 3-4", "ambiguous"),
        ("bid", "I bid 2.5", "no move"),
        ("bid", "I bid -1", "no move"),
        *[("bid", f"bid {sign}3", "no move") for sign in ("\u2212", "\u2212 ", "\u2013", "\uff0d", "minus ")],
        ("bid", "I bid 3\u20134", "ambiguous"),
        *[
            ("bid", reply, "'blind (nil|6)' is not an action")
            for reply in (
                "blind nil",
                "Move: blind 6",
                "A blind bid of six.",
                "Move: nil (blind)",
                "Blind-nil",
            )
        ],
        ("blind", "I bid blind 6", "'blind 6' is not an action"),
        ("bid", "My partner bid 4.", "no move"),
        ("bid", "I bid 14", "1 to 13"),
        ("draw", "Keep or discard? Hard to say.", "ambiguous"),
    ],
)
def test_an_unclear_reply_is_refused_with_the_reason_and_the_legal_moves(situation, reply, reason):
    with pytest.raises(InputError, match=f"{reason}.*Legal moves: "):
        parse_reply(deciding(situation), reply)


@pytest.mark.parametrize(
    ("situation", "reply", "rule"),
    [
        ("follow", "I play the A♠", "follow suit"),
        ("follow", "4h", "don't hold"),
        ("bid", "Move: Q♠", "to bid"),
    ],
)
def test_an_illegal_move_is_refused_with_the_rule(situation, reply, rule):
    with pytest.raises(IllegalAction, match=f"{rule}.*Legal moves: "):
        parse_reply(deciding(situation), reply)


@pytest.mark.parametrize("reply", [None, b"qs", "q" * 1_000_001], ids=["none", "bytes", "huge"])
def test_a_reply_must_be_text_of_bounded_length(reply):
    with pytest.raises(InputError, match="text of at most"):
        parse_reply(deciding("play"), reply)


WORDS = [
    "Move:",
    "I play",
    "not",
    "Q♠",
    "as",
    "AS",
    "ten",
    "of",
    "hearts",
    "3",
    "99",
    "nil",
    "keep",
    "blind",
    "\n",
    "ſix",
]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.sampled_from(list(GAMES)), st.lists(st.sampled_from(WORDS) | st.text(max_size=3)).map(" ".join))
def test_any_reply_gives_a_legal_action_or_a_refusal(situation, reply):
    view = deciding(situation)
    try:
        assert parse_reply(view, reply) in view.legal_actions
    except InputError as error:
        assert "Legal moves" in str(error)
