"""Synthetic partners: frozen, compiled players with habits of their own, for ad hoc teamwork.

They are programs, and not models of people. Some are `heuristic` with a few habits. The others are small
networks, which learned from shaped rewards by the recipes in configs/partners.

Train beside `TRAINING`, and keep `HELD_OUT` for testing. Results name the partners, so none may ever
change a move under the standard rules: add a new name instead.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np

import spades_agents.scripted.habits as h
from spades_agents.loading.registry import HELD_OUT, TRAINING
from spades_agents.loading.weights import read_weights
from spades_agents.network import ValueNetwork
from spades_agents.scripted.counting import Tunings
from spades_agents.scripted.habits import apply_habits
from spades_agents.scripted.kernels import heuristic_action
from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook
from spades_env.errors import InputError, choose
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, BatchedAgent

__all__ = ["HELD_OUT", "TRAINING", "ScriptedPartner", "partner"]

HABITS = {
    "partner-underbidder": h.UNDERBIDS,
    "partner-overbidder": h.OVERBIDS,
    "partner-nil-seeker": h.EAGER_NIL | h.UNDERBIDS,
    "partner-bag-dodger": h.STOPS_AT_OWN_BID | h.OVERBIDS | h.NEVER_COVERS,
    "partner-sandbagger": h.UNDERBIDS | h.NEVER_NIL | h.IGNORES_BAGS,
    "partner-signaller": h.ECHOES | h.NEVER_NIL | h.NEVER_COVERS,
    "partner-spade-counter": h.BIDS_SPADE_LENGTH,
    "partner-novice": h.COUNTS_HIGH_CARDS | h.NEVER_NIL | h.NEVER_COVERS | h.CARELESS,
}

_CONVENTIONS = h.BIDS_SPADE_LENGTH | h.ECHOES
_BIDDING = h.UNDERBIDS | h.OVERBIDS | h.COUNTS_HIGH_CARDS | h.BIDS_SPADE_LENGTH
_NEEDS: list[tuple[int, str, Callable[[Rules], bool]]] = [
    (_CONVENTIONS, "teams of two, for its convention", lambda rules: rules.team_size == 2),
    (_CONVENTIONS, "one deck, for its convention", lambda rules: rules.decks == 1),
    (_BIDDING, "bidding='free', for its way of bidding", lambda rules: rules.bidding == "free"),
    (h.EAGER_NIL, "nil=True, for its way of bidding", lambda rules: rules.nil),
    (h.ECHOES, "hands without a forced nil, for its convention", lambda rules: rules.bidding != "suicide"),
]
"""Habits, and what they need of the rules. Without it a partner would not be what its name says."""


def partner(name: str) -> Agent:
    """The synthetic partner of this name.

    Args:
        name: One of `TRAINING` or `HELD_OUT`, such as `"partner-overbidder"`.

    Returns:
        An agent that can also sit in compiled playouts. Its `check_rules` refuses rules that it can't play.

    Raises:
        InputError: If there is no such partner.
    """
    name = choose("partner", name, (*TRAINING, *HELD_OUT))
    return ScriptedPartner(name) if name in HABITS else _learned(name)


@functools.cache
def _learned(name: str) -> ValueNetwork:
    return ValueNetwork(*read_weights(Path(__file__).with_name(f"{name}.safetensors")))


class ScriptedPartner(BatchedAgent):
    """A partner that plays as `heuristic` does, apart from its habits.

    Args:
        name: The name of a scripted partner, such as `"partner-overbidder"`.
    """

    thread_safe = True

    def __init__(self, name: str) -> None:
        self.name = choose("scripted partner", name, tuple(HABITS))
        self.habits = HABITS[self.name]

    def __repr__(self) -> str:
        return self.name

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if this partner's habits have no meaning under `rules`."""
        if rules.team_size == 1:
            raise InputError(f"{self.name} needs a partner, but under these rules each seat plays alone.")
        for habits, need, is_met in _NEEDS:
            if self.habits & habits and not is_met(rules):
                raise InputError(f"{self.name} can't play by these rules: it needs {need}.")

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`."""
        self.check_rules(rules)
        actions = np.empty(len(rows), np.int64)
        _act_by_habit(tables, rulebook(rules), tuning_for(rules), self.habits, rows, actions)
        return actions


@kernel
def _act_by_habit(
    tables: Tables, rules: Rulebooks, tunings: Tunings, habits: int, rows: Ints, actions: Ints
) -> None:
    for index in range(len(rows)):
        table = tables[rows[index]]
        usual = heuristic_action(table, rules[0], tunings[0])
        actions[index] = apply_habits(habits, table, rules[0], tunings[0], usual)
