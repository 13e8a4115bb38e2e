"""Typed input: checking the deals, cards, actions, scores and bids that a user gives."""

import numbers
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

from spades_env.actions import action_number, parse_action
from spades_env.cards import CARDS, card_names, parse_card, parse_cards
from spades_env.engine import single
from spades_env.engine.table import Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.game.position import HandScore, itemised_score
from spades_env.pbn import parse_deal
from spades_env.rules import Rules, RulesLike, as_rules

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


def score_hand(
    rules: RulesLike,
    bids: Sequence[int],
    tricks: Sequence[int],
    bags: Sequence[int] | None = None,
    blind: Iterable[int] = (),
) -> HandScore:
    """Score one hand from its bids and tricks, without playing it.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        bids: Each seat's bid. 0 is nil.
        tricks: The tricks that each seat won.
        bags: Each team's bags before the hand. By default, none.
        blind: The seats whose nil was blind.

    Returns:
        Each team's points, their parts, and its bags after the hand.

    Example:
        >>> score_hand("standard", bids=[3, 4, 2, 0], tricks=[4, 5, 4, 0]).points
        (53, 141)
    """
    rules = as_rules(rules)
    bids = numbers_for("bids", bids, rules.players, "seat", 0, rules.hand_size)
    tricks = numbers_for("tricks", tricks, rules.players, "seat", 0, rules.hand_size)
    if sum(tricks) > rules.hand_size:
        raise InputError(f"tricks add up to {sum(tricks)}, but a hand has only {rules.hand_size}.")
    bags = [0] * rules.teams if bags is None else starting_bags(rules, bags)
    blind = [whole_number("A blind seat", seat, 0, rules.players - 1) for seat in blind]
    for seat in blind:
        if bids[seat] != 0 or not rules.blind_nil:
            raise InputError(f"Seat {seat} can be blind only with a bid of 0, under rules with blind_nil.")
    return itemised_score(rules, bids, tricks, bags, blind)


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
        seats = _items("deal", deal)
        if seats and all(isinstance(each, numbers.Integral) for each in seats):
            raise InputError(
                "The deal is one list of cards, as the stock of a two-player draw is. These rules have no "
                "draw, and need a list of cards for each seat."
            )
        hands = [card_list(rules, f"deal[{seat}]", cards) for seat, cards in enumerate(seats)]
        if len(hands) != rules.players:
            stock = " A stock to draw from needs draw=true." * (rules.players == 2 and len(hands) == 1)
            raise InputError(
                f"The deal needs a hand for each of the {rules.players} seats, and has {len(hands)}.{stock}"
            )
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
