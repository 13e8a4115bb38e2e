"""The heuristic's constants. `scripts/tune_heuristic.py` finds them by self-play."""

import functools

import numpy as np

from spades_agents.scripted.counting import Tunings
from spades_env.rules import Rules

CONSTANTS = {
    # Tricks that a card is worth, by how many higher cards are out.
    "side_master": 1.0,
    "side_second": 0.8,
    "side_third": 0.5,
    "spade_second": 0.8,
    "spade_third": 0.55,
    "spade_fourth": 0.3,
    "long_spade": 0.65,
    "first_ruff": 0.45,
    "later_ruff": 0.4,
    # Changes to a bid, in tricks.
    "heed_partner": 0.2,
    "heed_opponents": 0.11,
    "opposite_nil": 0.4,
    "against_nil": 0.35,
    "near_bag_limit": 0.22,
    "without_bags": -0.2,
    "stretch_to_win": 1.04,
    "stretch_to_survive": 2.35,
    # Nil: the risks from a suit's lowest, second and later cards, and the chance that it needs.
    "risk_first": 1.0,
    "risk_second": 1.45,
    "risk_later": 0.1,
    "risk_power": 4.65,
    "spade_risk": 1.02,
    "spade_risk_power": 4.49,
    "long_spade_risk": 1.04,
    "void_relief": 0.21,
    "nil_per_trick": 0.12,
    "nil_per_partner_trick": 0.02,
    "nil_when_desperate": 0.16,
    "blind_deficit": 2.0,
    # When to play for tricks, by the spare tricks that no contract needs.
    "set_spare": 2.52,
    "set_spare_per_trick": 0.04,
    "set_spare_per_bag": 0.02,
    "coast_spare": 2.48,
    "contract_first": 0.7,
    "cover_trust": 0.97,
    # How much each kind of lead appeals.
    "lead_master": 2.7,
    "lead_into_ruff": -0.8,
    "lead_for_partner_ruff": 1.25,
    "lead_sequence": 1.05,
    "lead_short": 0.36,
    "lead_from_honour": -0.72,
    "lead_spade": -0.55,
    "lead_spade_length": 0.93,
    "lead_master_spade": 2.85,
    # The value of keeping a card, when discarding.
    "keep_guard": 6.14,
    "keep_length": 0.94,
}

_BY_TABLE = ("bid_scale", "bid_shift", "nil_threshold")
TABLES = {
    # By (players, whether each plays alone): estimated tricks become a bid by a scale and a shift,
    # and nil needs a chance above the threshold.
    (2, True): (0.87, 0.07, 0.62),
    (3, True): (1.08, 0.44, 0.74),
    (4, True): (1.02, 0.25, 0.84),
    (4, False): (0.9, 0.75, 0.3),
    (5, True): (0.91, 0.26, 0.61),
    (6, True): (0.98, 0.41, 0.87),
    (6, False): (1.03, 0.27, 0.36),
    (7, True): (0.87, 0.35, 0.72),
    (8, True): (0.82, 0.3, 0.63),
    (8, False): (0.85, 0.23, 0.17),
}

TUNING = np.dtype([(name, "f8") for name in (*CONSTANTS, *_BY_TABLE)])


@functools.lru_cache(maxsize=256)
def tuning_for(rules: Rules) -> Tunings:
    """A (1,) array of the constants for this table. It is shared: never write to it."""
    return np.array([(*CONSTANTS.values(), *TABLES[rules.players, rules.team_size == 1])], TUNING)
