"""`champion`, `teammate` and other networks on the `slots` encoding, as agents in numpy and in torch."""

import hashlib
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.belief import load_beliefs, uniform_beliefs
from spades_agents.champion import champion_critic, network, shipped
from spades_agents.loading.weights import read_weights, save_weights
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.records import read_records

TESTS = Path(__file__).parent
WITH_MEMORY = TESTS / "samples/jax-run-v1/weights.safetensors"
FROZEN = {}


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


def test_its_critic_foresees_the_margin_of_a_hand_once_it_is_bid():
    batch, agent = BatchEnv(64, seed=0, episode="hand", encoding="slots", stagger=False), load("champion")
    now = batch.reset()
    for move in range(56):
        if move == 4:
            seats, hidden = now.seat, batch.hidden_cards()
            foreseen = network.critic(np, champion_critic(), now.observation, hidden).margin
        now = batch.step(batch.actions_of(agent))
    margins = now.rewards[np.arange(64), seats]
    assert np.square(margins - foreseen).mean() < 0.6 * margins.var()


def test_torch_computes_the_same_and_the_example_saves_an_agent(tmp_path):
    import torch

    weights, seen = load("champion").weights(), BatchEnv(8, seed=1, encoding="slots", dtype="int8").reset()
    theirs = network.policy(
        torch, {n: torch.tensor(w) for n, w in weights.items()}, torch.tensor(seen.observation)
    )
    for ours, same in zip(network.policy(np, weights, seen.observation), theirs, strict=True):
        np.testing.assert_allclose(ours, same, atol=1e-3)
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
    tensors, header = read_weights(WITH_MEMORY)
    save_weights(tmp_path / "w.safetensors", tensors | {"plan": tensors["plan"][1:]}, header)
    with pytest.raises(InputError, match="'plan' should have shape"):
        load(tmp_path / "w.safetensors")


class Watched:
    """Passes on an agent's moves, and checks each against a memory that is kept by hand."""

    def __init__(self, agent):
        self.agent, self.notes, self.remembered = agent, {}, 0

    def hand_ended(self, view):
        partner, dealt = (view.seat + 2) % 4, np.zeros(52)
        dealt[[card for seat, card in view.plays if seat == partner]] = 1
        facts = network.noted(np, dealt.reshape(4, 13), view.bids[partner], view.tricks[partner])
        self.notes[view.id] = self.notes.get(view.id, 0) + facts
        self.agent.hand_ended(view)

    def act_many(self, turns):
        seen, masks = turns.encode("slots")
        memory = np.array([self.notes.get(each, np.zeros(8)) for each in turns.ids])
        weights = {name: tensor.astype(np.float64) for name, tensor in self.agent.tensors.items()}
        own, blank = (
            np.where(masks, network.policy(np, weights, seen, m).logits, -np.inf) for m in (memory, None)
        )
        self.remembered += (own.argmax(1) != blank.argmax(1)).sum()
        actions = self.agent.act_many(turns)
        assert actions.tolist() == turns.to_game("slots", own.argmax(1)).tolist()
        assert self.agent.act(turns.view(0)) == actions[0]
        return actions


def test_a_policy_with_memory_notes_its_own_partner_in_its_own_game():
    watched = Watched(load(WITH_MEMORY))
    batch = BatchEnv(4, seed=0, agents={(1, 2): watched}, truncate_after=3)
    batch.reset()
    for _ in range(130):
        batch.step(batch.random_actions())
    assert watched.remembered and len(watched.notes) > 8
