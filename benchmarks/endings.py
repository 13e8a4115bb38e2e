"""Time exact endings beside DDS, which counts only tricks: python benchmarks/endings.py

The positions are from `heuristic`'s own games. Both give every legal card's value. Times are CPU time.
"""

import statistics
import time

from endplay.dds import solve_board
from endplay.types import Deal, Denom, Player

from spades_agents import load
from spades_agents.solver import solve
from spades_env import Game

SEED = 90_417


def ending(table, tricks):
    game, agent = Game(seed=SEED, table=table), load("heuristic")
    while len(game.plays) < 4 * (13 - tricks):
        game.step(agent.act(game.view(game.turn)))
    return game


def as_deal(game):
    def suit(hand, number):
        return "".join("23456789TJQKA"[card % 13] for card in hand[::-1] if card // 13 == number)

    hands = (".".join(suit(hand, number) for number in (3, 2, 1, 0)) for hand in game.hands)
    return Deal("N:" + " ".join(hands), first=Player(game.turn), trump=Denom.spades)


def milliseconds(solver, position):
    start = time.process_time()
    solver(position)
    return 1000 * (time.process_time() - start)


if __name__ == "__main__":
    solve(ending(0, 2))
    for tricks, count in (5, 300), (7, 300), (8, 100), (9, 30), (10, 10):
        games = [ending(table, tricks) for table in range(count)]
        ours = [milliseconds(solve, game) for game in games]
        theirs = statistics.mean(milliseconds(solve_board, as_deal(game)) for game in games)
        mean = statistics.mean(ours)
        print(
            f"{tricks} tricks: {mean:,.2f} ms, at worst {max(ours):,.0f} in {count}; "
            f"{mean / theirs:.1f} times DDS's"
        )
