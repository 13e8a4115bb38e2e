"""What a run measures: its counters, its matches against `eval_against`, and the rows of `metrics.csv`."""

import csv
import io
import json
import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt, TypeAdapter

from spades_agents.arena import evaluate
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.exact import exploit, game_size
from spades_agents.loading.loader import Loader, load
from spades_agents.loading.migrate import migrate
from spades_env.errors import InputError
from spades_env.game.words import inert_cell
from spades_training.migrate import COUNTERS_UPGRADES
from spades_training.recipe import Recipe

Row: TypeAlias = dict[str, Any]

STRENGTH = ("games", "win_rate", "win_rate_low", "win_rate_high", "margin_per_hand")
LEARNING = (
    *("episode_return", "entropy", "loss", "policy_gradient_loss", "value_loss"),
    *("approx_kl", "explained_variance", "learning_rate"),
)
COLUMNS = ("steps", "seconds", "opponent", *STRENGTH, *LEARNING, "exploitability")
"""New ones are only ever added at the end."""
DAMAGED = "it is cut short, damaged or no checkpoint."

# Not `spades eval`'s seed, so that a run picked by its curve is then tested on other deals.
_MATCH_SEED = 2**32
_MATCH_TIME_SHARE = 0.03


class Strength(NamedTuple):
    """One match against the first of `eval_against`."""

    steps: int
    seconds: float
    games: int
    win_rate: float
    low: float
    high: float
    margin_per_hand: float

    def __str__(self) -> str:
        return f"{self.win_rate:.0%} ({self.low:.0%} to {self.high:.0%}) of {self.games} games"


@dataclass
class Tally:
    """A run's counters, over all its ranks, and carried on when it is resumed."""

    steps: NonNegativeInt
    seconds: NonNegativeFloat
    curve: list[Strength] = field(default_factory=list)
    exploitability: list[tuple[int, float]] = field(default_factory=list)
    """(steps, points), if the recipe asks for it."""
    rows: list[Row] = field(default_factory=list)
    """Of `metrics.csv`. The last may lie past the budget, and wait for a resumed run."""
    own_deals: bool = True
    """False for a run of an earlier release, whose curves go on as they began: on the environments' deals,
    and with the exploitability of a PPO policy that samples."""

    def to_bytes(self) -> bytes:
        """As a checkpoint holds it."""
        return json.dumps({"format": len(COUNTERS_UPGRADES) + 1} | asdict(self)).encode()

    @staticmethod
    def from_bytes(text: bytes) -> "Tally":
        """The counters in a checkpoint."""
        try:
            run = json.loads(text)
            return TypeAdapter(Tally).validate_python(migrate(run, run["format"], COUNTERS_UPGRADES, "it"))
        except InputError:
            raise
        except (KeyError, TypeError, ValueError, RecursionError):
            raise InputError(DAMAGED) from None


class Measurer:
    """Plays the matches when they are due, and averages what training reports between them."""

    def __init__(self, recipe: Recipe, loader: Loader) -> None:
        self._recipe = recipe
        if recipe.exploitability:
            game_size(recipe.rules)  # refuses a large game before any training
        try:
            self._opponents = {name: loader.get(name, recipe.rules) for name in recipe.judges}
        except InputError as error:
            raise InputError(f"eval_against: {error}") from None
        self._reported: dict[str, list[float]] = defaultdict(list)
        self._next_match = 0.0

    @property
    def is_due(self) -> bool:
        """By the clock, for a run without `eval_every`."""
        return self._recipe.eval_every is None and time.monotonic() >= self._next_match

    def multiples(self, after: int, until: int) -> range:
        """Those of `eval_every` that lie in this span of steps."""
        every = self._recipe.eval_every
        return range((after // every + 1) * every, until + 1, every) if every else range(0)

    def note(self, metrics: Mapping[str, float]) -> None:
        """Take in one round's metrics."""
        for name in metrics.keys() & LEARNING:
            if math.isfinite(metrics[name]):
                self._reported[name].append(metrics[name])

    def measure(self, agent: Any, tally: Tally, steps: Sequence[int], rows: bool = True) -> None:
        """Play the matches of the policy that was in force at each of these `steps`, and add to the tally."""
        began, rules, figures = time.monotonic(), self._recipe.rules, {}
        seed = _MATCH_SEED if tally.own_deals else EnvironmentSeed(_MATCH_SEED)
        for name, opponent in self._opponents.items():
            match = evaluate(agent, opponent, self._recipe.eval_deals * rules.teams, seed, rules)
            figures[name] = match.games, match.win_rate, *match.win_rate_ci, match.margin_per_hand
        points = None
        if self._recipe.exploitability:
            is_sampled = self._recipe.learner == "ppo" and not tally.own_deals
            measured = load(agent, temperature=1) if is_sampled else agent
            points = exploit(measured, rules, samples=1).exploitability
        matches = [
            dict(zip(("opponent", *STRENGTH), (name, *figures[name]), strict=True)) for name in figures
        ]
        means = {name: float(np.mean(values)) for name, values in self._reported.items()}
        for step in steps:
            if figures:
                tally.curve.append(Strength(step, tally.seconds, *next(iter(figures.values()))))
            if points is not None:
                tally.exploitability.append((step, points))
            if rows:
                shared = {"steps": step, "seconds": round(tally.seconds, 3), "exploitability": points}
                tally.rows += [dict.fromkeys(COLUMNS) | shared | each | means for each in matches or [{}]]
        took = max((ended := time.monotonic()) - began, 0.1)
        # A process's first match may have waited for the compiler, which says nothing of the next.
        self._next_match = ended + (took if self._next_match else min(took, 0.3)) / _MATCH_TIME_SHARE

    def forget(self) -> None:
        """Start the means afresh."""
        self._reported.clear()


def as_csv(rows: Sequence[Row]) -> bytes:
    """The whole of `metrics.csv`, with its heading."""
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    writer.writerows({name: inert_cell(cell) for name, cell in row.items()} for row in rows)
    return text.getvalue().encode()
