"""Small networks that imitate any agents, so that something like them can play on the device.

    python training/imitate_jax.py heuristic partner-nil-seeker --out runs/imitations

Each teacher plays whole games against itself on the CPU, and its student learns each move once. The folder
gets a weights file for each, such as heuristic.safetensors, which `spades_agents.jax.load` takes.
"""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_agents import champion, load
from spades_agents.champion import network
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import Header, marks, save_weights, trained_with
from spades_env import BatchEnv, InputError
from train_jax import Tree, at, log_softmax, narrowed, new_optimizer, new_weights

WIDTHS = network.Widths(suit=96, trunk=192, blocks=1)
RATE, SLIPS = 0.004, 0.02  # random moves show the student how its teacher gets out of trouble
OPTIMIZER = new_optimizer(decay=0.02)


@jax.jit
def update(weights: Tree, moments: Tree, batch: Tree, rate: Array) -> tuple[Tree, Tree, Array]:
    """One step of behaviour cloning. It also returns the share of moves that the student already made."""
    observations, masks, actions = batch

    def loss(weights: Tree) -> tuple[Array, Array]:
        log_probs = log_softmax(network.policy(jnp, narrowed(weights), observations).logits, masks)
        return -at(log_probs, actions).mean(), (log_probs.argmax(1) == actions).mean()

    gradients, agreement = jax.grad(loss, has_aux=True)(weights)
    updates, moments = OPTIMIZER.update(gradients, moments, weights)
    return jax.tree.map(lambda weight, step: weight + rate * step, weights, updates), moments, agreement


def imitate(name: str, out: Path, steps: int, tables: int, seed: int) -> None:
    """Train one student, and write its weights."""
    spec, teacher, rng = Spec.parse(name), load(name), np.random.default_rng(seed)
    path = out / (re.sub(r"[^\w-]+", "_", str(spec)) + ".safetensors")
    if path.exists():
        raise InputError(f"{path} exists. Choose another folder.")
    batch = BatchEnv(tables, seed=seed, encoding="slots", dtype="int8", skip_forced=True)
    weights, now = new_weights(jax.random.key(seed), WIDTHS.shapes()), batch.reset()
    moments, updates = jax.jit(OPTIMIZER.init)(weights), max(steps // tables, 1)
    for number in range(updates):
        actions, rate = batch.actions_of(teacher), RATE * min((number + 1) / 20, 1 - number / updates)
        weights, moments, agreement = update(
            weights, moments, (now.observation, now.action_mask, actions), rate
        )
        now = batch.step(np.where(rng.random(tables) < SLIPS, batch.random_actions(), actions))
    met = tuple(sorted({*marks(spec), *trained_with(teacher)}))
    tensors = {name: np.float16(weight) for name, weight in weights.items()}
    save_weights(path, tensors, Header(champion.KIND, batch.rules, "slots", 1, None, met))
    print(
        f"{path} makes {agreement:.1%} of the last {tables:,} moves of {spec} that had a choice.", flush=True
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("teachers", nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument(
        "--steps", type=int, default=16_000_000, help="Moves to learn from, for each teacher."
    )
    parser.add_argument("--tables", type=int, default=8192, help="Moves in an update.")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    try:
        args.out.mkdir(parents=True, exist_ok=True)
        with ThreadPoolExecutor() as threads:
            list(
                threads.map(
                    lambda name: imitate(name, args.out, args.steps, args.tables, args.seed), args.teachers
                )
            )
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
