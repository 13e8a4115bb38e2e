"""Agents that sample the unseen cards, and play each action out."""

from typing import Any

import numpy as np

from spades_agents.compiled.rollouts import HEURISTIC
from spades_agents.loading import AgentLike, load
from spades_agents.network import ValueNetwork
from spades_agents.network.forward import Floats, Packed, pack
from spades_agents.scripted.tuning import tuning_for
from spades_agents.search._elimination import SearchSettings, search_tables
from spades_agents.valuing import ValuingAgent
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.rules import Rules

__all__ = ["Expert", "ExpertV1", "Search"]

MAX_SAMPLES = 100_000


class _Searcher(ValuingAgent):
    slow = True
    """Tells the arena to play few games at a time."""

    def __init__(self, nets: Packed, settings: SearchSettings) -> None:
        self._nets, self._settings = nets, settings

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        setting = tables, rulebook(rules), tuning_for(rules), self._nets, self._settings
        # A few rows at a time, so that Ctrl-C is heard.
        for start in range(0, len(rows), 8):
            some = slice(start, start + 8)
            search_tables(*setting, rows[some], actions[some], values[some])


class Search(_Searcher):
    """Plays each action out with `heuristic`, in up to `samples` deals that explain the bids."""

    def __init__(self, samples: int = 400) -> None:
        samples = whole_number("samples", samples, 1, MAX_SAMPLES)
        super().__init__(pack([])[0], SearchSettings(HEURISTIC, samples, 2.0, np.inf))


class ExpertV1(_Searcher):
    """`expert-v1`, whose moves never change: it plays a network's better actions out with that network."""

    def __init__(self, samples: int = 200, network: AgentLike = "pretrained-v1") -> None:
        samples = whole_number("samples", samples, 1, MAX_SAMPLES)
        guide = load(str(network) if isinstance(network, int) else network)
        if not isinstance(guide, ValueNetwork):
            raise InputError(f"The expert needs a network of the playout learner, and {network} is not one.")
        self._network = guide
        super().__init__(guide._packed, SearchSettings(0, samples, 150.0, 3.0))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._settings.samples, self._network)

    def check_rules(self, rules: Rules) -> None:
        self._network.check_rules(rules)

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        self.check_rules(rules)
        super()._value(rules, tables, rows, actions, values)


class Expert(ExpertV1):
    """The newest expert."""

    def __init__(self, samples: int = 200, network: AgentLike = "pretrained") -> None:
        super().__init__(samples, network)
