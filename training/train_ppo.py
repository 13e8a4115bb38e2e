"""Train an agent from Python: `python training/train_ppo.py [FOLDER] [MINUTES]`. Copy it, and change it."""

import sys

from spades_training import Recipe, train

folder = sys.argv[1] if len(sys.argv) > 1 else "runs/script"
recipe = Recipe(
    rules="standard",
    minutes=float(sys.argv[2]) if len(sys.argv) > 2 else 3,
    pool={"opponents": {"heuristic": 0.9, "greedy": 0.1}},
    ppo={"teacher": "heuristic"},
)
result = train(recipe, folder)
print(f"After {result.steps:,} decisions, {result.folder} won {result.strength} against heuristic.")
