"""`spades openenv`"""

from typing import Annotated

import typer

from spades_cli.options import AGENT_HELP, RewardOption, RulesOption, TrustOption


def command(
    opponents: Annotated[str, typer.Option(help=AGENT_HELP)] = "heuristic",
    partner: Annotated[str, typer.Option(help="An agent, or self to play both seats.")] = "heuristic",
    episode: Annotated[str, typer.Option(help="hand or game.")] = "hand",
    reward: RewardOption = None,
    judge: Annotated[
        str | None,
        typer.Option(help="An agent whose action values give a reward for each move, such as pretrained."),
    ] = None,
    judge_weight: Annotated[
        float,
        typer.Option(help="What a move costs for each 100 points that the judge values it below the best."),
    ] = 1.0,
    retries: Annotated[
        int, typer.Option(help="Retries after a bad reply, before a random move is played.")
    ] = 2,
    penalty: Annotated[float, typer.Option(help="The cost of an unclear or illegal reply.")] = 0.1,
    skip_forced: Annotated[bool, typer.Option("--skip-forced", help="Don't ask for a forced card.")] = False,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Anyone who can reach it can play.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    sessions: Annotated[int, typer.Option(help="The most clients at once.")] = 64,
    idle_minutes: Annotated[float, typer.Option(help="A client silent for this long loses its table.")] = 10,
    rules: RulesOption = "standard",
    trust: TrustOption = False,
) -> None:
    """Serve the text environment for language models, through OpenEnv."""
    from spades_env import InputError

    try:
        from spades_agents.language.server import serve
    except ModuleNotFoundError as error:
        raise InputError(str(error)) from None

    serve(
        host,
        port,
        sessions,
        lambda url: print(f"Serving Spades at {url} until Ctrl-C.", flush=True),
        idle_minutes,
        opponents=opponents,
        partner=partner,
        episode=episode,
        reward=reward,
        judge=judge,
        judge_weight=judge_weight,
        retries=retries,
        penalty=penalty,
        skip_forced=skip_forced,
        rules=rules,
        trust=trust,
    )
