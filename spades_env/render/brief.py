"""The rules in force, in a few lines."""

from collections.abc import Iterator

from spades_env.deck import CARDS, FACE_NAMES, JOKERS, RANK_NAMES, RANKS, SUIT_NAMES, SUITS
from spades_env.engine.score import BIG_CONTRACT, BIG_CONTRACT_POINTS, TRICK_POINTS
from spades_env.game.words import count, listed
from spades_env.rules import MAX_POINTS, PRESETS, SUICIDE_BID, Rules, RulesLike, as_rules, hand_differences

_BIDS = {
    "free": "Each seat bids once: how many tricks it will take, or nil for none.",
    "whiz": "Each seat bids once: the number of spades it holds, or nil (no tricks).",
    "mirrors": "Each seat must bid the number of spades it holds; with none, nil (no tricks).",
    "suicide": f"Each seat bids once: one partner nil (no tricks), and the other {SUICIDE_BID} or more.",
}
_BIDS_WITHOUT_NIL = {
    "free": "Each seat bids once: how many tricks it will take, from 0.",
    "mirrors": "Each seat must bid the number of spades it holds.",
}
_SPADE_LEADS = {
    "spade": "Spades can't be led until one has been played, unless you hold nothing else.",
    "heart_or_queen": (
        "Spades can't be led until a heart or the Q♠ has been played off suit, unless you hold nothing else."
    ),
    "nothing": "Spades may be led at any time.",
}


def rules_in_brief(rules: RulesLike) -> str:
    """A line each on the table, the bidding, the play, the scoring and the end of the game."""
    rules = as_rules(rules)
    return "\n".join(f"- {' '.join(part(rules))}" for part in (_table, _bidding, _play, _scoring, _nil, _end))


def length_in_words(rules: Rules) -> str:
    """How long a game lasts, as in `to 500 points` or `2 hands`."""
    hands = count(rules.max_hands or 0, "hand")
    if rules.max_hands == 1 or (rules.max_hands and rules.target == MAX_POINTS):
        return hands
    return f"to {rules.target} points" + (f", or {hands} at most" if rules.max_hands else "")


def game_in_words(rules: Rules) -> str:
    """The preset and the length, as in `Standard rules, 2 hands.`"""
    alike = (name for name in PRESETS if not hand_differences(as_rules(name), rules))
    name = str(rules) if str(rules) in PRESETS else next(alike, "house")
    return f"{name.capitalize()} rules, {length_in_words(rules)}."


def _table(rules: Rules) -> Iterator[str]:
    teams = "each a team of one" if rules.team_size == 1 else f"in {rules.teams} teams of {rules.team_size}"
    yield f"{rules.players} seats, {teams}, with {rules.hand_size} cards each."
    yield from _deck(rules)
    yield "Turns go by rising seat number; the seat after the dealer bids and leads first."
    if rules.has_draw:
        yield "Seats draw in turn: keep the top card and discard the next, or discard it and take the next."


def _deck(rules: Rules) -> Iterator[str]:
    faces, cut = {rules.pack.faces[card] for card in rules.pack.cards}, ""
    suits, ranks = range(SUITS - rules.suits, SUITS), range(RANKS - rules.ranks, RANKS)
    if len(suits) * len(ranks) < CARDS:
        span = listed(RANK_NAMES[rank] for rank in ranks) if len(ranks) < RANKS else "every rank"
        cut = f" of only {span} in {listed(SUIT_NAMES[suit] for suit in suits)}"
    missing = [FACE_NAMES[face] for s in suits for r in ranks if (face := RANKS * s + r) not in faces]
    yield count(rules.decks, "deck") + cut + (f", with no {listed(missing, 'or')}." if missing else ".")
    jokers = zip(JOKERS, ("the big joker (BJ)", "the little joker (LJ)"), strict=True)
    if added := [name for face, name in jokers if face in faces]:
        yield f"{'It' if rules.decks == 1 else 'Each'} also has {listed(added)}."
    if undealt := len(rules.deck) - rules.cards_dealt:
        yield f"{count(undealt, 'card')} {'stays' if undealt == 1 else 'stay'} out of play, unseen."


