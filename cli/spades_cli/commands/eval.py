"""`spades eval`"""

from collections.abc import Callable
from functools import partial
from typing import Annotated

import typer

from spades_cli import arena_options as shared
from spades_cli.options import AGENT_HELP, RulesOption, TrustOption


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
        int | None, typer.Option(metavar="N", help="Play this version of the benchmark. [default: 1]")
    ] = None,
    teamwork: Annotated[
        bool,
        typer.Option(
            "--teamwork",
            help="In place of B: seat A beside each held-out synthetic partner, for --games each.",
        ),
    ] = False,
    reference: Annotated[
        str, typer.Option(metavar="AGENT", help="Who --teamwork compares A with.")
    ] = "pretrained",
    episode: shared.Episode = "game",
    deals: shared.Deals = None,
    concurrency: shared.Concurrency = 256,
    time_limit: shared.TimeLimit = None,
    on_illegal: shared.OnIllegal = "raise",
    jobs: shared.Jobs = 1,
    scheduler: shared.Scheduler = None,
    json: shared.Json = False,
    csv: shared.Csv = False,
    record: shared.Record = None,
    report: shared.Report = None,
    checkpoint: shared.Checkpoint = None,
    fresh: shared.Fresh = False,
    resume: shared.Resume = False,
    trust: TrustOption = False,
) -> None:
    """Play agent A against agent B on duplicate deals."""
    from spades_agents import arena
    from spades_cli.arena_run import run_and_show
    from spades_env import InputError

    def refuse(reason: str, *names: str) -> None:
        for name in names:
            if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
                given = "agent B" if name == "b" else f"--{name.replace('_', '-')}"
                raise InputError(f"{reason} Leave out {given}.")

    contest: Callable[..., arena.Results | arena.TeamworkResults]
    if not teamwork:
        refuse("Only --teamwork has a reference agent.", "reference")
    if teamwork:
        refuse("--teamwork fixes the opponents and rules, and deals by the seed.", "b", "rules", "deals")
        refuse("--teamwork is a test of its own.", "benchmark", "benchmark_version")
        refuse("--teamwork writes no page.", "report")
        contest = partial(
            arena.teamwork,
            a,
            games,
            seed,
            reference=reference,
            truncate_after=truncate_after,
            episode=episode,
        )
    elif benchmark or benchmark_version is not None:
        fixed = ("b", "games", "seed", "rules", "truncate_after", "episode", "deals")
        refuse("--benchmark fixes the opponents, deals and rules.", *fixed)
        contest = partial(arena.benchmark, a, version=1 if benchmark_version is None else benchmark_version)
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
    contest = partial(contest, trust=trust, jobs=jobs, scheduler=scheduler, fresh=fresh, resume=resume)
    contest = partial(contest, concurrency=concurrency, time_limit=time_limit, on_illegal=on_illegal)
    run_and_show(contest, json, csv, record, report, checkpoint)
