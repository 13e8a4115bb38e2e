"""A run's matches against `eval_against`, and the rows that they make."""

import math
import time
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from spades_agents.arena import evaluate
from spades_agents.exact import exploit, game_size
from spades_agents.loading.loader import Loader
from spades_env import Agent, InputError
from spades_training._charts import Scalars
from spades_training.checkpoint import Strength, Tally
from spades_training.metrics import LEARNING, STRENGTH, Row
from spades_training.recipe import Recipe

# No recipe can have this seed, so the learner never trains on the deals that it is measured on.
_MATCH_SEED = 2**32
_MATCH_TIME_SHARE = 0.03


class Measurer:
    """Plays the matches when they are due, and averages what training reports between them."""

    def __init__(self, recipe: Recipe, loader: Loader, scalars: Scalars) -> None:
        self._recipe, self._scalars = recipe, scalars
        if recipe.exploitability:
            game_size(recipe.rules)  # refuses a large game before any training
        try:
            self._opponents = {name: loader.load(name, recipe.rules) for name in recipe.eval_against}
        except InputError as error:
            raise InputError(f"eval_against: {error}") from None
        self._reported: dict[str, list[float]] = defaultdict(list)
        self._next_match = 0.0

    @property
    def is_due(self) -> bool:
        """By the clock, for a run without `eval_every`."""
        return self._recipe.eval_every is None and time.monotonic() >= self._next_match

    def multiples(self, after: int, until: int) -> range:
        """Those of `eval_every` that lie in this span of decisions."""
        every = self._recipe.eval_every
        return range((after // every + 1) * every, until + 1, every) if every else range(0)

    def note(self, metrics: Mapping[str, float]) -> None:
        """Take in one round's metrics."""
        for name in metrics.keys() & LEARNING:
            if math.isfinite(metrics[name]):
                self._reported[name].append(metrics[name])

    def measure(self, agent: Agent, tally: Tally, steps: range | list[int], rows: bool = True) -> None:
        """Play the matches of the policy that was in force at each of these `steps`, and add to the tally."""
        began, rules, figures = time.monotonic(), self._recipe.rules, {}
        for name, opponent in self._opponents.items():
            match = evaluate(agent, opponent, self._recipe.eval_deals * rules.teams, _MATCH_SEED, rules)
            figures[name] = match.games, match.win_rate, *match.win_rate_ci, match.margin_per_hand
        points = exploit(agent, rules).exploitability if self._recipe.exploitability else None
        means: Row = {
            name: float(np.mean(self._reported[name])) if self._reported[name] else None for name in LEARNING
        }
        for step in steps:
            tally.curve.append(strength := Strength(step, tally.seconds, *next(iter(figures.values()))))
            scalars = {"win_rate": strength.win_rate, "margin_per_hand": strength.margin_per_hand}
            if points is not None:
                tally.exploitability.append((step, points))
                scalars["exploitability"] = points
            self._scalars.add("strength", scalars, step)
            for name in figures if rows else ():
                row = {"steps": step, "seconds": round(tally.seconds, 3), "opponent": name}
                tally.rows.append(
                    row | dict(zip(STRENGTH, figures[name], strict=True)) | means | {"exploitability": points}
                )
        took = (ended := time.monotonic()) - began
        # A process's first match may have waited for the compiler, which says nothing of the next.
        self._next_match = ended + (took if self._next_match else min(took, 0.3)) / _MATCH_TIME_SHARE

    def forget(self) -> None:
        """Start the means afresh."""
        self._reported.clear()
