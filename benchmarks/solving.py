"""Exact evaluation beside OpenSpiel's C++ CFR, in one run on one thread: python benchmarks/solving.py

A pass is one seat's update, which covers the whole tree. Ours works in sequence form and never visits the
nodes between the choices and the leaves, so the rate is also given for leaves alone.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import pyspiel

from spades_agents.exact._cfr import Solver
from spades_agents.exact._tree import enumerated
from spades_env import Rules

SPADES = str(Path(sys.executable).with_name("spades"))
SECONDS = 3.0


def passes_a_second(iterate: Callable[[], object]) -> float:
    iterate()
    began, passes = time.process_time(), 0
    while (spent := time.process_time() - began) < SECONDS:
        iterate()
        passes += 2
    return passes / spent


def nodes_under(state: pyspiel.State) -> int:
    return 1 + sum(nodes_under(state.child(action)) for action in state.legal_actions())


def command(*arguments: str) -> None:
    began = time.perf_counter()
    with subprocess.Popen([SPADES, *arguments, "--json"], stdout=subprocess.PIPE) as process:
        points = json.load(process.stdout)["exploitability"]
        megabytes = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    seconds = time.perf_counter() - began
    print(f"spades {' '.join(arguments):42} {points:9.4f} points {seconds:6.1f} s {megabytes:6,.0f} MB")


if __name__ == "__main__":
    for warming in (["solve"], ["exploit", "heuristic"]):
        subprocess.run([SPADES, *warming], stdout=subprocess.DEVNULL, check=True)
    for preset in ("tiny", "small", "medium"):
        command("solve", "--rules", preset)
    command("solve", "--rules", "medium", "--within", "0.05")
    command("exploit", "heuristic", "--rules", "medium")
    command("exploit", "heuristic", "--rules", "tiny-pairs")

    leduc = pyspiel.load_game("leduc_poker")
    peer = nodes_under(leduc.new_initial_state())
    peer *= passes_a_second(pyspiel.CFRSolver(leduc).evaluate_and_update_policy)
    print(f"OpenSpiel's C++ CFR, Leduc poker: {peer:,.0f} nodes a second")
    for preset in ("tiny", "small", "medium"):
        game = enumerated(Rules.preset(preset))
        passes = passes_a_second(Solver(game).iterate)
        nodes, leaves = passes * game.size.nodes, passes * game.size.histories
        print(f"{preset}: {nodes:,.0f} a second, {nodes / peer:,.0f}×; leaves alone {leaves / peer:,.0f}×")