def _bidding(rules: Rules) -> Iterator[str]:
    yield (_BIDS if rules.nil else _BIDS_WITHOUT_NIL)[rules.bidding]
    yield "A team's bids add up to its contract."
    if rules.cap_team_bid and rules.team_size > 1:
        yield f"It can't be more than {rules.hand_size}."
    if rules.min_team_bid:
        yield f"It must be at least {rules.min_team_bid}."


def _play(rules: Rules) -> Iterator[str]:
    yield "Follow suit if you can. The highest spade wins the trick, else the highest card of the suit led."
    yield "Aces are high, and the winner leads next."
    if rules.high_trumps:
        cards = " ".join(rules.high_trumps)
        yield f"These count as spades in every way, and rank above the rest, highest first: {cards}."
    if rules.first_trick == "lowest_club":
        yield (
            "On the first trick clubs count as led, and each seat must play its lowest club, or else a heart "
            "or a diamond if it can. If nobody plays a club or a spade, the first card's suit wins."
        )
    if rules.decks == 2:
        yield f"Of two identical cards the {rules.identical_card_wins} wins."
    yield _SPADE_LEADS[rules.spades_broken_by]


def _scoring(rules: Rules) -> Iterator[str]:
    extra = rules.overtrick_points
    yield f"A contract that is made scores {TRICK_POINTS} a trick bid, and {extra} for each overtrick."
    yield "One that is missed " + (f"loses {TRICK_POINTS} a trick bid." if rules.set_penalty else "scores 0.")
    if rules.ten_for_200:
        yield f"A contract of {BIG_CONTRACT} or more is worth {BIG_CONTRACT_POINTS} instead."
    if rules.boston is not None:
        yield f"A team that takes every trick scores {rules.boston} in place of its contract and overtricks."
    if rules.bag_penalty:
        payer = "the team" if rules.bag_penalty_to == "own" else "every other team"
        limit = count(rules.bag_limit, "bag")
        yield f"Overtricks are bags: {payer} loses {rules.bag_penalty} for every {limit}."


def _nil(rules: Rules) -> Iterator[str]:
    if not rules.nil:
        yield "There is no nil: a bid of 0 is an ordinary bid."
        return
    yield f"Nil wins {rules.nil_points} if the seat takes no trick, and loses {rules.nil_points} otherwise."
    if not rules.failed_nil_bags:
        yield "A failed nil's tricks count for nothing."
    elif rules.team_size > 1:
        counted = "toward" if rules.failed_nil_helps_partner else "as overtricks, and not toward"
        yield f"A failed nil's tricks count {counted} the contract."
    if rules.double_nil_bonus is not None:
        yield f"Two partners' nils score {rules.double_nil_bonus} if both succeed, and nothing otherwise."
    if rules.nil_pass:
        cards = count(rules.nil_pass, "card")
        yield f"A nil passes {cards} to its partner, and gets as many back, unless both of them bid nil."
    if rules.blind_nil:
        yield (
            f"One seat of a team that trails by {rules.blind_nil_behind} or more may bid blind nil "
            "before seeing its cards, for double points."
        )
        if rules.blind_nil_pass:
            cards = count(rules.blind_nil_pass, "card")
            yield f"It then passes {cards} to its partner, and gets as many back."


def _end(rules: Rules) -> Iterator[str]:
    floor = "" if rules.floor is None else f" or falls to {rules.floor}"
    limit = "" if rules.max_hands is None else f", or after {count(rules.max_hands, 'hand')}"
    end = f"when a team reaches {rules.target}{floor}{limit}"
    only_hands = rules.target == MAX_POINTS and limit and not floor  # a target that is out of reach
    yield f"The game ends {limit.removeprefix(', or ') if only_hands else end}. The highest score wins."
