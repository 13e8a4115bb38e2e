"""What each ingredient of the playout learner is worth: leave it out, and play the whole recipe.

    python benchmarks/ingredients.py [--minutes M] [--seed S] [NAME ...]

Every run gets the same time on one thread, so keep a core free for it.
"""

import argparse
import tempfile
from pathlib import Path

from spades_agents.arena import evaluate
from spades_training import Recipe, train

WITHOUT = {
    "nothing (another seed)": [],
    "guidance": ["playout.guidance=0"],
    "follow": ["playout.follow=0"],
    "nil_caution": ["playout.nil_caution=0"],
    "smoothing": ["playout.smoothing=0"],
    "muon": ["playout.optimizer=adam"],
    "winning": ["playout.winning=0"],
    "self-play": ["playout.scripted=1", "playout.handover_learning_rate=0.02"],
    "scripted stage": ["playout.scripted=0"],
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(WITHOUT), metavar="NAME")
    parser.add_argument("--minutes", type=float, default=1.5)
    parser.add_argument("--seed", type=int, default=100)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:

        def trained(name: str, seed: int, changes: list[str]) -> Path:
            recipe = Recipe.load(
                "playout", ["threads=1", f"minutes={args.minutes}", f"seed={seed}", *changes]
            )
            return train(recipe, Path(scratch, name), quiet=True).folder

        whole = trained("whole", args.seed, [])
        print("| without | games won of 6,000 | points a hand |\n|---|--:|--:|")
        for name in args.names:
            result = evaluate(
                trained(name, args.seed + 1, WITHOUT[name]), whole, games=6000, seed=args.seed + 2
            )
            rates = "{:.1%} ({:.1%} to {:.1%})".format(result.win_rate, *result.win_rate_ci)
            margins = "{:+.1f} ({:+.1f} to {:+.1f})".format(
                result.margin_per_hand, *result.margin_per_hand_ci
            )
            print(f"| {name} | {rates} | {margins} |", flush=True)
