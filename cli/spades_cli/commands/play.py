"""`spades play`"""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from spades_cli.options import AGENT_HELP, RulesOption, TrustOption


def command(
    context: typer.Context,
    opponents: Annotated[
        list[str] | None,
        typer.Option(metavar="AGENT", help=f"{AGENT_HELP} Repeat it to give each other team its own."),
    ] = None,
    partner: Annotated[str | None, typer.Option(metavar="AGENT", help="Named like the opponents.")] = None,
    adviser: Annotated[str | None, typer.Option(metavar="AGENT", help="Who gives the hints.")] = None,
    rules: RulesOption = "standard",
    seat: Annotated[int, typer.Option(help="Your seat.")] = 0,
    seed: Annotated[int | None, typer.Option(help="The seed of the deals. By default, a random one.")] = None,
    minutes: Annotated[
        float | None,
        typer.Option(help="A time limit. When it runs out, the hand is finished and the leader wins."),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the game saved in a new file.")
    ] = None,
    resume: Annotated[Path | None, typer.Option(metavar="FILE", help="Go on with a saved game.")] = None,
    trust: TrustOption = False,
) -> None:
    """Take a seat at the table, in the terminal.

    Unless you name them, your partner is `teammate` and the rest are `pretrained`. Under rules that those
    can't play, they are `pretrained` or `search`.
    """
    from spades_agents.session import Place, Session, line_up, read_saved
    from spades_cli.play_screen import PlayScreen
    from spades_env import Game, InputError

    saved: tuple[str, ...] = ()
    hints = []
    if resume is None:
        game = Game(rules, seed)
    else:
        for name in ("rules", "seat", "seed"):
            if (source := context.get_parameter_source(name)) and source.name != "DEFAULT":
                raise InputError(f"A saved game has its own {name}. With --resume, leave out --{name}.")
        record, place = read_saved(resume)
        hints = place.hints
        game, saved, seat = record.game(), record.agents, place.seat
        minutes = place.minutes if minutes is None else minutes
    names = line_up(game.rules, [seat], partner, opponents or (), saved, trust)
    session = Session(game, [seat], names, adviser, trust, Place(seat=seat, minutes=minutes).minutes)
    with contextlib.closing(session):
        session.path, session.hints = resume, hints
        if save is not None:
            session.save(save)
        PlayScreen(session).run()
