"""`spades train`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from spades_cli.extras import need_train_extra
from spades_cli.options import TrustOption

if TYPE_CHECKING:
    from spades_training import RunResult

_INTERRUPTED = 130


def command(
    recipe: Annotated[
        str | None,
        typer.Argument(metavar="[RECIPE]", help="ppo (the default), playout, beliefs, or a TOML file."),
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. [default: runs/RECIPE]")] = None,
    minutes: Annotated[float | None, typer.Option(help="The time to train for, in all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the deals and the first weights.")] = None,
    seeds: Annotated[
        str | None,
        typer.Option(metavar="1,2,3", help="Train once for each, into a folder of its own under --out."),
    ] = None,
    rules: Annotated[str | None, typer.Option(help="A preset name or a TOML file of house rules.")] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Continue the run in the folder.")] = False,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting, such as ppo.warm_start=false."),
    ] = None,
    trust: TrustOption = False,
) -> None:
    """Train an agent. Ctrl-C saves the run, and --resume continues it."""
    import spades_training
    from spades_env import InputError
    from spades_env.game.words import printable

    need_train_extra("Training")
    if seeds is not None and seed is not None:
        raise InputError("Give --seed or --seeds, not both.")
    options = {"minutes": minutes, "seed": seed, "rules": rules}
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    asked = spades_training.Recipe.load(recipe, [*given, *(changes or [])])
    out = out or Path("runs", Path(recipe or asked.learner).stem)
    if seeds is not None:
        chosen = [
            int(each) if each.isdecimal() and len(each) < 20 else each
            for each in seeds.replace(",", " ").split()
        ]
        results = spades_training.train_seeds(asked, out, chosen, resume=resume, trust=trust)  # type: ignore[arg-type]
        for each in results if os.environ.get("RANK", "0") == "0" else ():
            state = f"won {each.strength}" if each.strength else "is finished"
            state = state if each.finished else "was interrupted: the same command continues"
            print(printable(f"{each.folder}, after {each.steps:,} steps, {state}."))
        if not results[-1].finished:
            raise typer.Exit(_INTERRUPTED)
        if results[-1].strength:
            print(printable(f"For curves and a table over the seeds: spades compare {shlex.quote(str(out))}"))
        return
    result = spades_training.train(asked, out, resume=resume, trust=trust)
    if "RANK" in os.environ:
        print(f"Rank {os.environ['RANK']} ends with weights {result.checksum}.\n", end="", flush=True)
    if os.environ.get("RANK", "0") == "0":
        for line in _summary(result, resume, trust):
            print(printable(line))
    if not result.finished:
        raise typer.Exit(_INTERRUPTED)


def _summary(result: "RunResult", resumed: bool, trust: bool) -> Iterator[str]:
    """What was saved, and the command to run next."""
    from spades_agents.loading.specs import Spec
    from spades_env import Rules
    from spades_training.folder import RULES, saved_recipe

    out, saved = result.folder, saved_recipe(result.folder)
    folder = shlex.quote(str(out))
    yield f"Saved {result.steps:,} steps ({result.seconds / 60:.1f} minutes) of training in {folder}."
    if not result.finished:
        runs_code = saved.own_parts or any(Spec.parse(name).runs_code for name in saved.names())
        yield f"Continue with: spades train --resume --out {folder}{' --trust' * bool(trust or runs_code)}"
        return
    flag = " --trust" * bool(trust or saved.own_parts)
    path = os.path.join(os.curdir, out) if len(out.parts) == 1 else str(out)
    table = "" if result.rules == Rules() else f" --rules {shlex.quote(str(out / RULES))}"
    if saved.judges:
        yield f"Against {saved.judges[0]} it won {result.strength}. For a closer measure:"
        yield f"  spades eval {shlex.join([path, saved.judges[0]])}{table}{flag}"
    else:
        yield "To search with these beliefs:"
        yield f"  spades eval {shlex.quote(f'search,beliefs={path}')} search --games 100{table}"
    if resumed:
        yield "Its budget is spent. To train on, resume with a larger total, in --minutes."
