"""Giving the other seats cards of the caller's choice, in a game that was sampled from one seat's view."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from spades_env.cards import card_names
from spades_env.engine import single
from spades_env.engine.table import Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.game.position import Position, SeatPosition
from spades_env.game.setup import Cards, card_list

Hands: TypeAlias = Mapping[int, Cards] | Sequence[Cards]


def put_hands(tables: Tables, view: SeatPosition, hands: Hands, seed: int) -> None:
    """Give the other seats `hands` at a (1,) table that was sampled from `view`.

    The deal, draws and passes that led to them are made up from `seed`. Hand sizes and repeated cards are
    checked here, and the caller checks the rest by replaying the hand.
    """
    rules, sampled = view.rules, Position(view.rules, tables)
    if view.turn is None:
        raise InputError("The hand is over, so there are no hidden hands to choose.")
    if isinstance(hands, str) or not isinstance(hands, Mapping | Sequence):
        raise InputError(f"hands must be a dict of seats and their cards, or a list, not {hands!r:.80}.")
    chosen = {
        whole_number("A seat", seat, 0, rules.players - 1): sorted(card_list(rules, f"hands[{seat}]", cards))
        for seat, cards in (hands.items() if isinstance(hands, Mapping) else enumerate(hands))
    }
    if (
        len(view.hand) == len(sampled._held(view.seat))
        and tuple(chosen.pop(view.seat, view.hand)) != view.hand
    ):
        raise InputError(f"Seat {view.seat} holds {card_names(view.hand, rules)}, which can't be changed.")
    hidden = [seat for seat in range(rules.players) if seat != view.seat or not view.hand]
    for seat in hidden:
        if len(chosen.setdefault(seat, [])) != (size := len(sampled._held(seat))):
            raise InputError(f"Seat {seat} holds {size} cards now, and hands gives it {len(chosen[seat])}.")
    seen = [*view.hand, *view.discards, *(card for _, card in view.plays)]
    seen += [] if view.offered is None else [view.offered]
    if extra := Counter(card for cards in chosen.values() for card in cards) - (
        Counter(rules.deck) - Counter(seen)
    ):
        names = card_names(sorted(extra), rules)
        raise InputError(f"hands has cards that are seen, repeated or not in the deck: {names}.")
    partner = (view.seat + rules.teams) % rules.players
    theirs = [
        *chosen.get(partner, ()),
        *view.received,
        *(card for seat, card in view.plays if seat == partner),
    ]
    if missing := Counter(view.passed) - Counter(theirs):
        raise InputError(
            f"Seat {partner} was passed {card_names(sorted(missing), rules)}, and must still hold that."
        )
    single.redact(tables, rulebook(rules), view.seat)
    for seat in hidden:
        counts = Counter(chosen[seat])
        tables["hand"][0, seat] = sum(1 << card for card in counts)
        tables["twins"][0, seat] = sum(1 << card for card in counts if counts[card] > 1)
    single.invent_past(tables, rulebook(rules), view.seat, seed)
