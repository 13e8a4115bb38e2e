"""`champion` and other networks on the `slots` encoding, as agents in numpy and in torch."""

import hashlib
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

from spades_agents import leaf_values, load
from spades_agents.arena import evaluate
from spades_agents.belief import load_beliefs, uniform_beliefs
from spades_agents.champion import network, shipped
from spades_agents.loading.weights import read_weights, save_weights
from spades_env import BatchEnv, Game, Games, InputError, Rules
from spades_env.records import read_records

TESTS = Path(__file__).parent
STORED = TESTS / "samples/jax-run-v1/weights.safetensors"
FROZEN = {
    "champion-v1": "1ee9125340199c1a",
    "heuristic-imitation": "34a5b11be0110aed",
    "teammate-v1": "df36eddd9ab50de0",
}


@pytest.fixture(scope="module")
def recorded():
    """(game, action) at each decision of a game that another program played by the same weights."""
    record, decisions = next(iter(read_records(TESTS / "samples/champion-v1-games.jsonl"))), []
    for hand in record.game().history:
        before = tuple(np.subtract(hand.scores, hand.points).tolist())
        game = Game(deal=hand.deal, dealer=hand.dealer, scores=before, bags=hand.bags_before)
        for action in hand.actions:
            decisions.append((game.copy(), action))
            game.step(action)
    return decisions


def test_the_first_champion_makes_the_recorded_moves(recorded):
    agent = pickle.loads(pickle.dumps(load("champion-v1")))
    assert len(recorded) > 300
    for game, action in recorded:
        assert agent.act(game.view(game.turn)) == action
    chances = agent.probabilities(recorded[0][0].view(recorded[0][0].turn))
    assert sum(chances.values()) == pytest.approx(1) and max(chances, key=chances.get) == recorded[0][1]


@pytest.mark.parametrize("name", FROZEN)
def test_released_weights_never_change(name):
    tensors = read_weights(shipped(name))[0]
    assert (
        hashlib.sha256(b"".join(tensors[n].tobytes() for n in sorted(tensors))).hexdigest()[:16]
        == FROZEN[name]
    )


def test_its_beliefs_fit_the_true_hands_better_than_uniform_ones(recorded):
    def log_loss(model):
        found = [(model(game.view(game.turn)), game.hands) for game, _ in recorded[::5]]
        return -sum(
            np.log(given[seat, list(hands[seat])]).sum() for given, hands in found for seat in range(4)
        )

    assert log_loss(load_beliefs("champion")) < 0.93 * log_loss(uniform_beliefs)


def test_leaf_values_are_margins_at_any_score():
    starts = np.random.default_rng(0).integers(0, 490, (48, 2))
    games = Games.of(
        Game(seed=1, table=n, scores=s.tolist(), bags=(s % 10).tolist()) for n, s in enumerate(starts)
    )
    for _ in range(4 + 44):
        games.step(games.ask("champion"))
    foreseen = leaf_values(games)
    games.play_out("champion")
    assert np.square(foreseen - games.margins).mean() < 15**2 < games.margins.var() / 10


def test_torch_computes_the_same_and_the_example_saves_an_agent(tmp_path):
    import torch

    weights, seen = load("champion").weights(), BatchEnv(8, seed=1, encoding="slots", dtype="int8").reset()
    theirs = network.policy(
        torch, {n: torch.tensor(w) for n, w in weights.items()}, torch.tensor(seen.observation)
    )
    for ours, same in zip(network.policy(np, weights, seen.observation), theirs, strict=True):
        np.testing.assert_allclose(ours, same, atol=1e-3)
    for kind in torch.float32, torch.bfloat16:  # on another device, as after .cuda()
        elsewhere = {name: torch.zeros(w.shape, dtype=kind, device="meta") for name, w in weights.items()}
        logits = network.policy(torch, elsewhere, torch.zeros(4, 989, device="meta")).logits
        assert logits.is_meta and logits.dtype == torch.float32
    runpy.run_path(str(TESTS.parent / "examples/fine_tune_champion.py"))["fine_tune"](
        tmp_path / "w.safetensors", 1
    )
    tuned = load(tmp_path / "w.safetensors")
    assert "heuristic" in tuned.header.trained_with and (tuned.weights()["out"] != weights["out"]).any()


def test_a_shorter_game_is_played_as_the_end_of_one_to_500():
    agent = load("champion")
    usual = agent.values((game := Game(seed=2, scores=(460, 330))).view(game.turn))
    with pytest.warns(UserWarning, match="target=500"):
        short = agent.values((game := Game(Rules(target=300), 2, scores=(260, 130))).view(game.turn))
    assert short == pytest.approx(usual, abs=1e-4)


@pytest.mark.parametrize(("rules", "named"), [("three-player", "players=3"), ("jokers", "high_trumps")])
def test_rules_that_it_cannot_read_are_refused_by_name(rules, named):
    with pytest.raises(InputError, match=named):
        evaluate("champion", "random", 6, rules=rules)


def test_weights_of_another_shape_are_refused(tmp_path):
    tensors, header = read_weights(STORED)
    save_weights(tmp_path / "w.safetensors", tensors | {"plan": tensors["plan"][1:]}, header)
    with pytest.raises(InputError, match="'plan' should have shape"):
        load(tmp_path / "w.safetensors")
