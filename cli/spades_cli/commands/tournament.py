"""`spades tournament`"""

from functools import partial
from typing import Annotated

import typer

from spades_cli import arena_options as shared
from spades_cli.options import AGENT_HELP, RulesOption


@shared.with_running
def command(
    agents: Annotated[list[str], typer.Argument(metavar="A B C...", help=AGENT_HELP)],
    games: Annotated[int | None, typer.Option(help="For each pairing. [default: 1000]")] = None,
    seed: shared.Seed = 0,
    rules: RulesOption = "standard",
    truncate_after: shared.TruncateAfter = 100,
    partners: Annotated[
        bool, typer.Option("--partners", help="Also play every two agents as a team, against the field.")
    ] = False,
    episode: shared.Episode = "game",
    deals: shared.Deals = None,
    *,
    running: shared.Running,
) -> None:
    """Play every pairing of agents on the same deals, and rate them."""
    from spades_agents.arena import tournament
    from spades_cli.arena_run import run_and_show

    contest = partial(
        tournament, agents, games, seed, rules, truncate_after=truncate_after, episode=episode, deals=deals
    )
    run_and_show(partial(contest, partners=partners), running)
