"""`spades compare`"""

import json as json_format
import sys
from contextlib import redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spades_cli import arena_options as shared
from spades_cli.options import TrustOption

if TYPE_CHECKING:
    from spades_training import Comparison


def command(
    settings: Annotated[
        list[str], typer.Argument(metavar="FOLDER...", help="From `train --seeds`, or single runs.")
    ],
    games: Annotated[int, typer.Option(help="For each seed, against each opponent.")] = 1000,
    seed: Annotated[
        int | None, typer.Option(help="Decides the deals. By default, ones that no run has met.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The figure: PNG, SVG or PDF.")] = Path(
        "curves.png"
    ),
    jobs: shared.Jobs = 1,
    json: shared.Json = False,
    trust: TrustOption = False,
) -> None:
    """Draw training runs' learning curves, and tabulate their final strength over seeds."""
    from spades_env import InputError

    if find_spec("matplotlib") is None:
        raise InputError(
            "Comparing runs needs matplotlib, of the train and jax extras: pip install matplotlib"
        )
    from spades_training.charts import check_chart, draw_curves
    from spades_training.compare import FINAL_SEED, compare

    check_chart(out)
    with redirect_stdout(sys.stderr):  # what an agent prints must not get into the results
        comparison = compare(settings, games, FINAL_SEED if seed is None else seed, trust=trust, jobs=jobs)
    if json:
        print(json_format.dumps(comparison.to_dict()), flush=True)
    else:
        _show(comparison)
    draw_curves(comparison, out)
    print(f"The curves are in {str(out)!r}.", file=sys.stderr)


def _show(comparison: "Comparison") -> None:
    from spades_agents.arena.formatting import percent, percents, signed, signed_span
    from spades_cli.arena_tables import print_tables, table_of

    tables = []
    for opponent in dict.fromkeys(result.opponent for result in comparison.results):
        rows = [
            (
                *(
                    each.setting,
                    str(len(each.seeds)),
                    percent(wins.mean),
                    percents(wins.mean_ci) if wins.mean_ci else "–",
                ),
                percent(wins.iqm) + (f" ({percents(wins.iqm_ci)})" if wins.iqm_ci else ""),
                *(signed(margins.mean), signed_span(margins.mean_ci) or "–"),
            )
            for each in comparison.results
            for wins, margins in [(each.win_rate, each.margin_per_hand)]
            if each.opponent == opponent
        ]
        headings = ("setting", "seeds", "win rate", "interval", "IQM", "margin a hand", "interval")
        tables.append((f"Against {opponent}", table_of(headings, rows)))
    notes = [
        f"Against {each['opponent']}, a seed of {each['a']} wins more than one of {each['b']} "
        f"in {each['probability']:.0%} of pairs."
        for each in comparison.improvements
    ]
    notes.append("Means over seeds, with 95% intervals by Student's t. IQM is the interquartile mean.")
    notes.append(
        f"Each seed played {comparison.games:,} games on duplicate deals. "
        f"Rules: {comparison.rules}. Seed {comparison.seed}, plus each run's own."
    )
    unfinished = dict.fromkeys(each.setting for each in comparison.results if not each.finished)
    print_tables(
        tables, [*(f"{name} has seeds that haven't spent their budget." for name in unfinished), *notes]
    )
