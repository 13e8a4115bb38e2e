"""The encodings' fields in plain Python, from a view's public properties and the docs."""

import functools
from collections import Counter

import numpy as np

from referee import CLUBS, SPADES, draws, names, standings

standings = functools.cache(standings)


def suit_of(view, card):
    return standings(view.rules)[card][0]


def in_suit(view, cards, suit):
    """Lowest first."""
    return sorted((card for card in cards if suit_of(view, card) == suit), key=standings(view.rules).get)


def higher(view, cards, card):
    """Those of `cards` that top `card` in its suit."""
    standing = standings(view.rules)
    return [other for other in in_suit(view, cards, suit_of(view, card)) if standing[other] > standing[card]]


def suit_led(view):
    if view.trick and view.rules.first_trick == "lowest_club" and not view.last_trick:
        return CLUBS
    return suit_of(view, view.trick[0][1]) if view.trick else None


def longest_suit(view):
    return max(13, len(in_suit(view, standings(view.rules), SPADES)))


def slots_a_suit(view):
    return -(-longest_suit(view) * view.rules.decks // 2)


def plane(cards):
    return np.bincount(np.array(list(cards), int), minlength=52)


def one_hot(length, index):
    return [place == index for place in range(length)]


def clockwise(view):
    return [(view.seat + place) % view.rules.players for place in range(view.rules.players)]


def teams_clockwise(view):
    return [seat % view.rules.teams for seat in clockwise(view)[: view.rules.teams]]


def takes(view, card, best):
    if suit_of(view, card) != suit_of(view, best):
        return suit_of(view, best) != SPADES and suit_of(view, card) in (SPADES, suit_led(view))
    return bool(higher(view, [card], best)) or (card == best and view.rules.identical_card_wins == "later")


def best_play(view):
    """(seat, card) that is winning the trick."""
    best = view.trick[0] if view.trick else (None, None)
    for play in view.trick[1:]:
        best = play if takes(view, play[1], best[1]) else best
    return best


def common(view):
    rules, teams = view.rules, teams_clockwise(view)
    phases = ["bid", "play", "over"] + ["draw"] * draws(rules)
    phases += ["blind", "pass"] * bool(rules.blind_nil or rules.nil_pass)
    scores = [min(max(view.scores[team], -1270), 1270) for team in teams]
    return {
        "phase": [phase == view.phase.replace("scored", "over") for phase in phases],
        "turn": [seat == view.turn for seat in clockwise(view)],
        "broken": [view.spades_broken],
        "score_tens": [score // 10 for score in scores],
        "score_ones": [score % 10 for score in scores],
        "to_target": [min(max(-((view.scores[team] - rules.target) // 10), 0), 127) for team in teams],
        "bags": [view.bags[team] for team in teams],
        "last_hands": [max(0, 11 - (rules.max_hands - view.hands_played)) if rules.max_hands else 0],
    }


def flat(view):
    rules, seats = view.rules, clockwise(view)
    fields = common(view) | {
        "hand": plane(view.hand),
        "played": [plane(card for player, card in view.plays if player == seat) for seat in seats],
        "trick": [plane(card for player, card in view.trick if player == seat) for seat in seats],
        "led": one_hot(4, suit_led(view)),
        "winning": [seat == best_play(view)[0] for seat in seats],
        "dealer": [seat == view.dealer for seat in seats],
        "bids": [one_hot(rules.hand_size + 1, view.bids[seat]) for seat in seats],
        "tricks": [view.tricks[seat] for seat in seats],
        "voids": [[suit in view.voids[seat] for suit in range(4)] for seat in seats],
    }
    if draws(rules):
        fields |= {"offered": one_hot(52, view.offered), "discards": plane(view.discards)}
    if rules.blind_nil or rules.nil_pass:
        fields |= {"passed": plane(view.passed), "received": plane(view.received)}
    if rules.blind_nil:
        fields["blind"] = [seat in view.blind for seat in seats]
    return fields


def unseen(view):
    """Each copy of a card that the seat can't place."""
    seen = [*view.hand, *view.discards, view.offered, *(card for _, card in view.plays)]
    return sorted((Counter(view.rules.deck) - Counter(seen)).elements())


def runs(view):
    """The hand of the seat to act, split into runs of equivalent cards, lowest first."""
    parting = {*unseen(view), best_play(view)[1]}
    if view.rules.spades_broken_by == "heart_or_queen" and not view.spades_broken:
        parting |= {card for card in view.hand if names(view.rules)[card] == "Q♠"}
    found, standing = [], standings(view.rules)
    for card in sorted(set(view.hand), key=standing.get):
        last = standing[found[-1][-1]] if found else (None, None)
        if last[0] == standing[card][0] and not any(
            last <= standing[other] <= standing[card] for other in parting - {None}
        ):
            found[-1].append(card)
        else:
            found.append([card])
    return found


def live_rank(view, card, live):
    """0 for the highest live card of its suit."""
    return len(higher(view, set(live), card))


def suit_order(view):
    out, led = unseen(view), suit_led(view)

    def key(suit):
        held = in_suit(view, view.hand, suit)
        strength = sum(0.5 ** live_rank(view, card, [*view.hand, *out]) for card in set(held))
        return suit == led, len(held), strength, len(set(in_suit(view, out, suit))), suit

    return [*sorted(range(3), key=key, reverse=True), SPADES]


def slots(view):
    """{slot: run} for the seat to act."""
    depth, held = slots_a_suit(view), runs(view)
    return {
        depth * position + place: run
        for position, suit in enumerate(suit_order(view))
        for place, run in enumerate(reversed([run for run in held if suit_of(view, run[0]) == suit]))
    }


def relative(view):
    return common(view) | _relative_cards(view) | _relative_trick(view) | _relative_contracts(view)


def _relative_cards(view):
    suits, out = suit_order(view), unseen(view)
    offered = [] if view.offered is None else [view.offered]
    live = [*view.hand, *out, *offered]

    def by_rank(cards):
        return [
            plane(live_rank(view, card, live) for card in in_suit(view, cards, suit))[: longest_suit(view)]
            for suit in suits
        ]

    def under(suit):
        lowest = in_suit(view, set(view.hand), suit)[:3]
        return [*(sum(bool(higher(view, [card], other)) for other in out) for card in lowest), 0, 0, 0][:3]

    others = clockwise(view)[1:]
    return {
        "hand": by_rank(view.hand),
        "length": [len(in_suit(view, view.hand, suit)) for suit in suits],
        "short": [one_hot(4, len(in_suit(view, view.hand, suit))) for suit in suits],
        "out": [len(in_suit(view, out, suit)) for suit in suits],
        "under": [under(suit) for suit in suits],
        "voids": [
            [suit in view.voids[seat] or not in_suit(view, out, suit) for suit in suits] for seat in others
        ],
    } | ({"offered": by_rank(offered)} if draws(view.rules) else {})


def _relative_trick(view):
    rules, out, (winner, best) = view.rules, unseen(view), best_play(view)

    def over(card):
        return len(higher(view, out, card))

    cards = {slot: run[0] for slot, run in slots(view).items()} if view.turn == view.seat else {}
    wins = {
        slot: takes(view, card, best) if view.trick else not over(card)
        for slot, card in cards.items()
        if view.phase == "play" and card in view.legal_actions
    }
    every = np.arange(4 * slots_a_suit(view)).reshape(4, -1).tolist()
    led = suit_led(view)
    return {
        "slot_over": [[1 + over(cards[slot]) if slot in cards else 0 for slot in suit] for suit in every],
        "slot_wins": [[wins.get(slot, False) for slot in suit] for suit in every],
        "can_win": [True in wins.values()],
        "can_lose": [False in wins.values()],
        "trick_size": one_hot(rules.players, len(view.trick) if view.phase == "play" else None),
        "spades_led": [led == SPADES],
        "winning": [seat == winner for seat in clockwise(view)],
        "trumped": [bool(view.trick) and suit_of(view, best) == SPADES != led],
        "best_over": [over(best) if view.trick else 0],
        "best_is_top": [bool(view.trick) and not over(best)],
    }


def _relative_contracts(view):
    rules, left = view.rules, view.rules.hand_size - sum(view.tricks)
    bids = [(view.bids[seat], view.tricks[seat]) for seat in clockwise(view)]
    needed, overtricks, nil = [], [], 0 if rules.nil else "no such bid"
    for team in range(rules.teams):
        own = bids[team :: rules.teams]
        stray = 0 if rules.failed_nil_helps_partner else sum(won for bid, won in own if bid == nil)
        short = sum((bid or 0) - won for bid, won in own) + stray
        needed.append(max(short, 0))
        overtricks.append(max(-short, 0) + stray * rules.failed_nil_bags)
    return {
        "has_bid": [bid is not None for bid, _ in bids],
        "bids": [bid or 0 for bid, _ in bids],
        "short_of_bid": [(bid or 0) - won for bid, won in bids],
        "live_nil": [bid == nil and not won for bid, won in bids],
        "failed_nil": [bid == nil and won > 0 for bid, won in bids],
        "needed": needed,
        "nearly": [one_hot(4, need if view.phase == "play" else None) for need in needed],
        "is_set": [need > left for need in needed],
        "overtricks": overtricks,
        "tricks_left": [left],
        "spare": [max(left - sum(need for need in needed if need <= left), -rules.hand_size)],
    } | ({"blind": [seat in view.blind for seat in clockwise(view)]} if rules.blind_nil else {})


def live_by_suit(view):
    """Under `slots`: each suit's cards in a hand or in the trick, highest first."""
    live = [*view.hand, *unseen(view), *(card for _, card in view.trick)]
    return [in_suit(view, live, suit)[::-1] for suit in range(4)]


def by_slot(view, cards):
    return [[card in cards for card in suit] + [False] * (13 - len(suit)) for suit in live_by_suit(view)]


def lowest_touching(view, card):
    suit = live_by_suit(view)[card // 13]
    lower = suit[suit.index(card) + 1 :]
    return lowest_touching(view, lower[0]) if lower and lower[0] in view.hand else card


def slots_encoding(view):
    cards, shared = [card for _, card in view.plays], flat(view)
    tricks = [cards[first : first + 4] for first in range(0, len(cards), 4)]
    winners = [
        max(trick, key=lambda card: (card // 13 == SPADES, card // 13 == trick[0] // 13, card))
        for trick in tricks
        if len(trick) == 4
    ]
    by_card = {
        "hand": shared["hand"],
        "leads": plane(trick[0] for trick in tricks),
        "winners": plane(winners),
        "off_suit": plane(card for trick in tricks for card in trick if card // 13 != trick[0] // 13),
        "order": [1 + cards.index(card) if card in cards else 0 for card in range(52)],
    }
    beating = [card for card in view.hand if view.trick and takes(view, card, best_play(view)[1])]
    return {
        **{name: values for name, values in shared.items() if name != "trick"},
        **{name: np.reshape(values, (4, 13)) for name, values in by_card.items()},
        "played": np.reshape(shared["played"], (4, 4, 13)),
        "slot_held": by_slot(view, view.hand),
        "slot_unseen": by_slot(view, unseen(view)),
        "slot_trick": [by_slot(view, [dict(view.trick).get(seat)]) for seat in clockwise(view)],
        "slot_wins": by_slot(view, beating),
        "slot_playable": by_slot(view, {lowest_touching(view, a) for a in view.legal_actions if a < 52}),
    }
