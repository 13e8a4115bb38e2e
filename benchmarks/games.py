"""What a search pays in CPU time to copy and step `Games`, to sample deals and to value leaves."""

import time

import numpy as np

from spades_agents import leaf_values, sample_games
from spades_agents.belief.network import pretrained_beliefs
from spades_env import Game, Games

DECISIONS, SAMPLES = 64, 64


def seconds(work, repeats=5):
    """The least of several runs, after one that loads the kernels."""
    times = []
    for _ in range(repeats + 1):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def copying(size):
    """Each step of a hand, and a shuffled copy of all the games before it."""
    start = Games.of(Game(seed=0, table=table) for table in range(size))
    rows, games, moves = np.random.default_rng(0).integers(size, size=size), start[:], []
    while not games.hand_over.any():
        moves.append(games.ask("heuristic"))
        games.step(moves[-1])

    def step():
        games = start[:]
        for actions in moves:
            games.step(actions)

    def copy():
        for _ in moves:
            start[rows]

    stepped, copied = (1e9 * seconds(work) / len(moves) / size for work in (step, copy))
    print(f"{size:,} games: a step {stepped:.0f} ns, a copy {copied:.0f} ns, or {copied / stepped:.2f} steps")


def sampling(moves):
    games = Games.of(Game(seed=1, table=table) for table in range(DECISIONS))
    for _ in range(moves):
        games.step(games.ask("heuristic"))
    turns, rows = games.turns(), np.arange(DECISIONS)
    network = seconds(lambda: pretrained_beliefs().weights(games.rules, turns.tables, rows, games.seats))
    deal = (seconds(lambda: sample_games(turns, SAMPLES)) - network) / DECISIONS / SAMPLES
    leaf = seconds(lambda: leaf_values(games)) / DECISIONS
    print(
        f"after {moves} moves: the network {1e6 * network / DECISIONS:.0f} µs a decision, "
        f"then {1e6 * deal:.1f} µs for each of {SAMPLES} deals; a leaf value {1e6 * leaf:.0f} µs"
    )


if __name__ == "__main__":
    for size in 64, 1024, 16_384:
        copying(size)
    for moves in 0, 12, 32:
        sampling(moves)
