"""Policy-space response oracles (PSRO). Usage: python psro.py FOLDER [ROUNDS] [STEPS]

Each round trains a best response to the Nash equilibrium of the population so far.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.optimize import linprog

from spades_agents.arena import tournament
from spades_training import Recipe, train


def equilibrium(payoffs):
    """Solve a zero-sum matrix game: return the row player's maximin mixed strategy."""
    size = len(payoffs)
    guarantees = np.hstack([-payoffs.T, np.ones((size, 1))])
    bounds = [(0, None)] * size + [(None, None)]
    best = linprog([0] * size + [-1], guarantees, np.zeros(size), [[1] * size + [0]], [1], bounds)
    return best.x[:size].clip(0)


folder, *numbers = sys.argv[1:]
rounds, steps = [*map(int, numbers), *(5, 3_000_000)[len(numbers) :]]
population = ["random", "greedy"]
Path(folder).mkdir(parents=True)
for number in range(rounds + 1):
    # With a checkpoint, only the newcomer's matches are played.
    table = tournament(population, 400, 1, checkpoint=Path(folder, "games.checkpoint")).cross_table
    payoffs = [[table[a][b].win_rate if a != b else 0.5 for b in population] for a in population]
    mix = dict(zip(population, equilibrium(np.array(payoffs)).round(3).tolist(), strict=True))
    print("equilibrium:", mix)
    if number < rounds:
        recipe = Recipe(seed=number, steps=steps, pool={"opponents": mix}, ppo={"envs": 512})
        population.append(str(train(recipe, Path(folder, f"response-{number}"), quiet=True).folder))
