"""The synthetic partners: how each plays, and how much a network gains by adapting to it.

    python benchmarks/partners.py style [--hands N] [NAME ...]
    python benchmarks/partners.py adapt [--network pretrained] [--steps N] [--hands N] [NAME ...]

`style` seats each partner beside itself, against `heuristic`.

`adapt` fine-tunes the network beside each partner by configs/adapt.toml. The tuned and the untuned network
then play the same duplicate hands beside that partner, against the untuned one. The first row is a control:
the network is its own partner, so that row shows what the training gains with no stranger to adapt to.

Hands start at 0-0, and each bag is charged its share of the penalty. Intervals are 95%, over deals.
"""

import argparse
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from spades_agents import load
from spades_agents.arena import evaluate, margin_interval
from spades_agents.partners import HELD_OUT, TRAINING
from spades_env import Agent, BatchEnv

RECIPE = Path(__file__).parent.parent / "configs" / "adapt.toml"
WANTED_GAIN = 2.0
_POINTS_PER_REWARD = 100


def print_styles(names: Sequence[str], hands: int, seed: int) -> None:
    print("| partner | set | mean bid | nil bid | nil made | contracts made | bags a hand | points a hand |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    for name in ("heuristic", *names):
        result = evaluate(name, "heuristic", games=hands, seed=seed, episode="hand")
        style = result.matches[0].styles[0]
        nil_made = "" if style.nil_success_rate is None else f"{style.nil_success_rate:.0%}"
        print(
            f"| `{name}` | {_set_of(name)} | {style.mean_bid:.2f} | {style.nil_bid_rate:.1%} | {nil_made} "
            f"| {style.contract_rate:.1%} | {style.bags_per_hand:.2f} "
            f"| {_with_interval(result.margin_per_hand, *result.margin_per_hand_ci)} |",
            flush=True,
        )


def print_gains(names: Sequence[str], network: str, changes: list[str], hands: int, seed: int) -> None:
    from spades_training import Recipe, train  # `style` needs no torch

    print(f"| partner | set | `{network}` beside it | tuned to it | gain |\n|---|---|--:|--:|--:|")
    untuned, deals, gains = load(network), hands // 2, []
    for name in (network, *names):
        seats = [f"init='{network}'", f"pool.opponents='{network}'", f"pool.partners='{name}'"]
        recipe = Recipe.load(RECIPE, [*seats, f"seed={seed}", *changes])
        with tempfile.TemporaryDirectory() as scratch:
            tuned = load(train(recipe, Path(scratch, "run"), quiet=True).folder)
        before, after = (margins(agent, load(name), untuned, deals, seed + 1) for agent in (untuned, tuned))
        low, high = margin_interval(after - before, np.ones(deals))
        gains.append(((after - before).mean(), low))
        print(
            f"| `{name}` | {_set_of(name)} | {before.mean():+.1f} | {after.mean():+.1f} "
            f"| {_with_interval(gains[-1][0], low, high)} |",
            flush=True,
        )
    by_estimate, by_interval = (np.array(gains[1:]) >= WANTED_GAIN).sum(axis=0)
    beyond = sum(gain - max(gains[0][0], 0) >= WANTED_GAIN for gain, _ in gains[1:])
    print(
        f"\n{by_estimate} of {len(names)} partners give a gain of {WANTED_GAIN:g} points a hand or more, "
        f"{by_interval} of them over the whole interval, and {beyond} of them beyond the control's gain."
    )


def margins(agent: Agent, partner: Agent, opponent: Agent, deals: int, seed: int) -> NDArray[np.float64]:
    """(deals,): the pair's mean margin in points, over one playing of the deal as each team."""
    total = np.zeros(deals)
    for seat in (0, 1):
        others = {seat + 2: partner, 1 - seat: opponent, 3 - seat: opponent}
        batch = BatchEnv(
            deals, seed=seed, agents=others, episode="hand", reward="margin", dtype="int8", stagger=False
        )
        batch.reset()
        for _ in range(1 + batch.rules.hand_size):  # a bid, and every card
            step = batch.step(batch.actions_of(agent))
        assert step.terminated.all()
        total += _POINTS_PER_REWARD * step.rewards[:, seat]
    return total / 2


def _set_of(name: str) -> str:
    return "training" if name in TRAINING else "held out" if name in HELD_OUT else ""


def _with_interval(estimate: float, low: float, high: float) -> str:
    return f"{estimate:+.1f} ({low:+.1f} to {high:+.1f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["style", "adapt"])
    parser.add_argument("names", nargs="*", default=[*TRAINING, *HELD_OUT], metavar="NAME")
    parser.add_argument("--network", default="pretrained")
    parser.add_argument("--steps", type=int, help="decisions to tune for, in place of the recipe's")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--hands", type=int, default=40_000)
    parser.add_argument("--seed", type=int, default=1300)
    args = parser.parse_intermixed_args()
    if args.table == "style":
        print_styles(args.names, args.hands, args.seed)
    else:
        budget = [f"threads={args.threads}", *([f"steps={args.steps}"] if args.steps else [])]
        print_gains(args.names, args.network, budget, args.hands, args.seed)
