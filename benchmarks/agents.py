"""Decisions a second for each agent, on the same positions and in CPU time on one thread.

python benchmarks/agents.py [AGENT ...]     # the ratios are to the first
"""

import sys
import time

import numpy as np

import spades_agents
from spades_env import Game, Rules
from spades_env.engine.table import TABLE, Tables
from spades_env.seats.agent import adapt

HANDS = 12
LEAST_SECONDS = 2.0


def positions() -> Tables:
    """Every decision with more than one legal action, in some hands that `heuristic` plays."""
    heuristic, found = spades_agents.load("heuristic"), []
    for seed in range(HANDS):
        game = Game(seed=seed)
        while not game.hands_played:
            if len(game.legal_actions) > 1:
                found.append(game.tables.tobytes())
            game.step(heuristic.act(game.view(game.turn or 0)))
    return np.frombuffer(bytearray(b"".join(found)), TABLE)


def seconds_a_decision(name: str, tables: Tables) -> float:
    player, rules, rows = adapt(spades_agents.load(name)), Rules(), np.arange(len(tables))
    player.decide(rules, tables, rows[:1])
    began, decisions = time.process_time(), 0
    while time.process_time() - began < LEAST_SECONDS:
        decisions += len(player.decide(rules, tables, rows))
    return (time.process_time() - began) / decisions


if __name__ == "__main__":
    tables, first = positions(), 0.0
    for name in sys.argv[1:] or ["heuristic", "pretrained", "search", "expert"]:
        seconds = seconds_a_decision(name, tables)
        first = first or seconds
        print(f"{name:24} {1e3 * seconds:10.4f} ms {1 / seconds:12,.0f} a second {first / seconds:10.3g}x")
