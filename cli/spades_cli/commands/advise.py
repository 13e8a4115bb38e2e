"""`spades advise`"""

from typing import Annotated

import typer

from spades_cli.arena_options import Json
from spades_cli.options import AGENT_HELP, RulesOption, TrustOption


def _cards(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="CARDS", help=help)


def command(
    hand: Annotated[str, _cards('Your cards, as "as ks 4s ..." or as AK4.QT2.9876.J53.')],
    bids: Annotated[str, typer.Option(help="Everyone's bids so far, in order, as in 3,nil.")] = "",
    plays: Annotated[str, _cards("Every card played in this hand, in order.")] = "",
    scores: Annotated[
        str | None, typer.Option("--scores", "--score", help="Each team's score, yours first, as in 120,-40.")
    ] = None,
    bags: Annotated[str | None, typer.Option(help="Each team's bags, yours first.")] = None,
    agent: Annotated[str | None, typer.Option(help=f"Who advises. {AGENT_HELP}")] = None,
    rules: RulesOption = "standard",
    seat: Annotated[
        int | None, typer.Option(help="Your place in the bidding, from 0. By default, whoever is to act.")
    ] = None,
    passed: Annotated[str, _cards("The cards that you passed after a nil.")] = "",
    received: Annotated[str, _cards("The cards that your partner passed you.")] = "",
    discards: Annotated[str, _cards("The cards that you discarded in the two-player draw.")] = "",
    offered: Annotated[str | None, _cards("During the draw, the top card of the stock.")] = None,
    json: Json = False,
    trust: TrustOption = False,
) -> None:
    """Ask an agent what to do, from what your seat knows.

    The agent is `expert`, or `search` where that doesn't fit the rules.
    """
    import sys
    from contextlib import redirect_stdout
    from json import dumps

    from spades_agents.faults import blaming
    from spades_agents.loading.loader import Loader
    from spades_agents.loading.specs import Spec
    from spades_agents.search import expert_can_play
    from spades_env import InputError, make_view
    from spades_env.actions import action_name
    from spades_env.game.words import listed, printable
    from spades_env.render.opinion import opinion
    from spades_env.seats.agent import adapt

    view = make_view(
        hand,
        bids,
        plays,
        rules=rules,
        scores=_numbers("--scores", scores),
        bags=_numbers("--bags", bags),
        seat=seat,
        passed=passed,
        received=received,
        discards=discards,
        offered=offered,
    )
    if view.turn != view.seat:
        raise InputError(f"After these bids and plays it is seat {view.turn}'s turn, not seat {view.seat}'s.")
    agent = Spec.parse(agent or ("expert" if expert_can_play(view.rules) else "search")).text
    with Loader(trust) as loader, blaming(f"The agent {agent!r}"), redirect_stdout(sys.stderr):
        adviser = loader.load(agent, view.rules)
        best, values = opinion(adviser, view)
    choices = [action_name(view.rules, action) for action in best]
    ranked = {action_name(view.rules, a): values[a] for a in sorted(values, key=lambda a: -values[a])}
    unit = adapt(adviser).unit if values else None
    if json:
        about = {"agent": agent, "seat": view.seat, "phase": view.phase}
        print(dumps({"action": choices[0], "values": ranked, "unit": unit} | about))
        return
    print(f"{view}\n\n{printable(agent)} would choose {listed(choices, 'or')}.")
    if values:
        print(f"Its values, in {unit}:")
        print("\n".join(f"  {name:10}{value:z8.1f}" for name, value in ranked.items()))


def _numbers(option: str, text: str | None) -> list[int] | None:
    from spades_env import InputError

    try:
        return None if text is None else list(map(int, text.replace("−", "-").replace(",", " ").split()))
    except ValueError:
        raise InputError(
            f"{option} takes a whole number for each team, as in 3,0, not {text!r:.40}."
        ) from None
