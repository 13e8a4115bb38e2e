"""`spades train`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from spades_cli.extras import need_train_extra
from spades_cli.options import TrustOption

_INTERRUPTED = 130


def command(
    recipe: Annotated[
        str | None, typer.Argument(metavar="[RECIPE]", help="ppo (the default), playout, or a TOML file.")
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
    from spades_env import InputError, Rules

    need_train_extra("Training")
    if seeds is not None and seed is not None:
        raise InputError("Give --seed or --seeds, not both.")
    from spades_training.parts import code_in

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
            state = f"won {each.strength}" if each.finished else "was interrupted: the same command continues"
            print(f"{each.folder}, after {each.steps:,} steps, {state}.")
        if not results[-1].finished:
            raise typer.Exit(_INTERRUPTED)
        print(f"For curves and a table over the seeds: spades compare {shlex.quote(str(out))}")
        return
    result = spades_training.train(asked, out, resume=resume, trust=trust)
    if "RANK" in os.environ:
        print(f"Rank {os.environ['RANK']} ends with weights {result.checksum}.\n", end="", flush=True)
    if os.environ.get("RANK", "0") == "0":
        folder, saved = shlex.quote(str(out)), spades_training.Recipe.load(out / "recipe.toml")
        flag = " --trust" if trust or code_in(saved) else ""
        agent = shlex.quote(os.path.join(os.curdir, out)) if len(out.parts) == 1 else folder
        print(f"Saved {result.steps:,} steps ({result.seconds / 60:.1f} minutes) of training in {folder}.")
        if not result.finished:
            print(f"Continue with: spades train --resume --out {folder}{flag}")
        else:
            print(f"Against {saved.eval_against[0]} it won {result.strength}. For a closer measure:")
            table = "" if result.rules == Rules() else f" --rules {shlex.quote(str(out / 'rules.toml'))}"
            print(f"  spades eval {agent} {shlex.quote(saved.eval_against[0])}{table}{flag}")
            if resume:
                print("Its budget is spent. To train on, resume with a larger total, in --minutes.")
    if not result.finished:
        raise typer.Exit(_INTERRUPTED)
