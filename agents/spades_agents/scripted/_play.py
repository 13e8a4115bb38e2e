"""The heuristic's card play: it picks an aim for the trick, and then the card that serves it."""

from spades_agents.scripted.counting import (
    Sense,
    Tuning,
    bags_are_harmless,
    exposure,
    holds,
    masters,
    ruffers,
    size_up,
    void_seats,
)
from spades_env.cards import SPADES, SUITS
from spades_env.engine.bits import bit, count, has, highest, lowest
from spades_env.engine.jit import inner
from spades_env.engine.suits import above, rank_of, strongest, suit_cards, suit_of, weakest
from spades_env.engine.table import NOBODY, Rulebook, Table

_HOPELESS = -1e9


@inner
def choose_card(table: Table, rules: Rulebook, tuning: Tuning) -> int:
    sense = size_up(table, rules)
    leading = table.trick_size == 0
    if has(sense.nils, table.turn):
        return _lead_low(table, rules, sense, 0) if leading else _duck(table, rules, sense)
    sure = count(masters(rules, sense.hand, sense.out, SPADES))
    if sense.nils & sense.partners:
        card = _lead_to_cover(table, rules, sense) if leading else _cover(table, rules, sense, tuning)
        if card != NOBODY:
            return card
        return _win(table, rules, sense, tuning) if sense.need > sure else _throw(rules, sense, tuning)
    targets = sense.nils & sense.opponents
    if targets and sense.need < sense.left:
        if not leading and has(targets, table.best_seat) and sense.winners != sense.legal:
            return _duck(table, rules, sense)
        if sense.need - sure <= tuning.contract_first * (sense.left - sure):
            if leading:
                return _lead_low(table, rules, sense, targets)
            if targets & sense.behind and (
                sense.need <= sure or exposure(rules, sense.out, table.best_card) < 0.6
            ):
                return _duck(table, rules, sense)
    if _wants_tricks(table, rules, sense, tuning, sure):
        return _lead_to_win(table, rules, sense, tuning) if leading else _win(table, rules, sense, tuning)
    if leading:
        return _lead_low(table, rules, sense, 0)
    if has(sense.partners, table.best_seat) and not sense.behind:
        # The trick is ours whatever happens, so it may as well take a high card with it.
        return (
            strongest(rules, sense.legal)
            if sense.legal & suit_cards(rules, table.led)
            else _duck(table, rules, sense)
        )
    return _duck(table, rules, sense)


@inner
def _wants_tricks(table: Table, rules: Rulebook, sense: Sense, tuning: Tuning, sure: int) -> bool:
    if bags_are_harmless(rules) or sense.need > sure:
        return True
    if sense.need and sense.spare < tuning.coast_spare:
        return True
    # A set is worth a few bags, if the others can't afford to lose many tricks.
    bags = table.bags[rules.team[table.turn]] * 10 / rules.bag_limit
    limit = tuning.set_spare + tuning.set_spare_per_trick * sense.left - tuning.set_spare_per_bag * bags
    return sense.may_set and sense.spare <= limit


@inner
def _lead_to_win(table: Table, rules: Rulebook, sense: Sense, tuning: Tuning) -> int:
    spades = count(sense.hand & rules.trumps)
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = sense.legal & suit_cards(rules, suit)
        if not cards:
            continue
        top, higher = strongest(rules, cards), count(sense.out & above(rules, strongest(rules, cards)))
        card = top if higher == 0 else weakest(rules, cards)
        if suit == SPADES:
            appeal = tuning.lead_master_spade if higher == 0 else tuning.lead_spade
            appeal += tuning.lead_spade_length * (
                spades - count(sense.out & rules.trumps) / (rules.players - 1) - 1
            )
            if not sense.out & rules.trumps or not sense.opponents & ~void_seats(table, rules, SPADES):
                appeal = _HOPELESS / 2  # there are no trumps to draw, but partner's
        else:
            ruffing = ruffers(table, rules, sense.out, suit)
            if ruffing & sense.opponents:
                card, appeal = weakest(rules, cards), tuning.lead_into_ruff
            elif higher == 0:
                appeal = tuning.lead_master + count(sense.out & suit_cards(rules, suit)) / 100
            elif ruffing & sense.partners:
                appeal = tuning.lead_for_partner_ruff
            elif higher == 1 and count(masters(rules, cards, sense.out & ~above(rules, top), suit)) > 1:
                card, appeal = top, tuning.lead_sequence
            else:
                appeal = tuning.lead_from_honour / higher + (
                    tuning.lead_short * (4 - count(cards)) if spades else 0.0
                )
        if appeal > best:
            chosen, best = card, appeal
    return chosen


