"""Spades in plain Python, written from the rule book and sharing no code with the engine."""

from collections import Counter
from types import SimpleNamespace

CLUBS, DIAMONDS, HEARTS, SPADES = range(4)
NIL = 52
SYMBOLS = "♣♦♥♠"
RANKS = ["2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K", "A"]
NAMES = [rank + symbol for symbol in SYMBOLS for rank in RANKS]
NUMBERS = {name: number for number, name in enumerate(NAMES)}
TWOS_OUT = {3: ["2♣"], 5: ["2♣", "2♦"], 6: ["2♣"], 7: ["2♣", "2♦", "2♥"]}


def cut_deck(rules):
    return [rank + symbol for symbol in SYMBOLS[-rules.suits :] for rank in RANKS[-rules.ranks :]]


def names(rules):
    """{card number: name} for the cards in play."""
    out = [name for name in NAMES if name in rules.left_out]
    twos = TWOS_OUT.get(rules.players, [])
    if not out and rules.suits * rules.ranks == 52 and not any(two in rules.high_trumps for two in twos):
        out = twos
    found = {NUMBERS[name]: name for name in cut_deck(rules) if name not in out}
    jokers = [joker for joker in ("BJ", "LJ") if joker in rules.high_trumps]
    return found | {NUMBERS[name]: joker for name, joker in zip(out, jokers, strict=False)}


def standings(rules):
    """{card number: (the suit that it plays as, its height in that suit)}"""
    return {
        card: (SPADES, 100 - rules.high_trumps.index(name))
        if name in rules.high_trumps
        else (SYMBOLS.index(name[-1]), RANKS.index(name[:-1]))
        for card, name in names(rules).items()
    }


def deck(rules):
    return sorted(list(names(rules)) * (2 if rules.players >= 6 else 1))


def draws(rules):
    return rules.players == 2 and rules.draw


def hand_size(fields):
    """None if the deck doesn't deal out."""
    rules = SimpleNamespace(**fields)
    cards, shares = len(deck(rules)), 4 if draws(rules) else rules.players
    if rules.hand_size:
        return rules.hand_size if rules.hand_size * shares <= cards else None
    if shares == 2 and cards >= 26:
        return 13
    return cards // shares if cards and cards % shares == 0 else None


def conflicts(fields):
    """For each reason to refuse these fields, the names that the refusal has to give."""
    rules, size = SimpleNamespace(**fields), hand_size(fields)
    players, teams, bidding, high = rules.players, rules.teams, rules.bidding, rules.high_trumps
    pairs, jokers = players == 2 * teams, [name for name in high if name.endswith("J")]
    spades = sum(name in high or name[-1] == "♠" for name in names(rules).values()) * (1 + (players >= 6))
    tricks = size or 99
    reasons = {
        ("teams", "players"): players % teams,
        ("blind_nil", "teams"): rules.blind_nil and not pairs,
        ("bidding", "teams"): bidding == "suicide" and not pairs,
        ("double_nil_bonus", "teams"): rules.double_nil_bonus is not None and not pairs,
        ("nil_pass", "teams"): rules.nil_pass and not pairs,
        ("blind_nil", "bidding"): rules.blind_nil and bidding != "free",
        ("min_team_bid", "bidding"): rules.min_team_bid and bidding != "free",
        ("bidding", "cap_team_bid"): bidding in ("whiz", "mirrors")
        and rules.cap_team_bid
        and spades > tricks
        and (players > teams or players >= 6),
        ("min_team_bid", "players"): rules.min_team_bid > tricks,
        ("blind_nil", "nil=false"): rules.blind_nil and not rules.nil,
        ("nil_pass", "nil=false"): rules.nil_pass and not rules.nil,
        ("double_nil_bonus", "nil=false"): rules.double_nil_bonus is not None and not rules.nil,
        ("bidding", "nil=false"): bidding in ("whiz", "suicide") and not rules.nil,
        ("failed_nil_bags", "failed_nil_helps_partner"): rules.failed_nil_helps_partner
        and not rules.failed_nil_bags,
        ("nil_pass", "hand_size"): rules.nil_pass > tricks,
        ("blind_nil_pass", "hand_size"): rules.blind_nil and rules.blind_nil_pass > tricks,
        ("bidding", "hand_size"): bidding == "suicide" and tricks < 4,
        ("both high_trumps", "left_out"): set(high) & set(rules.left_out),
        ("joker", "high_trumps", "left_out"): len(jokers) > len(rules.left_out),
        ("high_trumps has", "suits", "ranks"): set(high) - {*jokers, *cut_deck(rules)},
        ("hand_size", "players", "left_out"): size is None,
    }
    return [names for names, applies in reasons.items() if applies]


