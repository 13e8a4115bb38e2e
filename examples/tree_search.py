"""Information-set tree search with your network, and distilling it back: python tree_search.py [STEPS]"""

import sys
from collections import defaultdict

import numpy as np
import torch
from measure import measure
from torch import nn

from spades_agents import leaf_values, sample_games
from spades_agents.function import FunctionAgent
from spades_env import Game, Games, Turns
from spades_env.encodings import as_encoding

TABLES, SIMULATIONS, EXPLORATION = 64, 12, 30.0  # the last is in points
SIZE, ACTIONS = as_encoding("relative").size, as_encoding("relative").num_actions

torch.manual_seed(0)
net = nn.Sequential(nn.Linear(SIZE, 128), nn.ReLU(), nn.Linear(128, ACTIONS))
agent = FunctionAgent(lambda seen: net(torch.from_numpy(seen)).detach(), "relative")


def logits(seen: torch.Tensor, masks: torch.Tensor) -> torch.Tensor:
    """Return the network's, with illegal actions ruled out."""
    return net(seen).masked_fill(masks == 0, -1e9)


def search(turns: Turns, seed: int) -> np.ndarray:
    """Grow a tree for each of N decisions at once. Returns (N, A) values in points, NaN where untried."""
    deals, tree = sample_games(turns, SIMULATIONS, seed), defaultdict(lambda: np.zeros((2, ACTIONS)))
    for simulation in range(SIMULATIONS):
        games = deals[simulation::SIMULATIONS]  # a new deal for each decision
        before, path, rows = leaf_values(games), [], np.arange(len(games))
        while len(rows):
            now = games[rows].turns()
            seen, masks = now.encode("relative")
            # A node is an information set: what the seat to act sees. It holds visits and summed returns.
            nodes = [tree[row, observation.tobytes()] for row, observation in zip(rows, seen, strict=True)]
            visits, sums = np.stack(nodes, axis=1)
            priors = logits(torch.from_numpy(seen), torch.from_numpy(masks)).softmax(1).detach().numpy()
            bonus = EXPLORATION * priors * np.sqrt(1 + visits.sum(1, keepdims=True)) / (1 + visits)
            actions = np.where(masks, sums / visits.clip(1) + bonus, -np.inf).argmax(1)
            path += zip(rows, games.seats[rows] % 2, nodes, actions, strict=True)
            games.step(now.to_game("relative", actions), where=rows)
            rows = rows[(visits[np.arange(len(rows)), actions] > 0) & ~games.hand_over[rows]]
        returns = leaf_values(games) - before  # which takes out the luck of the deal
        for row, team, node, action in path:
            node[:, action] += 1, returns[row, team]
    visits, sums = np.stack([node for _, _, node, _ in path[: len(turns)]], axis=1)
    return sums / np.where(visits, visits, np.nan)


if __name__ == "__main__":
    measure("untrained", agent)
    optimizer, kept = torch.optim.Adam(net.parameters(), 3e-3), []
    games = Games.of(Game(seed=table) for table in range(TABLES))
    for step in range(int(sys.argv[1]) if len(sys.argv) > 1 else 280):
        turns = games.turns()
        values = torch.from_numpy(search(turns, step)).nan_to_num(-1e9)
        kept.append((*map(torch.from_numpy, turns.encode("relative")), (values / 5).softmax(1).float()))
        seen, masks, targets = map(torch.cat, zip(*kept, strict=True))
        for rows in torch.randint(len(seen), (8, 256)):
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits(seen[rows], masks[rows]), targets[rows]).backward()
            optimizer.step()
        games.step(turns.to_game("relative", values.argmax(1).numpy()))
        for row in np.flatnonzero(games.hand_over):
            games[row] = Game(seed=TABLES * step + row)
    measure("trained", agent)
