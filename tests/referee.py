"""Spades in plain Python, written from the rule book and sharing no code with the engine."""

from collections import Counter

CLUBS, DIAMONDS, HEARTS, SPADES = range(4)
NIL = 52
QUEEN_OF_SPADES = 49
LEFT_OUT = {3: [CLUBS], 5: [CLUBS, DIAMONDS], 6: [CLUBS], 7: [CLUBS, DIAMONDS, HEARTS]}
HAND_SIZE = {2: 13, 3: 17, 4: 13, 5: 10, 6: 17, 7: 14, 8: 13}


def suit(card):
    return card // 13


def deck(players):
    twos = [13 * each for each in LEFT_OUT.get(players, [])]
    return sorted([card for card in range(52) if card not in twos] * (2 if players >= 6 else 1))


def conflicts(fields):
    """For each reason to refuse these fields, the names that the refusal has to give."""
    players, teams, bidding = fields["players"], fields["teams"], fields["bidding"]
    pairs = players == 2 * teams
    reasons = {
        ("teams", "players"): players % teams,
        ("blind_nil", "teams"): fields["blind_nil"] and not pairs,
        ("bidding", "teams"): bidding == "suicide" and not pairs,
        ("double_nil_bonus", "teams"): fields["double_nil_bonus"] is not None and not pairs,
        ("blind_nil", "bidding"): fields["blind_nil"] and bidding != "free",
        ("min_team_bid", "bidding"): fields["min_team_bid"] and bidding != "free",
        ("bidding", "cap_team_bid"): bidding in ("whiz", "mirrors")
        and players >= 6
        and fields["cap_team_bid"],
        ("min_team_bid", "players"): fields["min_team_bid"] > HAND_SIZE[players],
    }
    return [names for names, applies in reasons.items() if applies]


def score(rules, bids, tricks, bags, blind=()):
    """The points and the bags carried on, by team."""
    points, bags = [0] * rules.teams, list(bags)
    for team in range(rules.teams):
        seats = range(team, rules.players, rules.teams)
        nils = [seat for seat in seats if bids[seat] == 0]
        if rules.double_nil_bonus is not None and len(nils) == 2 and not set(nils) & set(blind):
            points[team] += 0 if any(tricks[seat] for seat in nils) else rules.double_nil_bonus
        else:
            for seat in nils:
                stake = rules.nil_points * (2 if seat in blind else 1)
                points[team] += -stake if tricks[seat] else stake

        contract = sum(bids[seat] for seat in seats)
        extra = 0 if rules.failed_nil_helps_partner else sum(tricks[seat] for seat in nils)
        won = sum(tricks[seat] for seat in seats) - extra
        worth = 200 if rules.ten_for_200 and contract >= 10 else 10 * contract
        if won >= contract:
            points[team] += worth
            extra += won - contract
        elif rules.set_penalty:
            points[team] -= worth
        points[team] += extra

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
        self.size = HAND_SIZE[rules.players]
        self.keep = self.go_blind = NIL + self.size + 1
        self.discard = self.look = self.keep + 1
        self.hands_played, self.winner = 0, None

    def deal(self, cards):
        """Each seat's cards, or for two players the stock."""
        players = self.rules.players
        self.stock = list(cards) if players == 2 else []
        self.hands = [[], []] if players == 2 else [list(hand) for hand in cards]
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
        places = [self.stock, *self.hands, *self.discards, [card for _, card in self.plays]]
        return Counter(card for place in places for card in place) == Counter(deck(self.rules.players))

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
        while self.stock:
            for seat in order:
                action = yield "draw", seat, [self.keep, self.discard]
                top, following = self.stock.pop(0), self.stock.pop(0)
                self.hands[seat].append(top if action == self.keep else following)
                self.discards[seat].append(following if action == self.keep else top)
        for seat in order:
            yield from self._bid(seat)
        for seat in self.blind:
            for giver in (seat, self.partner(seat)):
                for _ in range(self.rules.blind_nil_pass):
                    card = yield "pass", giver, sorted(set(self.hands[giver]))
                    self.hands[giver].remove(card)
                    self.hands[self.partner(giver)].append(card)
                    self.passed[giver].append(card)
        leader = order[0]
        for _ in range(self.size):
            leader = yield from self._trick(leader)
        yield self._settle(), None, []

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
        spades = sum(suit(card) == SPADES for card in self.hands[seat])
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
        trick = []
        for seat in self._from(leader):
            hand = self.hands[seat]
            if trick:
                allowed = [card for card in hand if suit(card) == suit(trick[0])]
            else:
                allowed = [card for card in hand if self.broken or suit(card) != SPADES]
            card = yield "play", seat, sorted(set(allowed or hand))
            hand.remove(card)
            trick.append(card)
            self.plays.append((seat, card))
            if self.rules.spades_broken_by == "spade":
                self.broken |= suit(card) == SPADES
            elif suit(card) != suit(trick[0]):
                self.broken |= suit(card) == HEARTS or card == QUEEN_OF_SPADES

        def strength(place):
            card, later = trick[place], self.rules.identical_card_wins == "later"
            return suit(card) == SPADES, suit(card) == suit(trick[0]), card, place if later else -place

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
