"""A sweep that Optuna prunes as it goes: python optuna_pruning.py FOLDER [TRIALS] [STEPS]"""

import sys
from pathlib import Path

import optuna

from spades_training import Recipe, train

folder, *numbers = sys.argv[1:]
trials, steps = [*map(int, numbers), *(20, 2_000_000)[len(numbers) :]]


def objective(trial):
    """Train with a suggested learning rate, and return the final margin in points a hand."""

    def report(row):
        trial.report(row["margin_per_hand"], row["steps"])
        if trial.should_prune():
            raise optuna.TrialPruned  # the run is saved first

    ppo = {"envs": 512, "learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True)}
    recipe = Recipe(steps=steps, eval_every=steps // 4, ppo=ppo)
    result = train(recipe, Path(folder, f"trial-{trial.number}"), quiet=True, callback=report)
    return result.strength.margin_per_hand


pruner = optuna.pruners.MedianPruner(n_startup_trials=2)
study = optuna.create_study(direction="maximize", pruner=pruner, sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=trials)
print("best:", study.best_params)
