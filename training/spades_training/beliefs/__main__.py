"""`python -m spades_training.beliefs RECIPE OUT`"""

import argparse
import os
from pathlib import Path

from rich.progress import Progress

from spades_agents.loading.weights import save_weights
from spades_env.errors import InputError
from spades_training.beliefs.recipe import BeliefRecipe


def main() -> None:
    """Train by the recipe that the command line names, on one thread, and write the weights file."""
    parser = argparse.ArgumentParser(
        "python -m spades_training.beliefs", description="Train a belief network."
    )
    parser.add_argument("recipe", help="A TOML file, such as configs/beliefs.toml.")
    parser.add_argument("out", type=Path, help="The weights file to write.")
    parser.add_argument("--replace", action="store_true", help="Write over that file if it exists.")
    options = parser.parse_args()
    out = options.out
    try:
        if out.is_dir() or not (out.parent.is_dir() and os.access(out.parent, os.W_OK)):
            raise InputError(f"Can't write {out}: name a file in a folder that exists and is writable.")
        if out.exists() and not options.replace:
            raise InputError(f"{out} exists. To write over it, add --replace.")
        _train(BeliefRecipe.load(options.recipe), out)
    except InputError as error:
        parser.exit(2, f"{error}\n")


def _train(recipe: BeliefRecipe, out: Path) -> None:
    import torch

    from spades_training.beliefs.learner import train_beliefs

    torch.set_num_threads(1)
    with Progress() as progress:
        task = progress.add_task("Training", total=1)
        network = train_beliefs(
            recipe,
            lambda done, loss: progress.update(task, completed=done, description=f"Log loss {loss:.4f}"),
        )
    save_weights(out, network.tensors, network.header)
    print(f"Saved {out}.")


if __name__ == "__main__":
    main()
