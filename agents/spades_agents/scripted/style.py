"""The heuristic's constants. `scripts/tune_heuristic.py` finds them by self-play."""

import functools

import numpy as np

from spades_agents.scripted.sense import Styles
from spades_env.rules import Rules

CONSTANTS = {
    # Tricks that a card is worth, by how many higher cards are out.
    "side_master": 1.0,
    "side_second": 0.8,
    "side_third": 0.45,
    "spade_second": 0.9,
    "spade_third": 0.7,
    "spade_fourth": 0.4,
    "long_spade": 0.9,
    "first_ruff": 0.8,
    "later_ruff": 0.5,
    # Bids.
    "heed_partner": 0.1,
    "heed_opponents": 0.15,
    "opposite_nil": 0.5,
    "against_nil": 0.2,
    "near_bag_limit": 0.2,
    "without_bags": -0.2,
    "stretch_to_win": 1.0,
    "stretch_to_survive": 2.0,
    # The risk to a nil from the lowest, second and later cards of a suit.
    "risk_first": 0.6,
    "risk_second": 0.45,
    "risk_later": 0.25,
    "risk_power": 3.0,
    "spade_risk": 0.7,
    "spade_risk_power": 4.0,
    "long_spade_risk": 0.6,
    "void_relief": 0.3,
    "nil_per_trick": 0.05,
    "nil_per_partner_trick": 0.03,
    "nil_when_desperate": 0.3,
    "blind_deficit": 2.0,
    # When to play for tricks.
    "set_spare": 2.0,
    "set_spare_per_trick": 0.0,
    "set_spare_per_bag": 0.1,
    "coast_spare": 3.0,
    "contract_first": 0.4,
    "cover_trust": 1.0,
    # How much each kind of lead appeals.
    "lead_master": 3.0,
    "lead_into_ruff": -2.0,
    "lead_for_partner_ruff": 2.5,
    "lead_sequence": 1.5,
    "lead_short": 0.4,
    "lead_from_honour": -0.7,
    "lead_spade": -1.5,
    "lead_spade_length": 0.6,
    "lead_master_spade": 2.0,
    # Discards.
    "keep_guard": 4.0,
    "keep_length": 0.7,
}

_BY_TABLE = ("bid_scale", "bid_shift", "nil_threshold")
TABLES = {
    # (players, alone): estimated tricks become a bid by a scale and a shift; nil needs this chance.
    (2, True): (1.0, 0.4, 0.6),
    (3, True): (1.0, 0.4, 0.6),
    (4, True): (1.0, 0.2, 0.65),
    (4, False): (1.0, 0.4, 0.55),
    (5, True): (1.0, 0.3, 0.6),
    (6, True): (1.0, 0.3, 0.6),
    (6, False): (1.0, 0.4, 0.55),
    (7, True): (1.0, 0.3, 0.6),
    (8, True): (1.0, 0.3, 0.6),
    (8, False): (1.0, 0.4, 0.55),
}

STYLE = np.dtype([(name, "f8") for name in (*CONSTANTS, *_BY_TABLE)])


@functools.lru_cache(maxsize=256)
def style_for(rules: Rules) -> Styles:
    """A (1,) array of the constants for this table. It is shared: never write to it."""
    return np.array([(*CONSTANTS.values(), *TABLES[rules.players, rules.team_size == 1])], STYLE)