@inner
def _win(table: Table, rules: Rulebook, sense: Sense, tuning: Tuning) -> int:
    ours = has(sense.partners, table.best_seat)
    if not sense.winners or (ours and holds(table, rules, sense, table.best_card)):
        return _throw(rules, sense, tuning)
    cards = sense.winners
    while cards:
        if holds(table, rules, sense, weakest(rules, cards)):
            return weakest(rules, cards)
        cards ^= bit(weakest(rules, cards))
    cheapest, top = weakest(rules, sense.winners), strongest(rules, sense.winners)
    if suit_of(rules, cheapest) != table.led:
        return cheapest
    if ruffers(table, rules, sense.out, table.led) & sense.behind & sense.opponents:
        return _throw(rules, sense, tuning) if ours else cheapest
    if sense.behind & sense.partners & ~sense.nils:
        # Second hand low, unless from touching honours.
        touching = masters(rules, sense.winners, sense.out & ~above(rules, top), table.led)
        return (
            top
            if count(touching) > 1 and count(sense.out & above(rules, top)) == 1
            else weakest(rules, sense.legal)
        )
    if ours and not sense.out & above(rules, table.best_card) & ~above(rules, top):
        return weakest(rules, sense.legal)
    return top


@inner
def _throw(rules: Rulebook, sense: Sense, tuning: Tuning) -> int:
    """The card that is least likely to win a trick later."""
    chosen, best = weakest(rules, sense.legal), _HOPELESS
    for suit in range(SPADES):
        cards = sense.legal & suit_cards(rules, suit)
        if cards:
            higher = count(sense.out & above(rules, highest(cards)))
            guards_honour = higher <= 2 and count(cards) <= higher + 1
            worth = rank_of(rules, lowest(cards)) / 4 + (
                tuning.keep_guard * (3 - higher) / 2 if guards_honour else 0.0
            )
            worth += tuning.keep_length * count(cards) if sense.hand & rules.trumps else 0.0
            if -worth > best:
                chosen, best = lowest(cards), -worth
    return chosen


@inner
def _duck(table: Table, rules: Rulebook, sense: Sense) -> int:
    """Lose the trick with the card that would be most trouble later."""
    losers = sense.legal & ~sense.winners
    if not losers:
        return weakest(rules, sense.legal) if sense.behind else strongest(rules, sense.legal)
    if losers & (rules.trumps | suit_cards(rules, table.led)):
        return strongest(rules, losers)
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SPADES):
        cards = losers & suit_cards(rules, suit)
        if cards:
            trouble = exposure(rules, sense.out, lowest(cards)) + exposure(
                rules, sense.out, highest(cards)
            ) / count(cards)
            if not sense.out & suit_cards(rules, suit):
                trouble = 0.0  # nobody else can lead the suit
            if trouble > best:
                chosen, best = highest(cards), trouble
    return chosen


@inner
def _lead_low(table: Table, rules: Rulebook, sense: Sense, targets: int) -> int:
    """The lead least likely to win, in a suit that the `targets` have to follow."""
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = sense.legal & suit_cards(rules, suit)
        if cards:
            appeal = -exposure(rules, sense.out, weakest(rules, cards)) - (
                1.0 if targets & void_seats(table, rules, suit) else 0.0
            )
            if appeal > best:
                chosen, best = weakest(rules, cards), appeal
    return chosen


@inner
def _lead_to_cover(table: Table, rules: Rulebook, sense: Sense) -> int:
    """A suit in which the nil can discard, or else the highest card."""
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = sense.legal & suit_cards(rules, suit)
        if cards:
            card = strongest(rules, cards)
            appeal = exposure(rules, sense.out, card) + count(cards) / 50 - (0.1 if suit == SPADES else 0.0)
            if sense.nils & sense.partners & void_seats(table, rules, suit):
                appeal = 0.9 if suit == SPADES else 2.0
                card = (
                    card if masters(rules, cards, sense.out, suit) and sense.need else weakest(rules, cards)
                )
            if appeal > best:
                chosen, best = card, appeal
    return chosen


@inner
def _cover(table: Table, rules: Rulebook, sense: Sense, tuning: Tuning) -> int:
    """The card that a partner's nil needs now; NOBODY if it needs none."""
    protected = sense.nils & sense.partners
    if not sense.winners:
        return NOBODY
    if has(protected, table.best_seat):
        return weakest(rules, sense.winners)
    if not protected & sense.behind or suit_of(rules, table.best_card) != table.led:
        return NOBODY
    still_follows = not has(table.voids[lowest(protected & sense.behind)], table.led)
    if not still_follows or count(sense.out & above(rules, table.best_card)) <= tuning.cover_trust:
        return NOBODY
    return (
        strongest(rules, sense.winners)
        if sense.legal & suit_cards(rules, table.led)
        else weakest(rules, sense.winners)
    )
