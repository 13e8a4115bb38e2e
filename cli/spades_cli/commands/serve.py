"""`spades serve`"""

from pathlib import Path
from typing import Annotated

import typer

from spades_cli.options import AGENT_HELP, RulesOption, TrustOption


def command(
    opponents: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT", help=f"{AGENT_HELP} Repeat it to give each other team its own."),
    ] = None,
    partner: Annotated[str | None, typer.Option(metavar="AGENT", help="Named like the opponents.")] = None,
    adviser: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Who gives the hints and the review.")
    ] = None,
    rules: RulesOption = "standard",
    hands: Annotated[int | None, typer.Option(help="End each game after this many hands.")] = None,
    people: Annotated[
        str, typer.Option(metavar="SEATS", help="The seats that people take, as in 0,2.")
    ] = "0",
    tables: Annotated[
        int | None,
        typer.Option(help="Print invitation links to this many tables. Visitors can't start others."),
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Give every table the deals of this seed.")] = None,
    deals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Give every table the hands of a record or .pbn file.")
    ] = None,
    stop_at_target: Annotated[
        bool,
        typer.Option(
            "--stop-at-target",
            help="With --deals, end a game at the rules' target or floor. By default every hand is played.",
        ),
    ] = False,
    hide_names: Annotated[
        bool, typer.Option("--hide-names", help="Hide the agents' names from the people.")
    ] = False,
    no_hints: Annotated[bool, typer.Option("--no-hints", help="Give no hints.")] = False,
    delay: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            help="The least time that any agent's move takes, so that speed doesn't tell agents apart.",
        ),
    ] = 0,
    folder: Annotated[Path, typer.Option(help="Where the games are saved.")] = Path("spades-tables"),
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    url: Annotated[
        str | None, typer.Option(help="The address by which other machines reach this one, for the links.")
    ] = None,
    trust: TrustOption = False,
) -> None:
    """Open a table in the browser.

    Agents that you don't name are `pretrained`, or `search` where that doesn't fit the rules.
    """
    from spades_agents.session import default_agent, line_up
    from spades_cli.web.hosting import Hosting, Terms, fixed_deals, seats_in
    from spades_env import InputError
    from spades_env.errors import whole_number
    from spades_env.rules import MAX_POINTS, as_rules

    try:
        from spades_cli.web.server import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f'spades serve needs {error.name}: in the project, run pip install ".[web]".'
        ) from None

    played_by = as_rules(rules)
    if hands is not None:
        played_by = played_by.model_copy(update={"max_hands": whole_number("--hands", hands, 1)})
    start, cards = (None, ()) if deals is None else fixed_deals(deals, played_by)
    if cards:
        played_by = played_by.model_copy(update={"max_hands": len(cards)})
    if len(cards) > 1 and not stop_at_target:
        played_by = played_by.model_copy(update={"target": MAX_POINTS, "floor": None})
    seats = seats_in(people)
    if tables is None and len(seats) > 1:
        tables = 1
    terms = Terms(
        hide_names=hide_names, hints=not no_hints, delay=delay, invited=tables is not None, deals=cards
    )
    names = line_up(played_by, seats, partner, opponents or ())
    hosting = Hosting(played_by, seats, names, adviser or default_agent(played_by), terms, seed, start, trust)
    serve(hosting, folder, tables, host, port, url)
