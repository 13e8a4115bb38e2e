"""Settings side by side: each one's final strength over its seeds, and its learning curves."""

import csv
import itertools
import math
import os
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from spades_agents.arena import evaluate
from spades_agents.loading.loader import Loader
from spades_agents.loading.runs import is_unfinished
from spades_agents.loading.specs import Spec
from spades_env.errors import InputError, whole_number
from spades_env.game.words import inert_cell
from spades_env.settings import read_toml
from spades_training import folder
from spades_training.recipe import LEARNERS, Recipe

VERSION = 2
"""In version 1, every run played the deals of `seed` itself."""
FINAL_SEED = 2**32 + 1
"""Other deals than those of the runs' own matches."""
MAX_SETTINGS = 16
_OF_ANY_TRAINER = ("format", "rules", "seed", "steps", "minutes", "eval_against")
"""What is read from the `recipe.toml` of a trainer that isn't one of ours."""

Interval = tuple[float, float]
SEEDS_FOR_A_BOOTSTRAP = 8
"""With fewer, its interval is far too narrow: it can't reach past the best and the worst seed."""


@dataclass(frozen=True)
class Estimate:
    """One figure over a setting's seeds, with 95% intervals."""

    values: list[float]
    """By seed."""
    mean: float
    mean_ci: Interval | None
    """By Student's t. One seed gives none, nor do seeds that all tie."""
    iqm: float
    """The interquartile mean: that of the middle half of the seeds."""
    iqm_ci: Interval | None
    """By the percentile bootstrap, from 8 seeds on."""


class Curve(NamedTuple):
    """One seed's matches against one opponent."""

    steps: list[int]
    win_rate: list[float]
    margin_per_hand: list[float]


@dataclass(frozen=True)
class SettingResult:
    """One setting against one opponent."""

    setting: str
    opponent: str
    seeds: list[int]
    finished: bool
    """Whether every seed has spent its budget."""
    win_rate: Estimate
    margin_per_hand: Estimate
    curves: list[Curve] = field(repr=False)


@dataclass(frozen=True)
class Comparison:
    """What `compare` gives."""

    games: int
    """For each seed against each opponent."""
    seed: int
    rules: str
    results: list[SettingResult]
    improvements: list[dict[str, Any]]
    """For `a`, `b` and an `opponent`: the `probability` that a seed of `a` wins more than one of `b`."""

    def to_dict(self) -> dict[str, Any]:
        """Everything but the curves, as JSON values."""
        content = asdict(self)
        for result in content["results"]:
            del result["curves"]
        return {"format": "spades-comparison", "version": VERSION} | content


class _Stored(NamedTuple):
    """A run folder. Only its recipe's budget, seed, rules and `eval_against` hold for every trainer."""

    path: Path
    recipe: Recipe
    settings: dict[str, Any]
    finished: bool
    curves: dict[str, Curve]


def compare(
    settings: Iterable[str | os.PathLike[str]],
    games: int = 1000,
    seed: int = FINAL_SEED,
    *,
    trust: bool = False,
    jobs: int = 1,
) -> Comparison:
    """Play every seed's final agent against the runs' `eval_against`, on deals that none has met.

    Args:
        settings: For each setting, a folder from `train_seeds` or a single run.
        games: For each seed against each opponent.
        seed: Decides the deals. A run plays those of `seed` plus its own seed, so that the intervals over
            seeds also cover the luck of the deals.
        trust: Allow runs and opponents that run code when they are loaded.
        jobs: Processes to play in.

    Returns:
        Each setting's figures, with 95% intervals over its seeds.

    Raises:
        InputError: If the runs differ in their rules or `eval_against`, or a folder mixes settings.
    """
    names = [
        os.fspath(each) for each in ([settings] if isinstance(settings, str | os.PathLike) else settings)
    ]
    if not 1 <= len(set(names)) == len(names) <= MAX_SETTINGS:
        raise InputError(f"Give 1 to {MAX_SETTINGS} folders to compare, each once.")
    seed = whole_number("seed", seed, 0, 2**63 - 2**32)
    runs = {name: _seeds_in(Path(name)) for name in names}
    first, *others = itertools.chain(*runs.values())
    rules, opponents = first.recipe.rules, first.recipe.eval_against
    for other in others:
        if other.recipe.rules != rules:
            raise InputError(
                f"{first.path} and {other.path} have different rules ({rules}; {other.recipe.rules})."
            )
        if set(other.recipe.eval_against) != set(opponents):
            listed = "; ".join(map(", ".join, (opponents, other.recipe.eval_against)))
            raise InputError(f"{first.path} and {other.path} have different eval_against ({listed}).")
    Loader(trust).check_stored(opponents, f"The run in {first.path}")
    results, played = [], games
    for opponent, (name, found) in itertools.product(opponents, runs.items()):
        matches = [
            evaluate(run.path, opponent, games, seed + run.recipe.seed, rules, trust=trust, jobs=jobs)
            for run in found
        ]
        wins = estimate([match.win_rate for match in matches], 0, 1)
        margins, played = estimate([match.margin_per_hand for match in matches]), matches[0].games
        seeds, curves = [run.recipe.seed for run in found], [run.curves[opponent] for run in found]
        finished = all(run.finished for run in found)
        results.append(SettingResult(name, opponent, seeds, finished, wins, margins, curves))
    improvements = [
        {"a": a.setting, "b": b.setting, "opponent": a.opponent}
        | {"probability": chance_of_improvement(a.win_rate.values, b.win_rate.values)}
        for a, b in itertools.combinations(results, 2)
        if a.opponent == b.opponent
    ]
    return Comparison(played, seed, str(rules), results, improvements)


