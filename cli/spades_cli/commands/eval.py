"""`spades eval`"""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from spades_cli import arena_options as shared
from spades_cli.options import AGENT_HELP, RulesOption


class Parser(TyperCommand):
    """Reads `--with P Q` as `--with P --with Q`, since an option takes only one value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse the arguments, with the option repeated."""
        spread: list[str] = []
        for word in args:
            follows_a_partner = spread[-2:-1] == ["--with"] or "".join(spread[-1:]).startswith("--with=")
            spread += ["--with", word] if follows_a_partner and not word.startswith("-") else [word]
        return super().parse_args(ctx, spread)


@shared.with_running
def command(
    context: typer.Context,
    a: Annotated[str, typer.Argument(metavar="A", help=AGENT_HELP)],
    b: Annotated[str | None, typer.Argument(metavar="B", help="Its opponent, given the same way.")] = None,
    games: Annotated[
        int | None,
        typer.Option(help="Rounded up, so that each deal is played from every side. [default: 1000]"),
    ] = None,
    seed: shared.Seed = 0,
    rules: RulesOption = "standard",
    truncate_after: shared.TruncateAfter = 100,
    benchmark: Annotated[
        bool, typer.Option("--benchmark", help="In place of B: fixed deals against the built-in ladder.")
    ] = False,
    benchmark_version: Annotated[
        int | None,
        typer.Option(metavar="N", help="Play this version of the benchmark. [default: the newest]"),
    ] = None,
    teamwork: Annotated[
        bool,
        typer.Option(
            "--teamwork",
            help="In place of B: seat A beside each of some unfamiliar partners, for --games each.",
        ),
    ] = False,
    partners: Annotated[
        list[str] | None,
        typer.Option(
            "--with",
            metavar="P...",
            help="The partners for --teamwork: agents, or folders of seeds. [default: the six held out]",
        ),
    ] = None,
    against: Annotated[
        str, typer.Option(metavar="AGENT", help="The opponents for --teamwork.")
    ] = "pretrained-v1",
    reference: Annotated[
        str, typer.Option(metavar="AGENT", help="Who --teamwork compares A with.")
    ] = "pretrained",
    episode: shared.Episode = "game",
    deals: shared.Deals = None,
    *,
    running: shared.Running,
) -> None:
    """Play agent A against agent B on duplicate deals."""
    from spades_agents import arena
    from spades_cli.arena_run import run_and_show
    from spades_env import InputError

    def refuse(reason: str, *names: str) -> None:
        for name in names:
            if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
                given = {"b": "agent B", "partners": "--with"}.get(name, f"--{name.replace('_', '-')}")
                raise InputError(f"{reason} Leave out {given}.")

    contest: Callable[..., arena.Results | arena.TeamworkResults]
    if not teamwork:
        refuse("That option is for --teamwork.", "reference", "partners", "against")
    if teamwork:
        refuse("--teamwork takes partners by --with, and opponents by --against.", "b")
        refuse("--teamwork is a test of its own.", "benchmark", "benchmark_version")
        contest = partial(
            arena.teamwork,
            a,
            games,
            seed,
            rules,
            partners=partners or None,
            against=against,
            reference=reference,
            deals=deals,
            truncate_after=truncate_after,
            episode=episode,
        )
    elif benchmark or benchmark_version is not None:
        fixed = ("b", "games", "seed", "rules", "truncate_after", "episode", "deals")
        refuse("--benchmark fixes the opponents, deals and rules.", *fixed)
        contest = partial(arena.benchmark, a, version=benchmark_version)
    elif b is None:
        raise InputError(
            "Name an opponent, as in `spades eval heuristic greedy`, or add --benchmark or --teamwork."
        )
    else:
        contest = partial(
            arena.evaluate,
            a,
            b,
            games,
            seed,
            rules,
            truncate_after=truncate_after,
            episode=episode,
            deals=deals,
        )
    run_and_show(contest, running)
