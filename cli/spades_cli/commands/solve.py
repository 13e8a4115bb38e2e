"""`spades solve`"""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from spades_cli.arena_options import Json
from spades_cli.options import SmallRulesOption


def command(
    rules: SmallRulesOption = "tiny",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the policy here, as an agent.")
    ] = None,
    within: Annotated[
        float, typer.Option(help="Stop once the exploitability is under this, in points.")
    ] = 0.01,
    minutes: Annotated[
        float, typer.Option(help="Stop after this long in any case, with exit status 1.")
    ] = 10,
    json: Json = False,
) -> None:
    """Find an equilibrium of a small game by CFR."""
    from json import dumps

    from rich.console import Console

    from spades_agents.exact import equilibrium
    from spades_env.game.words import printable

    if out:
        _check_out(out)
    with Console(stderr=True).status("Enumerating the game tree") as status:
        found = equilibrium(
            rules,
            within,
            minutes=minutes,
            progress=lambda done, gap: status.update(f"Iteration {done:,}: exploitability {gap:.5f}"),
        )
    if out:
        found.agent.save(out)
    if json:
        print(dumps(found.to_dict() | {"out": out and str(out)}, indent=2))
    else:
        solved = found.agent.header.rules
        size, work = found.size, f"{found.iterations:,} iterations in {found.seconds:.1f} s"
        print(f"{solved}: {size.histories:,} histories, {size.information_states:,} information states.")
        print(f"Exploitability {found.exploitability:.6f}, after {work}.")
        print(f"The first to bid has a margin of {found.values[0]:+.4f} points.")
        if solved.team_size > 1:
            print("That counts what one seat gains alone. `spades exploit` also tries partners together.")
        if not found.converged:
            print(f"Time ran out before it fell under {within:g}. Allow more with --minutes.")
        play = printable(shlex.join(["spades", "play", "--rules", rules, "--opponents", str(out)]))
        print(
            f"Saved. To play against it: {play}" if out else "To keep the policy as an agent, add --out FILE."
        )
    raise typer.Exit(0 if found.converged else 1)


def _check_out(out: Path) -> None:
    """Before the work, and so that nothing but an earlier solution is ever replaced."""
    from spades_agents.exact import TabularPolicy
    from spades_agents.loading.registry import FILES
    from spades_agents.loading.weights import read_weights
    from spades_env import InputError

    if out.is_dir() or not out.parent.is_dir() or not os.access(out.parent, os.W_OK):
        raise InputError(
            f"Can't save to {out}: it must be a file, in a folder that exists and can be written."
        )
    if out.suffix.lower() in FILES:
        raise InputError(f"{out} would be read as another kind of model. Name it {out.stem}.safetensors.")
    if out.exists() and out.stat().st_size:
        try:
            TabularPolicy(*read_weights(out))
        except InputError:
            raise InputError(
                f"{out} exists and is not a solution. Delete it, or choose another name."
            ) from None
