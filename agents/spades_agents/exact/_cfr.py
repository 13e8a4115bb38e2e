"""Finding an equilibrium by predictive CFR+ (Farina, Kroer and Sandholm, 2021), with alternating updates."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from spades_agents.exact._kernels import BySequence, add_payoffs, find_reach, match_regrets
from spades_agents.exact._responses import values_and_gains
from spades_agents.exact._tabular import TabularPolicy
from spades_agents.exact._tree import GameSize, SmallGame, enumerated
from spades_env.errors import real_number
from spades_env.rules import RulesLike, as_rules

FORMAT, VERSION = "spades-solution", 1
_CHECK_EVERY = 10


@dataclass(frozen=True)
class Solution:
    """A policy that `equilibrium` found, and how near to a Nash equilibrium it is."""

    agent: TabularPolicy
    """The average policy, as an agent that can be played against or saved."""
    exploitability: float
    """What `exploit` gives for `agent`, in points a hand."""
    values: tuple[float, ...]
    """The expected margin of each seat's team in self-play, starting with the first seat to bid."""
    converged: bool
    """Whether the exploitability fell under `within` before time ran out."""
    iterations: int
    """How many iterations of CFR were run."""
    seconds: float
    """The wall-clock time taken, including the enumeration of the game."""
    size: GameSize
    """The size of the game tree."""

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, as `spades solve --json` prints them."""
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
    """Approximate a Nash equilibrium of one hand of a small game, by predictive CFR+.

    Convergence is guaranteed only with two players.

    Args:
        rules: A small game, such as `"tiny"`, `"small"`, `"medium"` or `"tiny-pairs"`.
        within: Stop once the exploitability is under this many points a hand.
        minutes: Stop after this long in any case.
        progress: Called now and then with the number of iterations and the exploitability so far.

    Returns:
        The policy, with its exploitability and whether it converged.

    Raises:
        InputError: The game has more than `MAX_HISTORIES` histories.
    """
    within, minutes = real_number("within", within, zero=False), real_number("minutes", minutes, zero=False)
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
    """The regrets and the average policy of predictive CFR+, in sequence form."""

    def __init__(self, game: SmallGame) -> None:
        self._game, self.iterations = game, 0
        self._regrets, self._values, self._reach, self._total = np.zeros((4, len(game.tree.actions)))
        self._policy = game.normalised(self._regrets)
        for own in game.states_of:
            find_reach(game.tree, own, self._policy, self._reach)

    def iterate(self) -> None:
        """Update each seat's policy in turn, and add the result to the average with quadratic weight."""
        tree = self._game.tree
        for seat, own in enumerate(self._game.states_of):
            add_payoffs(tree, seat, self._reach, self._values)
            match_regrets(tree, own, self._values, self._regrets, self._policy)
            find_reach(tree, own, self._policy, self._reach)
        self.iterations += 1
        self._total += self.iterations**2 * self._reach

    def average(self) -> BySequence:
        """Return the average policy, which is the one that converges."""
        return self._game.normalised(self._total)
