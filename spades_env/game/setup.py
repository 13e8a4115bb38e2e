"""Checking a chosen deal, dealer, scores and bags, and putting them on a table."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from spades_env.actions import action_number, parse_action
from spades_env.cards import CARDS, card_names, parse_card, parse_cards
from spades_env.engine import single
from spades_env.engine.table import Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.pbn import parse_deal
from spades_env.rules import Rules

Cards: TypeAlias = Sequence[int | str] | str
Deal: TypeAlias = Sequence[Cards] | Cards
"""Each seat's cards, as numbers or names, or a PBN deal. With the two-player draw, the stock from the top."""

MAX_SCORE = 10**12


def set_up(
    tables: Tables,
    rules: Rules,
    deal: Deal | None = None,
    dealer: int | None = None,
    scores: Sequence[int] | None = None,
    bags: Sequence[int] | None = None,
) -> None:
    """Change how the hand just dealt at a (1,) table starts. After an error the table is as it was."""
    changes: dict[str, list[int]] = {}
    if deal is not None:
        changes["deck"] = _deck(rules, deal)
    if scores is not None:
        changes["scores"] = numbers_for("scores", scores, rules.teams, "team", -MAX_SCORE, MAX_SCORE)
    if bags is not None:
        changes["bags"] = starting_bags(rules, bags)
    if dealer is not None:
        tables["dealer"] = whole_number("dealer", dealer, 0, rules.players - 1)
    for field, values in changes.items():
        tables[field][0, : len(values)] = values
    if changes or dealer is not None:
        single.begin_hand(tables, rulebook(rules))


def starting_bags(rules: Rules, bags: Sequence[int]) -> list[int]:
    """Return `bags` as a list with a valid count for each team, or raise `InputError`."""
    counts = numbers_for("bags", bags, rules.teams, "team", 0, rules.bag_limit - 1)
    if any(counts) and not rules.bag_penalty:
        raise InputError(f"bags must be 0 when bag_penalty=0 turns them off, not {counts}.")
    return counts


def numbers_for(name: str, values: Any, length: int, each: str, low: int, high: int) -> list[int]:
    """Return `values` as `length` ints from `low` to `high`. `name` and `each` word the `InputError`."""
    items = _items(name, values)
    if len(items) != length:
        raise InputError(f"{name} needs {length} numbers, one for each {each}, not {len(items)}.")
    return [whole_number(f"{name}[{index}]", item, low, high) for index, item in enumerate(items)]


def _items(name: str, values: Any) -> list[Any]:
    if isinstance(values, str | dict) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list, not {values!r:.80}.")
    return list(values)


def card_list(rules: Rules, name: str, cards: Any) -> list[int]:
    """Return card numbers, from numbers, names, or one text of names. `name` words the `InputError`."""
    if isinstance(cards, str):
        return parse_cards(cards, rules)
    return [
        parse_card(card, rules)
        if isinstance(card, str)
        else whole_number(f"A card in {name}", card, 0, CARDS - 1)
        for card in _items(name, cards)
    ]


def action_list(rules: Rules, name: str, actions: Any) -> list[int]:
    """Return action numbers, from numbers, names, or one text of names with spaces or commas."""
    if isinstance(actions, str):
        actions = re.findall(r"(?:(?:bid|blind|big|little)\s+)*[^\s,]+", actions, re.IGNORECASE)
    return [
        parse_action(rules, each) if isinstance(each, str) else action_number(each)
        for each in _items(name, actions)
    ]


def _deck(rules: Rules, deal: Deal) -> list[int]:
    """The whole deck in order: the cards of the deal, and then any that aren't dealt."""
    if isinstance(deal, str) and "." in deal:
        deal = parse_deal(deal, rules)
    if rules.has_draw:
        deck = card_list(
            rules, f"the deal (for two players, the stock of {len(rules.deck)} cards in order)", deal
        )
    else:
        hands = [card_list(rules, f"deal[{seat}]", cards) for seat, cards in enumerate(_items("deal", deal))]
        if len(hands) != rules.players:
            raise InputError(f"The deal has {len(hands)} hands, but there are {rules.players} seats.")
        for seat, hand in enumerate(hands):
            if len(hand) != rules.hand_size:
                raise InputError(f"The deal gives seat {seat} {len(hand)} cards, not {rules.hand_size}.")
        deck = [card for hand in hands for card in hand]
    dealt, whole = Counter(deck), Counter(rules.deck)
    extra, rest = dealt - whole, whole - dealt
    if extra or len(deck) < rules.cards_dealt:
        may_stay = len(deck) >= rules.cards_dealt and rules.cards_dealt < len(rules.deck)
        faults = {"has too many of": extra, "lacks": Counter() if may_stay else rest}
        found = " and ".join(
            f"{fault} {card_names(sorted(cards), rules)}" for fault, cards in faults.items() if cards
        )
        raise InputError(f"The deal is impossible: it {found}.")
    return deck + list(rest.elements())