def score(rules, bids, tricks, bags, blind=()):
    """The points and the bags carried on, by team."""
    points, bags = [0] * rules.teams, list(bags)
    for team in range(rules.teams):
        seats = range(team, rules.players, rules.teams)
        nils = [seat for seat in seats if bids[seat] == 0 and rules.nil]
        if rules.double_nil_bonus is not None and len(nils) == 2 and not set(nils) & set(blind):
            points[team] += 0 if any(tricks[seat] for seat in nils) else rules.double_nil_bonus
        else:
            for seat in nils:
                stake = rules.nil_points * (2 if seat in blind else 1)
                points[team] += -stake if tricks[seat] else stake

        contract = sum(bids[seat] for seat in seats)
        extra = 0 if rules.failed_nil_helps_partner else sum(tricks[seat] for seat in nils)
        won = sum(tricks[seat] for seat in seats) - extra
        extra *= rules.failed_nil_bags
        worth = 200 if rules.ten_for_200 and contract >= 10 else 10 * contract
        if rules.boston is not None and sum(tricks[seat] for seat in seats) == rules.hand_size:
            points[team] += rules.boston
            extra = 0
        elif won >= contract:
            points[team] += worth
            extra += won - contract
        elif rules.set_penalty:
            points[team] -= worth
        points[team] += extra * rules.overtrick_points

        if rules.bag_penalty:
            bags[team] += extra
        while bags[team] >= rules.bag_limit:
            bags[team] -= rules.bag_limit
            for payer in range(rules.teams):
                if (payer == team) == (rules.bag_penalty_to == "own"):
                    points[payer] -= rules.bag_penalty
    return points, bags


