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
    partner: Annotated[str | None, typer.Option(metavar="AGENT", help="Given the same way.")] = None,
    adviser: Annotated[
        str | None, typer.Option(metavar="AGENT", help="Who gives the hints and the review.")
    ] = None,
    rules: RulesOption = "standard",
    hands: Annotated[int | None, typer.Option(help="End each game after this many hands.")] = None,
    people: Annotated[
        str, typer.Option(metavar="SEATS", help="The seats that people take, as in 0,2.")
    ] = "0",
    tables: Annotated[
        int | None, typer.Option(help="Print links to this many tables, and let nobody start another.")
    ] = None,
    seed: Annotated[int | None, typer.Option(help="Give every table the deals of this seed.")] = None,
    deals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Give every table the hands of a record or .pbn file.")
    ] = None,
    hide_names: Annotated[bool, typer.Option("--hide-names", help="Don't tell who the agents are.")] = False,
    no_hints: Annotated[bool, typer.Option("--no-hints", help="Give no hints.")] = False,
    delay: Annotated[
        float, typer.Option(metavar="SECONDS", help="Hold every agent's move until this time has passed.")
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
    from spades_env.rules import as_rules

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
    seats = seats_in(people)
    if tables is None and len(seats) > 1:
        tables = 1
    terms = Terms(
        hide_names=hide_names, hints=not no_hints, delay=delay, invited=tables is not None, deals=cards
    )
    names = line_up(played_by, seats, partner, opponents or ())
    hosting = Hosting(played_by, seats, names, adviser or default_agent(played_by), terms, seed, start, trust)
    serve(hosting, folder, tables, host, port, url)
