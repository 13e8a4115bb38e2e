"""Train `teammate`'s bidding, in about an hour on one core: python scripts/train_teammate.py OUT

Beside each of many partners, every bid worth weighing is played out on the same deal, with `champion` playing
the cards. A small network then learns what each bid gains, from what was noted of that partner in a few other
hands. Half of the partners are the training ones and our own agents, and half are drawn at random. The
six held-out partners are not among them.
"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import track

from spades_agents import load
from spades_agents.champion import adapter, teammate
from spades_agents.loading.weights import Header, save_weights
from spades_agents.partners import TRAINING
from spades_env import Game, Games, Rules
from spades_env.cards import NIL
from spades_env.engine.table import BID
from spades_env.seats.agent import BatchedAgent, adapt

KNOWN = (
    *(*TRAINING, "heuristic", "heuristic", "heuristic,epsilon=0.05"),
    *("greedy", "pretrained-v2", "pretrained-v1"),
)
CARD_PLAYERS = (
    *("pretrained-v1", "pretrained-v2", "pretrained-v1,temperature=3", "pretrained-v1,epsilon=0.1"),
    *("heuristic", "greedy", "partner-trick-hog", "partner-ambitious", "partner-bag-dodger"),
    "partner-signaller",
)
RIVALS = ("heuristic", "pretrained-v1", "pretrained-v1", "pretrained-v2")
PARTNERS, FIRST_SEED, DEALS = 1400, 2000, 512
TRAITS, WIDTH, SUMMARY, UPDATES, BATCH, MOST_HANDS = 6, 64, 24, 5000, 2048, 12


class Stranger(BatchedAgent):
    """A network's bids, with a bias, noise and a taste for nil of its own, and another agent's cards."""

    def __init__(self, rng):
        self.bidder = load(f"pretrained-v{rng.integers(1, 3)}")
        self.player = adapt(load(str(rng.choice(CARD_PLAYERS))))
        bias, spread = rng.normal(0, 0.7), rng.choice([0.3, 0.3, 0.6, 1])
        self.nil_bonus = rng.choice([-1000, -40, 0, 0, 30, 60])
        self.slips = np.rint(rng.normal(bias, spread, 1009)).astype(int)  # by its cards, so that they repeat

    def act_batch(self, rules, tables, rows):
        actions, is_bid = np.empty(len(rows), np.int64), tables["phase"][rows] == BID
        if not is_bid.all():
            actions[~is_bid] = self.player.decide(rules, tables, rows[~is_bid])
        if len(rows := rows[is_bid]):
            nil, counts = np.hsplit(self.bidder.scores_batch(rules, tables, rows)[:, NIL:], [1])
            slips = self.slips[tables["hand"][rows, tables["turn"][rows]] % len(self.slips)]
            bids = (1 + counts.argmax(1) + slips).clip(1).clip(max=np.isfinite(counts).sum(1))
            actions[is_bid] = NIL + bids * (nil[:, 0] + self.nil_bonus < counts.max(1))
        return actions


class Trials(NamedTuple):
    """Seat 0's bids beside one partner."""

    bidding: adapter.Bidding
    margins: np.ndarray  # (deals, 14), with NaN for a bid that wasn't tried
    notes: np.ndarray  # (deals, NOTES), on the hand in which it bid as `champion` does


