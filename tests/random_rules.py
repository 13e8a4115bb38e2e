"""Seeded random rule combinations, for the tests and the soak."""

from spades_env import InputError, Rules

CHOICES = {
    "target": (30, 100, 250, 500),
    "floor": (None, None, -50, -200),
    "max_hands": (None, None, 1, 2, 3),
    "nil_points": (100, 50, 0),
    "failed_nil_helps_partner": (False, True),
    "double_nil_bonus": (None, None, None, 400, 0),
    "set_penalty": (True, False),
    "bag_limit": (10, 5, 1),
    "bag_penalty": (100, 30, 0),
    "bag_penalty_to": ("own", "opponents"),
    "spades_broken_by": ("spade", "heart_or_queen", "nothing"),
    "cap_team_bid": (True, False),
    "min_team_bid": (0, 0, 0, 0, 4, 4, 10, 13, 17),
    "ten_for_200": (False, True),
    "bidding": ("free", "free", "free", "whiz", "mirrors", "suicide"),
    "blind_nil": (False, True),
    "blind_nil_behind": (100, 30, 0),
    "blind_nil_pass": (2, 2, 1, 0, 13),
    "identical_card_wins": ("later", "earlier"),
    "nil": (True, True, True, False),
    "nil_pass": (0, 0, 0, 1, 2, 5),
    "failed_nil_bags": (True, True, False),
    "overtrick_points": (1, 1, 0, -1, -10),
    "boston": (None, None, 200, 0),
    "first_trick": ("free", "free", "lowest_club"),
    "high_trumps": (
        *[()] * 4,
        ("BJ", "LJ"),
        ("BJ", "LJ", "2♦", "2♠"),
        ("2♥", "2♣", "2♦", "2♠"),
        ("K♥", "LJ", "Q♠"),
        ("A♦", "K♠"),
    ),
    "left_out": (*[()] * 4, ("2♦", "2♥"), ("2♣", "2♥"), ("Q♠",), ("3♣", "A♣", "K♦", "A♠")),
    "suits": (4, 4, 4, 4, 4, 3, 2, 1),
    "ranks": (13, 13, 13, 13, 13, 8, 5, 3),
    "draw": (True, False),
    "hand_size": (None, None, None, None, None, 1, 2, 3, 6, 12, 24),
}
# Pairs come up more often, as they have the most options.
TABLES = [
    (players, teams) for players in range(2, 9) for teams in range(2, players + 1) if not players % teams
]
TABLES += [(4, 2), (6, 3), (8, 4)] * 3


def random_fields(rng):
    """Any combination, workable or not."""
    players, teams = rng.choice(TABLES)
    fields = {"players": players, "teams": teams} | {name: rng.choice(each) for name, each in CHOICES.items()}
    # Short hands fit nearly any deck, and would crowd the whole ones out.
    return fields | ({"suits": 4, "ranks": 13, "hand_size": None} if rng.random() < 0.4 else {})


def random_rules(rng):
    players, teams = rng.choice(TABLES)
    while True:
        try:
            return Rules(**random_fields(rng) | {"players": players, "teams": teams})
        except InputError:
            continue
