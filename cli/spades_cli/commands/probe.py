"""`spades probe`"""

from typing import Annotated

import typer

from spades_cli.arena_options import Json
from spades_cli.options import AGENT_HELP, RulesOption, TrustOption

_METHODS = {
    "trained": "a response trained against it",
    "search": "a search that knows its policy",
    "blind search": "a search that doesn't model it",
}


def command(
    agent: Annotated[str, typer.Argument(metavar="AGENT", help=AGENT_HELP)],
    minutes: Annotated[float, typer.Option(help="About how long to take. More finds more.")] = 5,
    rules: RulesOption = "standard",
    seed: Annotated[int, typer.Option(help="Decides the training and the deals.")] = 0,
    json: Json = False,
    trust: TrustOption = False,
) -> None:
    """Find a lower bound on an agent's exploitability in the full game."""
    import sys
    from contextlib import redirect_stdout
    from json import dumps

    from spades_env.game.words import printable
    from spades_training import probe

    with redirect_stdout(sys.stderr):
        result = probe(agent, rules, minutes, seed, trust=trust, progress=lambda stage: print(f"{stage}..."))
    if json:
        print(dumps(result.to_dict(), indent=2))
        return
    low, high = result.lower_bound_ci
    print(
        f"A team that is prepared for {printable(result.agent)} gained {result.lower_bound:.1f} points a "
        f"hand ({low:.1f} to {high:.1f}). A better one may gain more.\n"
    )
    for each in result.responses:
        low, high = each.margin_ci
        margin = f"{each.margin:+7.1f} ({low:+.1f} to {high:+.1f})"
        print(f"  {_METHODS[each.method]:32}{margin} in {each.hands:,} hands")
    print(f"\nSingle hands of {result.rules}, with bags charged and 95% intervals.", *result.notes)
    if not result.lower_bound_ci[0]:
        print("No weakness is shown, which doesn't show that there is none. Try more --minutes.")
