"""The heuristic's card play: it picks an aim for the trick, and then the card that serves it."""

from spades_agents.scripted.counting import (
    Situation,
    Tuning,
    assess,
    bags_are_harmless,
    exposure,
    holds,
    masters,
    ruffers,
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
    """The card for the seat to act. Its aims, in order: its own nil, its partner's, an opponent's, tricks."""
    situation = assess(table, rules)
    leading = table.trick_size == 0
    if has(situation.nils, table.turn):
        return lead_low(table, rules, situation, 0) if leading else duck(table, rules, situation)
    sure = count(masters(rules, situation.hand, situation.out, SPADES))
    if situation.nils & situation.partners:
        card = _lead_to_cover(table, rules, situation) if leading else _cover(table, rules, situation, tuning)
        if card != NOBODY:
            return card
        return (
            try_to_win(table, rules, situation, tuning)
            if situation.need > sure
            else _discard(rules, situation, tuning)
        )
    targets = situation.nils & situation.opponents
    if targets and situation.need < situation.left:
        if not leading and has(targets, table.best_seat) and situation.winners != situation.legal:
            return duck(table, rules, situation)
        if situation.need - sure <= tuning.contract_first * (situation.left - sure):
            if leading:
                return lead_low(table, rules, situation, targets)
            if targets & situation.behind and (
                situation.need <= sure or exposure(rules, situation.out, table.best_card) < 0.6
            ):
                return duck(table, rules, situation)
    if _wants_tricks(table, rules, situation, tuning, sure):
        return (
            lead_to_win(table, rules, situation, tuning)
            if leading
            else try_to_win(table, rules, situation, tuning)
        )
    if leading:
        return lead_low(table, rules, situation, 0)
    if has(situation.partners, table.best_seat) and not situation.behind:
        # The trick is ours whatever happens, so it may as well take a high card with it.
        return (
            strongest(rules, situation.legal)
            if situation.legal & suit_cards(rules, table.led)
            else duck(table, rules, situation)
        )
    return duck(table, rules, situation)


@inner
def _wants_tricks(table: Table, rules: Rulebook, situation: Situation, tuning: Tuning, sure: int) -> bool:
    """Whether to play for tricks rather than dodge bags. `sure` counts its master spades."""
    if bags_are_harmless(rules) or situation.need > sure:
        return True
    if situation.need and situation.spare < tuning.coast_spare:
        return True
    # A set is value a few bags, if the others can't afford to lose many tricks.
    bags = table.bags[rules.team[table.turn]] * 10 / rules.bag_limit
    limit = tuning.set_spare + tuning.set_spare_per_trick * situation.left - tuning.set_spare_per_bag * bags
    return situation.may_set and situation.spare <= limit


@inner
def lead_to_win(table: Table, rules: Rulebook, situation: Situation, tuning: Tuning) -> int:
    """The lead that does most for the team's tricks."""
    spades = count(situation.hand & rules.trumps)
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = situation.legal & suit_cards(rules, suit)
        if not cards:
            continue
        top, higher = strongest(rules, cards), count(situation.out & above(rules, strongest(rules, cards)))
        card = top if higher == 0 else weakest(rules, cards)
        if suit == SPADES:
            appeal = tuning.lead_master_spade if higher == 0 else tuning.lead_spade
            appeal += tuning.lead_spade_length * (
                spades - count(situation.out & rules.trumps) / (rules.players - 1) - 1
            )
            if not situation.out & rules.trumps or not situation.opponents & ~void_seats(
                table, rules, SPADES
            ):
                appeal = _HOPELESS / 2  # there are no trumps to draw, but partner's
        else:
            ruffing = ruffers(table, rules, situation.out, suit)
            if ruffing & situation.opponents:
                card, appeal = weakest(rules, cards), tuning.lead_into_ruff
            elif higher == 0:
                appeal = tuning.lead_master + count(situation.out & suit_cards(rules, suit)) / 100
            elif ruffing & situation.partners:
                appeal = tuning.lead_for_partner_ruff
            elif higher == 1 and count(masters(rules, cards, situation.out & ~above(rules, top), suit)) > 1:
                card, appeal = top, tuning.lead_sequence
            else:
                appeal = tuning.lead_from_honour / higher + (
                    tuning.lead_short * (4 - count(cards)) if spades else 0.0
                )
        if appeal > best:
            chosen, best = card, appeal
    return chosen


@inner
def try_to_win(table: Table, rules: Rulebook, situation: Situation, tuning: Tuning) -> int:
    """Follow with the cheapest card that seems safe to win, or save high cards if the trick is settled."""
    ours = has(situation.partners, table.best_seat)
    if not situation.winners or (ours and holds(table, rules, situation, table.best_card)):
        return _discard(rules, situation, tuning)
    cards = situation.winners
    while cards:
        if holds(table, rules, situation, weakest(rules, cards)):
            return weakest(rules, cards)
        cards ^= bit(weakest(rules, cards))
    cheapest, top = weakest(rules, situation.winners), strongest(rules, situation.winners)
    if suit_of(rules, cheapest) != table.led:
        return cheapest
    if ruffers(table, rules, situation.out, table.led) & situation.behind & situation.opponents:
        return _discard(rules, situation, tuning) if ours else cheapest
    if situation.behind & situation.partners & ~situation.nils:
        # Second hand low, unless from touching honours.
        touching = masters(rules, situation.winners, situation.out & ~above(rules, top), table.led)
        return (
            top
            if count(touching) > 1 and count(situation.out & above(rules, top)) == 1
            else weakest(rules, situation.legal)
        )
    if ours and not situation.out & above(rules, table.best_card) & ~above(rules, top):
        return weakest(rules, situation.legal)
    return top


@inner
def _discard(rules: Rulebook, situation: Situation, tuning: Tuning) -> int:
    """The card that is least likely to win a trick later."""
    chosen, best = weakest(rules, situation.legal), _HOPELESS
    for suit in range(SPADES):
        cards = situation.legal & suit_cards(rules, suit)
        if cards:
            higher = count(situation.out & above(rules, highest(cards)))
            guards_honour = higher <= 2 and count(cards) <= higher + 1
            value = rank_of(rules, lowest(cards)) / 4 + (
                tuning.keep_guard * (3 - higher) / 2 if guards_honour else 0.0
            )
            value += tuning.keep_length * count(cards) if situation.hand & rules.trumps else 0.0
            if -value > best:
                chosen, best = lowest(cards), -value
    return chosen


@inner
def duck(table: Table, rules: Rulebook, situation: Situation) -> int:
    """Lose the trick with the card that would be most trouble later."""
    losers = situation.legal & ~situation.winners
    if not losers:
        return weakest(rules, situation.legal) if situation.behind else strongest(rules, situation.legal)
    if losers & (rules.trumps | suit_cards(rules, table.led)):
        return strongest(rules, losers)
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SPADES):
        cards = losers & suit_cards(rules, suit)
        if cards:
            trouble = exposure(rules, situation.out, lowest(cards)) + exposure(
                rules, situation.out, highest(cards)
            ) / count(cards)
            if not situation.out & suit_cards(rules, suit):
                trouble = 0.0  # nobody else can lead the suit
            if trouble > best:
                chosen, best = highest(cards), trouble
    return chosen


