"""What `spades train` reaches: `python benchmarks/training.py [TABLE ...] [--against AGENT] [--set K=V]`.

At each table, runs the default recipe as its own process, then plays its agent on fresh deals against
`heuristic`, its own warm start and any other opponents. It takes about 4 minutes a table.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents.arena import evaluate

TABLES = ("standard", "two-player", "three-player", "six-player")
GAMES, SEED = 2000, 20_260_101


def train(rules: str, out: Path, changes: list[str]) -> str:
    command = [Path(sys.executable).with_name("spades"), "train", "--rules", rules, "--out", out]
    began = time.monotonic()
    process = subprocess.Popen([*command, *(f"--set={change}" for change in changes)], stdout=sys.stderr)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Training at the {rules} table failed.")
    seconds = time.monotonic() - began
    logs = EventAccumulator(str(out / "tensorboard"), {"scalars": 0}).Reload()
    ppo_steps = {event.step for event in logs.Scalars("train/value_loss")}
    shares = [event.value for event in logs.Scalars("train/environment_share") if event.step in ppo_steps]
    return (
        f"{max(ppo_steps):,} decisions in {seconds:.0f} s "
        f"({usage.ru_utime + usage.ru_stime:.0f} CPU-seconds), {usage.ru_maxrss / 1024:.0f} MB at most; "
        f"the environment took {sum(shares) / len(shares):.1%} of PPO's time"
    )


def match(agent: Path, opponent: Path | str, rules: str) -> str:
    result = evaluate(agent, opponent, GAMES, SEED, rules)
    low, high = result.win_rate_ci
    return (
        f"{result.win_rate:.1%} ({low:.1%} to {high:.1%}) of {result.games:,} games, "
        f"{result.margin_per_hand:+.1f} points a hand"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", default=TABLES, help="Rules presets.")
    parser.add_argument("--against", action="append", default=[], help="Another opponent, at every table.")
    parser.add_argument("--set", action="append", default=[], help="A change to the recipe.")
    parser.add_argument("--keep", type=Path, help="A folder to keep the runs in.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for rules in arguments.tables:
            out = (arguments.keep or Path(scratch)) / rules
            print(f"{rules}: {train(rules, out, arguments.set)}")
            warm_start = out / "warm_start.safetensors"
            print(f"  its warm start against heuristic: {match(warm_start, 'heuristic', rules)}")
            print(f"  against its warm start: {match(out, warm_start, rules)}")
            for opponent in ("heuristic", *arguments.against):
                print(f"  against {opponent}: {match(out, opponent, rules)}", flush=True)


if __name__ == "__main__":
    main()
