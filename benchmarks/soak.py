"""Random steps over random rule sets, with bounds checks on: `python benchmarks/soak.py [STEPS] [SEED]`.

Every step is checked against the invariants in invariants.py. The first that breaks stops the run.
"""

import os
import random
import sys
import time
from pathlib import Path

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # numba reads it on import
sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))

import psutil
import typer
from invariants import INVARIANTS, play, start

from random_rules import random_rules
from spades_env.engine.table import new_tables, rulebook

STEPS_A_RULE_SET = 50_000
REPORTS = 10


def soak(steps: int = typer.Argument(1_000_000_000, min=1), seed: int = typer.Argument(0)) -> None:
    rng, tables, started = random.Random(seed), new_tables(2), time.process_time()
    rule_sets = -(-steps // STEPS_A_RULE_SET)
    print(f"{'steps':>14} {'rule sets':>10} {'CPU s':>6} {'memory MB':>10}")
    for number in range(1, rule_sets + 1):
        rules, game_seed = random_rules(rng), rng.getrandbits(62)
        start(tables, rulebook(rules), game_seed)
        if fault := play(tables, rulebook(rules), game_seed, STEPS_A_RULE_SET):
            sys.exit(f"Broken: {INVARIANTS[fault]}. Game seed {game_seed}, under {rules!r}.")
        if number * REPORTS // rule_sets > (number - 1) * REPORTS // rule_sets:
            seconds, memory = time.process_time() - started, psutil.Process().memory_info().rss / 1e6
            print(f"{number * STEPS_A_RULE_SET:14,} {number:10,} {seconds:6.0f} {memory:10.1f}", flush=True)
    print("No invariant was broken.")


if __name__ == "__main__":
    typer.run(soak)
