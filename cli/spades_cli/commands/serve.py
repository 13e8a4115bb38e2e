"""`spades serve`"""

from pathlib import Path
from typing import Annotated

import typer

from spades_cli.options import AGENT_HELP, RulesOption, TrustOption

_WITH_A_STUDY = ("study", "folder", "host", "port", "url", "trust")


def command(
    context: typer.Context,
    study: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Run the study in this TOML file, which says who plays what."),
    ] = None,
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
    seed: Annotated[
        int | None,
        typer.Option(help="Give every table the deals of this seed. Tables are then by invitation."),
    ] = None,
    deals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same, with the hands of a record or .pbn file.")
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
    folder: Annotated[
        Path | None,
        typer.Option(
            help="Where the games are saved. By default spades-tables, or NAME-tables for NAME.toml."
        ),
    ] = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(help="0 takes any free port.")] = 8000,
    url: Annotated[
        str | None, typer.Option(help="The address by which other machines reach this one, for the links.")
    ] = None,
    trust: TrustOption = False,
) -> None:
    """Open a table in the browser.

    Unless you name them, your partner is `teammate` and the rest are `pretrained`. Under rules that those
    can't play, they are `pretrained` or `search`.
    """
    from spades_cli.web import limits
    from spades_cli.web.study import Condition, Study, plans_of, plans_of_file, seats_in
    from spades_env import InputError
    from spades_env.errors import whole_number
    from spades_env.rules import as_rules

    try:
        from spades_cli.web.server import serve
    except ModuleNotFoundError as error:
        raise InputError(
            f'spades serve needs {error.name}: in the project, run pip install ".[web]".'
        ) from None

    if study is not None:
        for name in context.params.keys() - _WITH_A_STUDY:
            if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
                raise InputError(
                    f"A study file sets up its own tables. Leave out --{name.replace('_', '-')}."
                )
        return serve(
            plans_of_file(study, trust), folder or Path(f"{study.stem}-tables"), host, port, url, trust
        )
    played_by, seats = as_rules(rules), seats_in(people)
    if hands is not None:
        played_by = played_by.model_copy(update={"max_hands": whole_number("--hands", hands, 1)})
    flags = Study(
        participants=1 if tables is None else whole_number("--tables", tables, 1, limits.OPEN_TABLES),
        conditions={"flags": Condition()},
        partner=partner or None,
        opponents=tuple(opponents or ()),
        adviser=adviser or None,
        rules=played_by,
        hints=not no_hints,
        stop_at_target=stop_at_target,
        seed=seed,
        deals=deals,
        hide_names=hide_names,
        delay=delay,
    )
    # Whoever could start tables with fixed deals could look at the cards first.
    invited = tables is not None or len(seats) > 1 or seed is not None or deals is not None
    plans = plans_of(flags, seats, invited)
    if tables is None:
        plans = [plans[0].enrolled(size=None)]
    serve(plans, folder or Path("spades-tables"), host, port, url, trust)
