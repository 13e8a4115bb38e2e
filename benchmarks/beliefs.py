"""The beliefs' log loss beside that of uniform consistent deals.

python benchmarks/beliefs.py [AGENT ...] [--games N] [--beliefs MODEL]

Each agent plays whole games against itself. At every decision, the loss is the mean over the cards that the
seat hasn't seen of -log P(the true holder). The baseline counts the deals that agree with the hands' sizes
and the voids, exactly. Intervals are 95%, over games.
"""

import argparse
import functools
import math

import numpy as np
from scipy.signal import convolve2d
from scipy.stats import t as student

from spades_agents import load
from spades_agents.belief import load_beliefs
from spades_env import Game

SEED = 61_807
MOST_HANDS = 10
AGENTS = ["pretrained", "pretrained-v1", "heuristic", "greedy", "random"]


@functools.cache
def splits(cards, voids):
    """[a, b]: the ways to give a of a suit's cards to one seat, b to the next and the rest to the third."""
    ways = np.zeros((cards + 1, cards + 1))
    for a in range(cards + 1):
        for b in range(cards + 1 - a):
            if not any(is_void and n for is_void, n in zip(voids, (a, b, cards - a - b), strict=True)):
                ways[a, b] = math.comb(cards, a) * math.comb(cards - a, b)
    return ways


def uniform_loss(game):
    """The summed log loss of uniform consistent deals, for the seat on turn."""
    others = [seat for seat in range(4) if seat != game.turn]
    hands, voids = game.hands, game.voids
    lengths = np.array([np.bincount(np.array(hands[seat], int) // 13, minlength=4) for seat in others])
    ways = [
        splits(lengths[:, suit].sum(), tuple(suit in voids[seat] for seat in others)) for suit in range(4)
    ]
    first, second, loss = *lengths.sum(axis=1)[:2], 0.0
    for suit, cards in enumerate(lengths.sum(axis=0)):
        rest = np.pad(functools.reduce(convolve2d, ways[:suit] + ways[suit + 1 :]), 13)
        a, b = np.indices(ways[suit].shape)
        deals = ways[suit] * rest[13 + first - a, 13 + second - b]
        for held, share in zip(lengths[:, suit], (a, b, cards - a - b), strict=True):
            loss -= held * math.log((deals * share).sum() / deals.sum() / cards) if held else 0
    return loss


def losses(agent, model, table):
    """For one game: the model's summed loss, the baseline's, and the number of cards."""
    game, totals = Game(seed=SEED, table=table), np.zeros(3)
    while not game.is_over and game.hands_played < MOST_HANDS:
        view = game.view(game.turn)
        believed = np.asarray(model(view))
        truths = [believed[seat, list(hand)] for seat, hand in enumerate(game.hands) if seat != view.seat]
        totals += -np.log(np.concatenate(truths)).sum(), uniform_loss(game), sum(map(len, truths))
        game.step(agent.act(view))
    return totals


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("agents", nargs="*", default=AGENTS)
    parser.add_argument("--games", type=int, default=40)
    parser.add_argument("--beliefs", default="learned")
    options = parser.parse_args()
    model, games = load_beliefs(options.beliefs), options.games
    for name in options.agents:
        agent = load(name)
        ours, uniform, cards = np.array([losses(agent, model, table) for table in range(games)]).T
        ratio = ours.sum() / uniform.sum()
        error = np.std(ours - ratio * uniform, ddof=1) / math.sqrt(games) / uniform.mean()
        print(
            f"{name:24} {ours.sum() / cards.sum():.4f} a card, for {uniform.sum() / cards.sum():.4f}: "
            f"{1 - ratio:.1%} ± {student.ppf(0.975, games - 1) * error:.1%} lower, in {games} games",
            flush=True,
        )