def trials(seed, deals=DEALS):
    rng = np.random.default_rng(seed)
    partner = Stranger(rng) if seed % 2 else load(KNOWN[seed // 2 % len(KNOWN)])
    rival = load(str(rng.choice(RIVALS)))
    lineup, games = (
        [load("champion-v1"), rival, partner, rival],
        Games.of(Game(seed=seed, table=table) for table in range(deals)),
    )
    for seat in (1, 2, 3):
        if len(rows := np.flatnonzero(games.seats == seat)):
            games.step(games[rows].ask(lineup[seat]), rows)
    bidding = adapter.Bidding.of(games.tables, *teammate.rated(games.rules, games.tables))
    (rows, bids), margins = bidding.is_option.nonzero(), np.full(bidding.is_option.shape, np.nan)
    tried = games[rows]
    tried.step(NIL + bids)
    tried.play_out(lineup)
    margins[rows, bids] = tried.margins[:, 0]
    usual = tried[bids == bidding.logits.argmax(1)[rows]]
    return Trials(bidding, margins, adapter.noted(games.rules, usual.tables, np.full(deals, 2)))


def first_weights(trunks, rng):
    """`summary` is the trunk's principal components, and stays so: learning it would fit the noise."""
    weights = {name: np.zeros(shape) for name, shape in adapter.shapes(TRAITS, WIDTH, SUMMARY).items()}
    for name in ("traits", "context", "bid"):
        weights[name] = rng.normal(0, 0.6 * len(weights[name]) ** -0.5, weights[name].shape)
    variances, axes = np.linalg.eigh(np.cov(trunks.T))
    weights["summary"] = (axes / (variances.clip(1e-6) * variances[-1]) ** 0.25)[:, -SUMMARY:]
    weights["summary_bias"] = -trunks.mean(0) @ weights["summary"]
    weights["leaning_bias"][0] = 1
    return {
        name: torch.tensor(each).float().requires_grad_("summary" not in name)
        for name, each in weights.items()
    }


def examples(found, rng):
    """Batches of random decisions without end, each with the notes on a few hands of its partner."""
    bidding = [
        np.concatenate(each, dtype=np.float32) for each in zip(*(f.bidding for f in found), strict=True)
    ]
    margins, notes = np.concatenate([f.margins for f in found]), np.stack([f.notes for f in found])
    deals = notes.shape[1]
    while True:
        rows = rng.integers(len(margins), size=(BATCH, 1))
        earlier = notes[rows // deals, (rows + rng.integers(1, deals, (BATCH, MOST_HANDS))) % deals]
        memory = (
            earlier * (np.arange(MOST_HANDS) < rng.integers(MOST_HANDS, size=(BATCH, 1)))[..., None]
        ).sum(1)
        arrays = adapter.recalled(memory), *(each[rows[:, 0]] for each in (margins, *bidding))
        recalled, gains, *told = (torch.from_numpy(each).float() for each in arrays)
        yield recalled, adapter.Bidding(*told), gains


def fit(found, updates=UPDATES, seed=0):
    """Least squares on the differences between the options' margins, with most weight on the best options."""
    rng = np.random.default_rng(seed)
    weights = first_weights(np.concatenate([each.bidding.trunk for each in found[:40]], dtype=float), rng)
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=0.2)
    for update, (notes, bidding, margins) in zip(range(updates), examples(found, rng), strict=False):
        points = 5 * adapter.bid_logits(torch, weights, notes, bidding)
        shares = (points.detach() / 8).masked_fill(margins.isnan(), -torch.inf).softmax(1)
        errors = points - margins.nan_to_num()
        errors = errors - (shares * errors).sum(1, keepdim=True)
        optimizer.param_groups[0]["lr"] = 0.01 * (1 - update / updates)
        optimizer.zero_grad()
        (shares * errors**2).sum(1).mean().backward()
        optimizer.step()
    return {name: each.detach().numpy() for name, each in weights.items()}


def save(path, weights):
    met = tuple(sorted({"champion-v1", *(name.partition(",")[0] for name in KNOWN)}))
    save_weights(path, weights, Header(teammate.KIND, Rules(), "slots", 1, trained_with=met))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="The weights file to write, which is an agent.")
    parser.add_argument("--partners", type=int, default=PARTNERS, help=f"Each plays {DEALS} deals.")
    parser.add_argument("--updates", type=int, default=UPDATES)
    given = parser.parse_args()
    if given.out.exists() or not given.out.parent.is_dir():
        parser.error(f"{given.out} must be a new file in a folder that exists.")
    if min(given.partners, given.updates) < 1:
        parser.error("--partners and --updates must be at least 1.")
    seeds = track(range(FIRST_SEED, FIRST_SEED + given.partners), "Partners")
    save(given.out, fit(list(map(trials, seeds)), given.updates))