@inner
def lead_low(table: Table, rules: Rulebook, situation: Situation, targets: int) -> int:
    """The lead least likely to win, in a suit that the `targets` have to follow."""
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = situation.legal & suit_cards(rules, suit)
        if cards:
            appeal = -exposure(rules, situation.out, weakest(rules, cards)) - (
                1.0 if targets & void_seats(table, rules, suit) else 0.0
            )
            if appeal > best:
                chosen, best = weakest(rules, cards), appeal
    return chosen


@inner
def _lead_to_cover(table: Table, rules: Rulebook, situation: Situation) -> int:
    """A suit in which the nil can discard, or else the highest card."""
    chosen, best = NOBODY, _HOPELESS
    for suit in range(SUITS):
        cards = situation.legal & suit_cards(rules, suit)
        if cards:
            card = strongest(rules, cards)
            appeal = (
                exposure(rules, situation.out, card) + count(cards) / 50 - (0.1 if suit == SPADES else 0.0)
            )
            if situation.nils & situation.partners & void_seats(table, rules, suit):
                appeal = 0.9 if suit == SPADES else 2.0
                card = (
                    card
                    if masters(rules, cards, situation.out, suit) and situation.need
                    else weakest(rules, cards)
                )
            if appeal > best:
                chosen, best = card, appeal
    return chosen


@inner
def _cover(table: Table, rules: Rulebook, situation: Situation, tuning: Tuning) -> int:
    """The card that a partner's nil needs now; NOBODY if it needs none."""
    protected = situation.nils & situation.partners
    if not situation.winners:
        return NOBODY
    if has(protected, table.best_seat):
        return weakest(rules, situation.winners)
    if not protected & situation.behind or suit_of(rules, table.best_card) != table.led:
        return NOBODY
    still_follows = not has(table.voids[lowest(protected & situation.behind)], table.led)
    if not still_follows or count(situation.out & above(rules, table.best_card)) <= tuning.cover_trust:
        return NOBODY
    return (
        strongest(rules, situation.winners)
        if situation.legal & suit_cards(rules, table.led)
        else weakest(rules, situation.winners)
    )
