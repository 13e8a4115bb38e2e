"""`spades replay`"""

import contextlib
import functools
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spades_cli.options import AGENT_HELP, TrustOption

if TYPE_CHECKING:
    from spades_agents.belief.models import BeliefModel
    from spades_env.rules import Rules


def command(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Games saved by --record or by `spades play`.")
    ],
    game: Annotated[int, typer.Option(help="Which game in the file, from 1.")] = 1,
    hand: Annotated[int, typer.Option(help="The hand to open at, from 1.")] = 1,
    step: Annotated[int, typer.Option(help="How many actions into that hand.")] = 0,
    seat: Annotated[int | None, typer.Option(help="Open with this seat's view, not with all hands.")] = None,
    agent: Annotated[
        str | None, typer.Option(help=f"Show this agent's value for each legal action. {AGENT_HELP}")
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(help="The page to write. By default a new one beside FILE, as NAME.game1.html."),
    ] = None,
    trust: TrustOption = False,
    beliefs: Annotated[
        str | None,
        typer.Option(
            help="In a seat's view, show who may hold each unseen card by this belief model: learned, "
            "uniform, a weights file, module:attribute, or none. By default learned, if it fits the rules."
        ),
    ] = None,
) -> None:
    """Write a web page that steps through a saved game."""
    from rich.console import Console
    from rich.progress import track

    from spades_agents.faults import blaming
    from spades_agents.loading.loader import Loader
    from spades_agents.loading.specs import Spec
    from spades_cli.pages import check_page, write_page
    from spades_env.errors import whole_number
    from spades_env.records.file import pick_record
    from spades_env.render.replay import replay_page

    record = pick_record(file, game)
    path = out or file.with_suffix(f".game{game}.html")
    check_page("--out", path)
    model = _belief_model(beliefs, record.rules)
    console = Console(stderr=True)
    with Loader(trust) as loader, blaming(f"The agent {agent!r}") if agent else contextlib.nullcontext():
        page = replay_page(
            record,
            None if agent is None else loader.load(agent),
            title=f"{file.name}, game {game}",
            agent_name=Spec.parse(agent or "").text,
            hand=whole_number("hand", hand, 1, len(record.hands)) - 1,
            step=step,
            seat=seat,
            beliefs=model,
            progress=functools.partial(
                track, description="Hands", console=console, transient=True, disable=not console.is_terminal
            ),
        )
    print(f"Open {write_page(path, page, replace=out is not None).resolve().as_uri()}")


def _belief_model(name: str | None, rules: "Rules") -> "BeliefModel | None":
    from spades_agents.belief.models import ask, load_beliefs
    from spades_agents.belief.network import pretrained_beliefs

    if name is None:
        return None if pretrained_beliefs().misfit(rules) else pretrained_beliefs()
    if name.strip().lower() == "none":
        return None
    model = load_beliefs(name)
    return lambda view: ask(model, view).probabilities()
