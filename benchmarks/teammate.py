"""`teammate`'s CPU time a move beside `champion`'s, on one thread: python benchmarks/teammate.py

The two take turns in several rounds, and each reports its median. A match includes the notes on a partner.
"""

import statistics
import time

from threadpoolctl import threadpool_limits

from spades_agents import load
from spades_agents.arena import evaluate
from spades_env import Game

AGENTS, ROUNDS, MOVES_A_HAND = ("teammate", "champion"), 5, 14


def in_a_match(name: str, seed: int) -> int:
    return MOVES_A_HAND * evaluate(f"{name}+heuristic", "heuristic", 512, seed).hands


def one_at_a_time(name: str, seed: int) -> int:
    agent, heuristic, hands = load(name), load("heuristic"), 20
    for table in range(hands):
        game = Game(seed=seed, table=table)
        while not game.hands_played:
            agent.act(view := game.view(game.turn))
            game.step(heuristic.act(view))
    return 4 * MOVES_A_HAND * hands


if __name__ == "__main__":
    threadpool_limits(1)
    for way in (in_a_match, one_at_a_time):
        times: dict[str, list[float]] = {name: [] for name in AGENTS}
        for seed in range(ROUNDS):
            for name in AGENTS:
                began = time.process_time()
                moves = way(name, seed)
                times[name].append(1e6 * (time.process_time() - began) / moves)
        ours, peer = (statistics.median(times[name]) for name in AGENTS)
        print(f"{way.__name__}: teammate {ours:.0f} µs, champion {peer:.0f} µs, ratio {ours / peer:.2f}")