class Referee:
    """Follows one game. Call `deal` before each hand, and `step` with every action."""

    def __init__(self, rules, dealer, scores, bags):
        self.rules, self.dealer, self.scores, self.bags = rules, dealer, list(scores), list(bags)
        self.size = rules.hand_size
        self.names, self.standings = names(rules), standings(rules)
        self.keep = self.go_blind = NIL + self.size + 1
        self.discard = self.look = self.keep + 1
        self.hands_played, self.winner = 0, None

    def deal(self, cards):
        """Each seat's cards, or for the draw the stock."""
        players = self.rules.players
        self.stock = list(cards) if draws(self.rules) else []
        self.hands = [[], []] if draws(self.rules) else [list(hand) for hand in cards]
        dealt = Counter(card for hand in [self.stock, *self.hands] for card in hand)
        self.undealt = list((Counter(deck(self.rules)) - dealt).elements())
        self.discards, self.passed = [[] for _ in range(players)], [[] for _ in range(players)]
        self.bids, self.tricks = [None] * players, [0] * players
        self.blind, self.looked, self.plays = [], [], []
        self.broken = self.rules.spades_broken_by == "nothing"
        self._script = self._hand()
        self.phase, self.turn, self.legal = next(self._script)

    def step(self, action):
        assert action in self.legal
        self.phase, self.turn, self.legal = self._script.send(action)

    def cards_accounted_for(self):
        places = [self.stock, self.undealt, *self.hands, *self.discards, [card for _, card in self.plays]]
        return Counter(card for place in places for card in place) == Counter(deck(self.rules))

    def suit(self, card):
        return self.standings[card][0]

    def partner(self, seat):
        return (seat + self.rules.teams) % self.rules.players

    def may_go_blind(self, seat):
        if not self.rules.blind_nil or self.bids[seat] is not None or seat in self.looked:
            return False
        behind = max(self.scores) - self.scores[seat % self.rules.teams]
        one_a_team = self.partner(seat) not in self.blind
        return behind >= self.rules.blind_nil_behind and one_a_team and 0 in self._bids_open_to(seat)

    def _from(self, first):
        return [(first + place) % self.rules.players for place in range(self.rules.players)]

    def _hand(self):
        """Yields (phase, seat, legal actions) for each decision, and is sent the action taken."""
        order = self._from(self.dealer + 1)
        while len(self.hands[self.dealer]) < self.size:
            for seat in order:
                action = yield "draw", seat, [self.keep, self.discard]
                top, following = self.stock.pop(0), self.stock.pop(0)
                self.hands[seat].append(top if action == self.keep else following)
                self.discards[seat].append(following if action == self.keep else top)
        for seat in order:
            yield from self._bid(seat)
        for seat in order:
            for giver in (seat, self.partner(seat)):
                for _ in range(self._cards_exchanged_for(seat)):
                    card = yield "pass", giver, sorted(set(self.hands[giver]))
                    self.hands[giver].remove(card)
                    self.hands[self.partner(giver)].append(card)
                    self.passed[giver].append(card)
        leader = order[0]
        for _ in range(self.size):
            leader = yield from self._trick(leader)
        yield self._settle(), None, []

    def _cards_exchanged_for(self, seat):
        if seat in self.blind:
            return self.rules.blind_nil_pass
        return self.rules.nil_pass if self.bids[seat] == 0 and self.bids[self.partner(seat)] > 0 else 0

    def _bid(self, seat):
        if self.may_go_blind(seat):
            if (yield "blind", seat, [self.go_blind, self.look]) == self.go_blind:
                self.blind.append(seat)
                self.bids[seat] = 0
                return
            self.looked.append(seat)
        self.bids[seat] = (yield "bid", seat, [NIL + bid for bid in self._bids_open_to(seat)]) - NIL

    def _bids_open_to(self, seat):
        rules = self.rules
        team = [self.bids[other] for other in range(seat % rules.teams, rules.players, rules.teams)]
        made = [bid for bid in team if bid is not None]
        spades = sum(self.suit(card) == SPADES for card in self.hands[seat])
        bids = set(range(self.size + 1))
        if rules.bidding == "whiz":
            bids = {0, spades}
        elif rules.bidding == "mirrors":
            bids = {spades}
        elif rules.bidding == "suicide":
            bids = {bid for bid in bids if bid not in (1, 2, 3) and (not made or bool(bid) != bool(made[0]))}
        if rules.cap_team_bid:
            bids = {bid for bid in bids if sum(made) + bid <= self.size}
        if len(made) == len(team) - 1:
            bids = {bid for bid in bids if sum(made) + bid >= rules.min_team_bid}
        return sorted(bids)

    def _trick(self, leader):
        trick, suit = [], self.suit
        lowest_clubs = self.rules.first_trick == "lowest_club" and not self.plays
        led = CLUBS if lowest_clubs else None
        for seat in self._from(leader):
            hand = self.hands[seat]
            if lowest_clubs:
                clubs = sorted((card for card in hand if suit(card) == CLUBS), key=self.standings.get)
                allowed = clubs[:1] or [card for card in hand if suit(card) in (HEARTS, DIAMONDS)]
            elif trick:
                allowed = [card for card in hand if suit(card) == led]
            else:
                allowed = [card for card in hand if self.broken or suit(card) != SPADES]
            card = yield "play", seat, sorted(set(allowed or hand))
            hand.remove(card)
            trick.append(card)
            self.plays.append((seat, card))
            led = suit(card) if led is None else led
            if self.rules.spades_broken_by == "spade":
                self.broken |= suit(card) == SPADES
            elif suit(card) != led:
                self.broken |= suit(card) == HEARTS or self.names[card] == "Q♠"

        def strength(place):
            card, later = trick[place], self.rules.identical_card_wins == "later"
            kind = [suit(card) == each for each in (SPADES, led, suit(trick[0]))]
            return kind, self.standings[card][1], place if later else -place

        winner = self._from(leader)[max(range(len(trick)), key=strength)]
        self.tricks[winner] += 1
        return winner

    def _settle(self):
        rules = self.rules
        self.points, self.bags = score(rules, self.bids, self.tricks, self.bags, self.blind)
        self.scores = [before + change for before, change in zip(self.scores, self.points, strict=True)]
        self.hands_played += 1
        best = max(self.scores)
        reached = best >= rules.target or (rules.floor is not None and min(self.scores) <= rules.floor)
        clear_leader = self.scores.count(best) == 1
        if self.hands_played == rules.max_hands or (reached and clear_leader):
            self.winner = self.scores.index(best) if clear_leader else None
            return "over"
        self.dealer = (self.dealer + 1) % rules.players
        return "scored"
