"""Learning curves: of one run, and of several settings with bands over their seeds."""

import io
import os
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from spades_env.errors import InputError
from spades_env.files import replacing
from spades_env.game.words import printable
from spades_training.compare import Comparison, SettingResult
from spades_training.metrics import Tally
from spades_training.recipe import Recipe

FORMATS = (".png", ".svg", ".pdf")


def learning_curve(tally: Tally, recipe: Recipe) -> bytes:
    """A PNG of the run's strength against the first of `eval_against`, or else of its loss."""
    figure = Figure(figsize=(8, 8 if tally.exploitability else 6))
    figure.subplots_adjust(left=0.11, right=0.97, top=0.92, bottom=0.09, hspace=0.1)
    if tally.curve:
        _draw_strength(figure, tally, recipe)
    else:
        panel = figure.subplots()
        panel.plot([row["steps"] for row in tally.rows], [row["loss"] for row in tally.rows], marker=".")
        panel.set(title="beliefs, on views not yet learned from", xlabel="views", ylabel="log loss a card")
    figure.axes[-1].xaxis.set_major_formatter(EngFormatter())
    picture = io.BytesIO()
    figure.savefig(picture, format="png")
    return picture.getvalue()


def _draw_strength(figure: Figure, tally: Tally, recipe: Recipe) -> None:
    steps, _, games, win_rates, lows, highs, margins = zip(*tally.curve, strict=True)
    wins, points, *exact = panels = figure.subplots(2 + bool(tally.exploitability), sharex=True)
    wins.set_title(
        f"{recipe.learner} against {printable(recipe.eval_against[0])}, {games[-1]} games a point",
        parse_math=False,
    )
    wins.plot(steps, win_rates, marker=".")
    wins.fill_between(steps, lows, highs, alpha=0.2, label="95% interval")
    wins.axhline(1 / recipe.rules.teams, color="grey", linestyle="--", label="equal strength")
    wins.set(ylabel="games won", ylim=(0, 1))
    wins.yaxis.set_major_formatter(PercentFormatter(1))
    wins.legend(loc="lower right")
    points.plot(steps, margins, marker=".")
    points.axhline(0, color="grey", linestyle="--")
    points.set(ylabel="margin, in points a hand")
    for panel in exact:
        panel.plot(*zip(*tally.exploitability, strict=True), marker=".")
        panel.set(ylabel="exploitability", ylim=(0, None))
    panels[-1].set(xlabel="decisions")


def check_chart(path: Path) -> None:
    """Raise `InputError` unless a figure can be written to this path."""
    if path.suffix.lower() not in FORMATS or not path.parent.is_dir():
        raise InputError(f"The figure {path} must end in {' or '.join(FORMATS)}, in a folder that exists.")


def draw_curves(comparison: Comparison, path: str | os.PathLike[str]) -> None:
    """Write a PNG, SVG or PDF: each setting's mean over seeds, in a band from its worst seed to its best."""
    check_chart(path := Path(path))
    opponents = list(dict.fromkeys(result.opponent for result in comparison.results))
    figure = Figure(figsize=(10, 0.8 + 3.4 * len(opponents)), layout="constrained")
    for opponent, (wins, points) in zip(
        opponents, figure.subplots(len(opponents), 2, squeeze=False), strict=True
    ):
        results = [result for result in comparison.results if result.opponent == opponent]
        for panel, column, title in (
            (wins, "win_rate", "Games won"),
            (points, "margin_per_hand", "Points a hand"),
        ):
            for number, result in enumerate(results):
                _draw(panel, result, column, number)
            panel.set_title(f"{title} against {printable(opponent)}", parse_math=False)
            panel.set_xlabel("decisions")
            panel.xaxis.set_major_formatter(EngFormatter())
            panel.grid(alpha=0.25)
        wins.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    labels = [
        f"{printable(each.setting)} ({len(each.seeds)} seed{'s' * (len(each.seeds) > 1)})" for each in results
    ]
    title = "Mean over seeds; the band runs from the worst seed to the best"
    legend = figure.legend(
        wins.get_lines(), labels, loc="outside lower center", ncols=3, title=title, frameon=False
    )
    for text in legend.get_texts():
        text.set_parse_math(False)
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix[1:].lower(), dpi=150)


def _draw(panel: Axes, result: SettingResult, column: str, number: int) -> None:
    """Where all the seeds have a curve. Steps that differ between them are interpolated."""
    curves = [curve for curve in result.curves if curve.steps]
    steps = np.unique([step for curve in curves for step in curve.steps])
    for curve in curves:
        steps = steps[(curve.steps[0] <= steps) & (steps <= curve.steps[-1])]
    values = np.array([np.interp(steps, each.steps, getattr(each, column)) for each in curves] or [steps])
    colour, dashes = colormaps["tab10"](number % 10), "-" if number < 10 else "--"
    panel.plot(steps, values.mean(axis=0), color=colour, linestyle=dashes, marker=".")
    panel.fill_between(steps, values.min(axis=0), values.max(axis=0), color=colour, alpha=0.2, linewidth=0)
