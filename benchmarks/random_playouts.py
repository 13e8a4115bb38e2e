"""Random hands played to the end inside one kernel, as a search plays them."""

from spades_env.engine.deal import new_game
from spades_env.engine.jit import kernel
from spades_env.engine.legal import random_action
from spades_env.engine.rng import derive
from spades_env.engine.step import step
from spades_env.engine.table import Rulebooks, Tables


@kernel
def play_hands(tables: Tables, rules: Rulebooks, seed: int, hands: int) -> int:
    """Deal, play and score hands at a (1,) table. Returns the number of decisions."""
    table, book, steps = tables[0], rules[0], 0
    for hand in range(hands):
        new_game(table, book, seed, 0, hand)
        over = False
        while not over:
            over = step(table, book, random_action(table, book, derive(seed, steps)))
            steps += 1
    return steps
