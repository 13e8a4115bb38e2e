"""Train `teammate`'s bidding, in about five minutes on one core: python scripts/train_teammate.py OUT

Beside each of many partners, `champion`'s bid and its neighbours are all played out on the same deal. A small
network then learns which did best, from what was noted of that partner in a few other hands. The partners are
the training ones, our own agents, and self-play networks whose bids are shifted at random. None is held out.
"""

import argparse
from pathlib import Path

import numpy as np
import torch

from spades_agents import load
from spades_agents.champion import teammate
from spades_agents.loading.weights import Header, save_weights
from spades_agents.partners import TRAINING
from spades_env import Game, Games, Rules
from spades_env.cards import NIL

KNOWN = (
    *TRAINING,
    "heuristic",
    "heuristic",
    "heuristic,epsilon=0.05",
    "greedy",
    "pretrained-v2",
    "pretrained-v1",
)
SEEDS, DEALS, UPDATES, WIDTH = range(1000, 1072), 2048, 1500, 32


def drawn_partner(seed, rng):
    """A name, and the mean and the spread of the shift in its bids. Half of the seeds give a `KNOWN` one."""
    if seed % 3 < 2 and (place := (seed // 3 * 2 + seed % 3) % 16) < len(KNOWN):
        return KNOWN[place], 0, 0
    name = f"pretrained-v{rng.integers(1, 3)},temperature={rng.choice([0, 0, 3, 10])}"
    return f"{name},epsilon={rng.choice([0, 0, 0, 0.05])}", rng.uniform(-1.5, 1.5), rng.choice([0, 0.5, 1])


def trials(seed):
    """Seat 0's bids beside one partner, with the margin of each option. A fast network plays its cards."""
    rng = np.random.default_rng(seed)
    (name, shift, spread), rival = drawn_partner(seed, rng), load(rng.choice(["heuristic", "pretrained-v2"]))
    lineup = [load("pretrained-v2"), rival, load(name), rival]
    shifts = np.floor(rng.normal(shift, spread, DEALS) + rng.random(DEALS)).astype(int)

    def let_others_bid(games, shifts):
        for seat in (1, 2, 3) * 3:
            if len(rows := np.flatnonzero((games.seats == seat) & (games.tables["bids"][:, seat] < 0))):
                bids = games[rows].ask(lineup[seat]) - NIL
                shifted = (bids + shifts[rows]).clip(1, 13 - games.tables["bids"][rows, 0].clip(0))
                games.step(NIL + np.where((seat == 2) & (bids > 0), shifted, bids), rows)

    games = Games.of([Game(seed=seed, table=table) for table in range(DEALS)])
    let_others_bid(games, shifts)
    logits, bids = games.scores(load("champion-v1"))[:, NIL:], games.tables["bids"][:, :4].copy()
    options, rows = teammate.options(logits), np.repeat(np.arange(DEALS), teammate.OPTIONS)
    tried = games[rows]
    tried.step(NIL + options.clip(max=13 - bids[:, 2:3].clip(0)).ravel())
    let_others_bid(tried, shifts[rows])
    tried.play_out(lineup)
    usual = tried.tables[teammate.OPTIONS * np.arange(DEALS) + np.where(logits.argmax(1), 2, 5)]
    notes = teammate.noted(*(usual[name][:, 2] for name in ("played", "bids", "tricks")))
    return logits, bids, tried.margins[:, 0].reshape(options.shape), notes


def examples(data, rng, size):
    """Random decisions, each with the notes of 0 to 11 other hands of its partner."""
    (logits, bids, margins, notes), who, deal = (
        data,
        rng.integers(len(data[0]), size=size),
        rng.integers(DEALS, size=size),
    )
    earlier = notes[who[:, None], (deal[:, None] + rng.integers(1, DEALS, (size, 11))) % DEALS]
    memory = (earlier * (np.arange(11) < rng.integers(12, size=(size, 1)))[..., None]).sum(1)
    return *teammate.bid_inputs(logits[who, deal], bids[who, deal], memory), margins[who, deal]


def fit(found, seed=0, updates=UPDATES, width=WIDTH, decay=0.1):
    """Maximise the expected margin of a softmax over the options."""
    data, rng = [np.stack(each) for each in zip(*found, strict=True)], np.random.default_rng(seed)
    inputs = examples(data, rng, 1)[1].shape[1]
    first = {"hidden": rng.normal(0, inputs**-0.5, (inputs, width)), "hidden_bias": np.zeros(width)}
    first |= {"out": np.zeros((width, teammate.OPTIONS)), "trust": np.array([0.3])}
    weights = {
        name: torch.tensor(each, dtype=torch.float32, requires_grad=True) for name, each in first.items()
    }
    optimizer = torch.optim.AdamW(weights.values(), weight_decay=decay)
    for update in range(updates):
        gaps, features, margins = (
            torch.tensor(each, dtype=torch.float32) for each in examples(data, rng, 2048)
        )
        log_probs = teammate.bid_scores(weights, gaps, features).log_softmax(1)
        optimizer.param_groups[0]["lr"] = 0.02 * (1 - update / updates)
        optimizer.zero_grad()
        (log_probs.exp() * (2 * log_probs - margins)).sum(1).mean().backward()
        optimizer.step()
    return {name: each.detach().numpy() for name, each in weights.items()}


def save(path, weights):
    met = tuple(sorted({"champion-v1", *(name.partition(",")[0] for name in KNOWN)}))
    save_weights(path, weights, Header(teammate.KIND, Rules(), "slots", 1, trained_with=met))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path, help="The weights file to write, which is an agent.")
    if (out := parser.parse_args().out).exists() or not out.parent.is_dir():
        parser.error(f"{out} must be a new file in a folder that exists.")
    save(out, fit(list(map(trials, SEEDS))))
