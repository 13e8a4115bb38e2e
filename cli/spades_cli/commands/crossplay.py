"""`spades crossplay`"""

from functools import partial
from typing import Annotated

import typer

from spades_cli import arena_options as shared
from spades_cli.options import AGENT_HELP


@shared.with_running
def command(
    agents: Annotated[
        list[str],
        typer.Argument(metavar="A B C...", help=f"A folder of seeds, or single agents. {AGENT_HELP}"),
    ],
    against: Annotated[str, typer.Option(metavar="AGENT", help="The opponents of every team.")] = "heuristic",
    games: Annotated[int | None, typer.Option(help="For each team. [default: 1000]")] = None,
    seed: shared.Seed = 0,
    rules: Annotated[
        str | None,
        typer.Option(
            help="A preset name or a TOML file of house rules. [default: the runs' own, or standard]"
        ),
    ] = None,
    truncate_after: shared.TruncateAfter = 100,
    episode: shared.Episode = "game",
    deals: shared.Deals = None,
    *,
    running: shared.Running,
) -> None:
    """Play every two agents as a team, and compare cross-play with self-play."""
    from spades_agents.arena import crossplay
    from spades_cli.arena_run import run_and_show

    contest = partial(
        crossplay, agents, games, seed, rules, truncate_after=truncate_after, episode=episode, deals=deals
    )
    run_and_show(partial(contest, against=against), running)
