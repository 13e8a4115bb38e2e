"""Finding an equilibrium by predictive CFR+ (Farina, Kroer and Sandholm, 2021), with alternating updates."""

import math
import numbers
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spades_agents.exact._responses import values_and_gains
from spades_agents.exact._sequences import BySequence, add_payoffs, find_reach, match_regrets
from spades_agents.exact._tabular import TabularPolicy
from spades_agents.exact._tree import GameSize, SmallGame, enumerated
from spades_env import InputError
from spades_env.rules import RulesLike, as_rules

FORMAT, VERSION = "spades-solution", 1
_CHECK_EVERY = 10


@dataclass(frozen=True)
class Solution:
    """A policy that CFR found, and how near to an equilibrium it is."""

    agent: TabularPolicy
    exploitability: float
    """In points: what `exploit` gives for `agent`."""
    values: tuple[float, ...]
    """By seat, from the first to bid: its team's margin."""
    converged: bool
    """False if time ran out first."""
    iterations: int
    seconds: float
    size: GameSize

    def to_dict(self) -> dict[str, Any]:
        """What `spades solve --json` prints."""
        rules = self.agent.header.rules
        fields = {name: value for name, value in vars(self).items() if name != "agent"}
        heading = {
            "format": FORMAT,
            "version": VERSION,
            "rules_name": str(rules),
            "rules": rules.model_dump(),
        }
        return heading | fields | {"size": vars(self.size)}


def equilibrium(
    rules: RulesLike = "tiny",
    within: float = 0.01,
    *,
    minutes: float = 10.0,
    progress: Callable[[int, float], object] | None = None,
) -> Solution:
    """Run CFR on one hand of a small game until the exploitability is under `within` points.

    It stops after `minutes` in any case, as only with two players is it sure to get there.
    `progress` is called now and then with the iterations and the exploitability so far.
    """
    for name, value in (("within", within), ("minutes", minutes)):
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
            raise InputError(f"{name} must be a number above 0, not {value!r:.40}.")
    began, game = time.monotonic(), enumerated(as_rules(rules))
    solver = Solver(game)
    while True:
        for _ in range(max(_CHECK_EVERY, solver.iterations // 50)):
            solver.iterate()
        policy = solver.average()
        values, gains = values_and_gains(game, policy)
        gap, seconds = sum(gains) / len(gains), time.monotonic() - began
        if progress:
            progress(solver.iterations, gap)
        if gap < within or seconds > 60 * minutes:
            agent = TabularPolicy._of(game, policy)
            return Solution(agent, gap, values, gap < within, solver.iterations, seconds, game.size)


class Solver:
    def __init__(self, game: SmallGame) -> None:
        self._game, self.iterations = game, 0
        self._regrets, self._values, self._reach, self._total = np.zeros((4, len(game.tree.actions)))
        self._policy = game.normalised(self._regrets)
        for own in game.states_of:
            find_reach(game.tree, own, self._policy, self._reach)

    def iterate(self) -> None:
        tree = self._game.tree
        for seat, own in enumerate(self._game.states_of):
            add_payoffs(tree, seat, self._reach, self._values)
            match_regrets(tree, own, self._values, self._regrets, self._policy)
            find_reach(tree, own, self._policy, self._reach)
        self.iterations += 1
        self._total += self.iterations**2 * self._reach

    def average(self) -> BySequence:
        """The policy that converges."""
        return self._game.normalised(self._total)
