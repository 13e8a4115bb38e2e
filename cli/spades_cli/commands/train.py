"""`spades train`."""

import os
import shlex
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer

from spades_cli.options import TrustOption

_TRAIN_EXTRA = (
    *("torch", "stable_baselines3", "sb3_contrib"),
    *("tensorboard", "matplotlib", "threadpoolctl", "tomlkit"),
)
_INTERRUPTED = 130


def command(
    recipe: Annotated[
        str | None, typer.Argument(metavar="[RECIPE]", help="ppo (the default), playout, or a TOML file.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run folder. [default: runs/RECIPE]")] = None,
    minutes: Annotated[float | None, typer.Option(help="The time to train for, in all.")] = None,
    seed: Annotated[int | None, typer.Option(help="Decides the deals and the first weights.")] = None,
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

    if missing := [name for name in _TRAIN_EXTRA if find_spec(name) is None]:
        raise InputError(
            f"Training needs the train extra ({missing[0]} is missing). In the project's folder, run: "
            "pip install '.[train]'"
        )
    options = {"minutes": minutes, "seed": seed, "rules": rules}
    given = [f"{name}={value}" for name, value in options.items() if value is not None]
    asked = spades_training.Recipe.load(recipe, [*given, *(changes or [])])
    out = out or Path("runs", Path(recipe or asked.learner).stem)
    result = spades_training.train(asked, out, resume=resume, trust=trust)
    if "RANK" in os.environ:
        print(f"Rank {os.environ['RANK']} ends with weights {result.checksum}.\n", end="", flush=True)
    if os.environ.get("RANK", "0") == "0":
        folder = shlex.quote(str(out))
        agent = shlex.quote(os.path.join(os.curdir, out)) if len(out.parts) == 1 else folder
        print(f"Saved {result.steps:,} steps ({result.seconds / 60:.1f} minutes) of training in {folder}.")
        if not result.finished:
            print(f"Continue with: spades train --resume --out {folder}")
        else:
            print(f"Against heuristic it won {result.strength}. For a closer measure:")
            table = "" if result.rules == Rules() else f" --rules {shlex.quote(str(out / 'rules.toml'))}"
            print(f"  spades eval {agent} heuristic{table}")
            if resume:
                print("Its budget is spent. To train on, resume with a larger total, in --minutes.")
    if not result.finished:
        raise typer.Exit(_INTERRUPTED)
