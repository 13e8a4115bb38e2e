"""Every check and figure for an accelerator, as the table in docs/results.md: python benchmarks/gpu.py

The tests run while the loops compile. Then each loop is timed alone.
"""

import argparse
import functools
import itertools
import math
import os
import runpy
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the tests share the device

import jax
import peers
import pgx

from spades_agents.jax import evaluate, load
from spades_env.jax import Spades

ROOT = Path(__file__).parent.parent
TESTS = ["tests/test_jax.py", "tests/test_jax_agents.py"]
GAMES = {
    "Spades, hands": functools.partial(Spades, episode="hand"),
    "Spades, games": functools.partial(Spades, episode="game"),
    "Spades, games, `slots` in int8": functools.partial(
        Spades, episode="game", encoding="slots", dtype="int8"
    ),
    "Pgx sparrow mahjong": functools.partial(pgx.make, "sparrow_mahjong"),
    "Pgx Leduc hold'em": functools.partial(pgx.make, "leduc_holdem"),
}


def stepping(name, tables):
    return peers.pgx_game(GAMES[name](), tables)


def evaluating(hands):
    sides, numbers = (load("champion", "bfloat16"), load("greedy")), itertools.count()
    return lambda: 56 * evaluate(*sides, jax.random.key(next(numbers)), hands).hands


def learning(preset):
    learner = runpy.run_path(str(ROOT / "training/train_jax.py"))
    recipe = learner["recipe_of"]({}, preset)
    step, state = learner["compiled_round"](recipe, learner["first_state"](recipe, False))

    def loop():
        figures = jax.device_get(step(state, 0, 0)[1])
        assert all(map(math.isfinite, figures.values())), figures
        return recipe.round_steps

    return loop


def compiled(make):
    (loop := make())()
    return loop


def millions(loop, seconds=1.0):
    loop()
    began, steps = time.perf_counter(), 0
    while (spent := time.perf_counter() - began) < seconds:
        steps += loop()
    return f"{steps / spent / 1e6:,.{1 if steps / spent > 1e6 else 3}f}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "--rehearse", action="store_true", help="time small batches on any device, with no tests"
    )
    small, began = parser.parse_args().rehearse, time.monotonic()
    if jax.default_backend() == "cpu" and not small:
        sys.exit('JAX finds no accelerator. Install it for your GPU with pip install "jax[cuda13]".')
    sizes = [1024] if small else [1024, 16_384, 262_144]
    makers = {
        "`train_jax.py`, playing and learning": functools.partial(learning, "cpu" if small else "gpu"),
        "`evaluate`, `champion` against `greedy`": functools.partial(evaluating, 64 if small else 131_072),
    }
    whole = list(makers)
    makers |= {key: functools.partial(stepping, *key) for key in itertools.product(GAMES, sizes)}
    command = [sys.executable, "-m", "pytest", "-q", "-n", "8", "--dist", "load", "-m", "", *TESTS]
    with ThreadPoolExecutor(8) as threads:
        tests = None if small else threads.submit(subprocess.run, command, cwd=ROOT)
        loops = dict(zip(makers, threads.map(compiled, makers.values()), strict=True))

    print(f"\n{jax.devices()[0].device_kind}, JAX {jax.__version__}. Millions of steps a second.\n")
    print("| tables |", *(f"{size:,} |" for size in sizes), "\n|---|" + "--:|" * len(sizes))
    for name in GAMES:
        print(f"| {name} |", *(f"{millions(loops[name, size])} |" for size in sizes), flush=True)
    print("\n| whole loops | millions of decisions a second |\n|---|--:|")
    for name in whole:
        print(f"| {name} | {millions(loops[name], 3)} |", flush=True)
    print(f"\nThis took {time.monotonic() - began:.0f} seconds.")
    sys.exit(tests and tests.result().returncode)
