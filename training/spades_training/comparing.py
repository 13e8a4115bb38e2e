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

from spades_agents.arena import evaluate
from spades_agents.loading.loader import runs_code
from spades_agents.loading.versions import as_stored
from spades_env.errors import InputError
from spades_env.game.words import inert_cell
from spades_training import folder
from spades_training._over_seeds import Estimate, chance_of_improvement, estimate
from spades_training.recipe import Recipe

VERSION = 1
FINAL_SEED = 2**32 + 1
"""Neither training nor its matches can have these deals."""
MAX_SETTINGS = 16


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
        seed: Decides the deals.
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
    runs = {name: _runs(Path(name)) for name in names}
    recipe = _shared_recipe({run: each for found in runs.values() for run, each in found.items()})
    for opponent in filter(runs_code, () if trust else recipe.eval_against):
        raise InputError(
            f"These runs are measured against {opponent!r:.80}, which runs code. To allow it, add --trust."
        )
    curves = {run: _curves(run, recipe.eval_against) for found in runs.values() for run in found}
    results, played = [], games
    for opponent, (name, found) in itertools.product(recipe.eval_against, runs.items()):
        matches = [
            evaluate(run, opponent, games, seed, recipe.rules, trust=trust, jobs=jobs) for run in found
        ]
        wins = estimate([match.win_rate for match in matches], 0, 1)
        margins, played = estimate([match.margin_per_hand for match in matches]), matches[0].games
        seeds = [each.seed for each in found.values()]
        results.append(
            SettingResult(
                name,
                opponent,
                seeds,
                all(map(folder.is_finished, found, found.values())),
                wins,
                margins,
                [curves[run][opponent] for run in found],
            )
        )
    improvements = [
        {"a": a.setting, "b": b.setting, "opponent": a.opponent}
        | {"probability": chance_of_improvement(a.win_rate.values, b.win_rate.values)}
        for a, b in itertools.combinations(results, 2)
        if a.opponent == b.opponent
    ]
    return Comparison(played, seed, str(recipe.rules), results, improvements)


def _runs(path: Path) -> dict[Path, Recipe]:
    runs = [path] if (path / folder.RECIPE).is_file() else folder.runs_in(path) if path.is_dir() else []
    if not runs:
        raise InputError(f"{path} is neither a run folder nor a folder of them, as --seeds makes.")
    recipes = {run: folder.saved_recipe(run) for run in runs}
    if len({recipe.seed for recipe in recipes.values()}) < len(runs):
        raise InputError(f"Two runs in {path} have the same seed. Name each setting's own folder.")
    for run, recipe in recipes.items():
        try:
            folder.check_same_setting(run, recipes[runs[0]])
        except InputError as error:
            reason = str(error).removesuffix(" Choose another --out.")
            raise InputError(f"The runs in {path} are not seeds of one setting. {reason}") from None
        if (recipe.steps, recipe.minutes) != (recipes[runs[0]].steps, recipes[runs[0]].minutes):
            raise InputError(
                f"{run} and {runs[0]} have different budgets, so they aren't seeds of one setting."
            )
        if not folder.is_finished(run, recipe):
            warnings.warn(f"{run} hasn't spent its budget, so its strength isn't final.", stacklevel=3)
    return dict(sorted(recipes.items(), key=lambda pair: pair[1].seed))


def _shared_recipe(recipes: dict[Path, Recipe]) -> Recipe:
    (first, recipe), *others = recipes.items()
    for run, other in others:
        if other.rules != recipe.rules:
            raise InputError(f"{first} and {run} have different rules ({recipe.rules}; {other.rules}).")
        if set(other.eval_against) != set(recipe.eval_against):
            listed = "; ".join(", ".join(each.eval_against) for each in (recipe, other))
            raise InputError(f"{first} and {run} have different eval_against ({listed}).")
    return recipe


def _curves(run: Path, opponents: Sequence[str]) -> dict[str, Curve]:
    curves, file = {name: Curve([], [], []) for name in opponents}, run / folder.METRICS
    if not file.is_file():
        warnings.warn(f"{run} has no {folder.METRICS}, so it has no curve.", stacklevel=3)
        return curves
    by_cell = {inert_cell(name).strip(): curve for name, curve in curves.items()}
    try:
        with file.open(encoding="utf-8-sig", newline="") as lines:
            # A spreadsheet may have saved it again, with other separators.
            header = lines.readline()
            delimiter = max(",;\t", key=header.count)
            names = [name.strip().lower() for name in next(csv.reader([header], delimiter=delimiter))]
            for row in csv.DictReader(lines, names, delimiter=delimiter, skipinitialspace=True):
                if row["win_rate"]:
                    curve = by_cell[as_stored((row["opponent"] or "").strip())]
                    steps, rate, margin = (
                        int(row["steps"]),
                        float(row["win_rate"]),
                        float(row["margin_per_hand"]),
                    )
                    if not (0 <= steps < 2**63 and 0 <= rate <= 1 and math.isfinite(margin)):
                        raise ValueError(f"impossible figures at {steps} steps")
                    curve.steps.append(steps)
                    curve.win_rate.append(rate)
                    curve.margin_per_hand.append(margin)
    except (KeyError, TypeError, ValueError, csv.Error) as error:
        raise InputError(
            f"{file} is not as training wrote it ({type(error).__name__}: {error!s:.80}). "
            "Resuming the run writes it again."
        ) from None
    return curves