def _seeds_in(path: Path) -> list[_Stored]:
    """The runs of one setting, by seed."""
    paths = [path] if (path / folder.RECIPE).is_file() else folder.runs_in(path) if path.is_dir() else []
    if not paths:
        raise InputError(f"{path} is neither a run folder nor a folder of them, as --seeds makes.")
    runs = sorted(map(_read, paths), key=lambda run: run.recipe.seed)
    if len({run.recipe.seed for run in runs}) < len(runs):
        raise InputError(f"Two runs in {path} have the same seed. Name each setting's own folder.")
    first = runs[0]
    for run in runs:
        for name in sorted((first.settings.keys() | run.settings.keys()) - {"seed", "threads", "device"}):
            if (ours := run.settings.get(name)) != (theirs := first.settings.get(name)):
                raise InputError(
                    f"The runs in {path} are not seeds of one setting: {run.path.name} has {name} = {ours}, "
                    f"and {first.path.name} has {theirs}."
                )
        if not run.finished:
            warnings.warn(f"{run.path} hasn't spent its budget, so its strength isn't final.", stacklevel=3)
    return runs


def _read(path: Path) -> _Stored:
    settings = read_toml(path / folder.RECIPE)
    if str(settings.get("learner", "ppo")).lower() in LEARNERS:
        settings = (recipe := folder.saved_recipe(path)).settings()
    else:
        try:
            recipe = Recipe(**{name: settings[name] for name in _OF_ANY_TRAINER if name in settings})
        except InputError as error:
            raise InputError(f"{path / folder.RECIPE}: {error}") from None
    if not recipe.judges:
        raise InputError(
            f"{path} trains beliefs, which play no matches. Its loss is in its {folder.METRICS}."
        )
    recipe, tally = recipe.with_versions(), folder.saved_tally(path)
    curves = read_curves(path, recipe.eval_against, tally.rows if tally else None)
    if not any(curve.steps for curve in curves.values()):
        warnings.warn(f"{path} has no rows of metrics, so it has no curve.", stacklevel=4)
    return _Stored(path, recipe, settings, not is_unfinished(path), curves)


def read_curves(run: Path, opponents: Sequence[str], rows: list[dict[str, Any]] | None) -> dict[str, Curve]:
    """From the `rows` of the run's checkpoint. A folder that has no checkpoint may have a `metrics.csv`."""
    curves = {name: Curve([], [], []) for name in opponents}
    by_cell = {inert_cell(name): curve for name, curve in curves.items()} | curves
    file = run / (folder.METRICS if rows is None else folder.CHECKPOINT)
    try:
        if rows is None and file.is_file():
            rows = list(csv.DictReader(file.read_text("utf-8-sig").splitlines()))
        for row in rows or ():
            curve = by_cell.get(name := str(row["opponent"])) or by_cell.get(Spec.parse(name).text)
            if curve is None:  # another trainer may log more than its matches against these
                continue
            steps, rate, margin = int(row["steps"]), float(row["win_rate"]), float(row["margin_per_hand"])
            if not (0 <= steps < 2**63 and 0 <= rate <= 1 and math.isfinite(margin)):
                raise ValueError(f"impossible figures at {steps} steps")
            for column, value in zip(curve, (steps, rate, margin), strict=True):
                column.append(value)  # type: ignore[attr-defined]
    except (KeyError, TypeError, ValueError, OverflowError, csv.Error) as error:
        raise InputError(
            f"{file} is not as training wrote it ({type(error).__name__}: {error!s:.80}). Its rows need "
            "steps, opponent, win_rate and margin_per_hand, with commas between them."
        ) from None
    return curves


def estimate(values: Sequence[float], low: float = -math.inf, high: float = math.inf) -> Estimate:
    """The mean and IQM of a figure's values by seed. The mean's interval is kept within `low..high`."""
    mean, mean_ci, iqm_ci = float(np.mean(values)), None, None
    if len(set(values)) > 1:
        reach = float(stats.t.ppf(0.975, len(values) - 1) * np.std(values, ddof=1) / math.sqrt(len(values)))
        mean_ci = max(mean - reach, low), min(mean + reach, high)
    if mean_ci and len(values) >= SEEDS_FOR_A_BOOTSTRAP:
        found = stats.bootstrap((values,), _iqm, method="percentile", random_state=0).confidence_interval
        iqm_ci = float(found.low), float(found.high)
    return Estimate(list(values), mean, mean_ci, float(_iqm(values)), iqm_ci)


def chance_of_improvement(a: Sequence[float], b: Sequence[float]) -> float:
    """The probability that a seed of `a` beats one of `b`, with ties as halves."""
    return float(stats.mannwhitneyu(a, b).statistic / (len(a) * len(b)))


def _iqm(values: Any, axis: int = -1) -> Any:
    return stats.trim_mean(values, 0.25, axis=axis)
