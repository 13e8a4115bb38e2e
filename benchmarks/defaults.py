"""Whether stock learners learn whole games by default: python benchmarks/defaults.py [selfplay] [maskable]

Each section trains with three seeds, and plays `greedy` before and after. It needs the train extra.
"""

import runpy
import sys
from pathlib import Path
from unittest import mock

import torch
from sb3_contrib import MaskablePPO

from spades_agents.arena import evaluate
from spades_env import BatchEnv
from spades_training import ModelAgent, SpadesVecEnv

EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS = 4101, 4102, 4103


def report(label, agent):
    result = evaluate(agent, "greedy", 200, seed=4100)
    low, high = result.margin_per_hand_ci
    print(f"{label}: {result.margin_per_hand:+.1f} points a hand ({low:+.1f} to {high:+.1f})", flush=True)


def selfplay(seed):
    """The example for 2 million steps, on a `BatchEnv` with every default but the encoding."""
    torch.manual_seed(seed)
    sys.modules["measure"] = mock.Mock(measure=report)
    with (
        mock.patch("spades_env.BatchEnv", lambda size, **_: BatchEnv(size, seed=seed, encoding="relative")),
        mock.patch("torch.manual_seed"),
        mock.patch("sys.argv", ["", "2000000"]),
    ):
        runpy.run_path(str(EXAMPLES / "selfplay_ppo.py"))


def maskable(seed):
    """Every default of both the learner and the environment."""
    model = MaskablePPO("MlpPolicy", SpadesVecEnv(8), seed=seed)
    report("untrained", ModelAgent(model))
    report("after 98,304 steps", ModelAgent(model.learn(98_304)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    for section in sys.argv[1:] or ("selfplay", "maskable"):
        for seed in SEEDS:
            print(f"{section}, seed {seed}")
            {"selfplay": selfplay, "maskable": maskable}[section](seed)
