"""Each seat's own sequences, the recurrent learner that uses them, and the agent that it saves."""

import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from spades_agents import load, recurrent
from spades_agents.arena import evaluate
from spades_agents.loading.weights import read_weights, save_weights
from spades_env import BatchEnv, InputError, Rules, seat_sequences

SCRIPT = Path(__file__).parents[1] / "training/train_mappo.py"
SAMPLE = Path(__file__).parent / "samples/recurrent-v1.safetensors"
SHORT = Rules(max_hands=2)


def rollout(steps, **settings):
    """Seats, rewards and done at five tables, from the middle of their episodes."""
    batch = BatchEnv(5, seed=0, reward="points", **settings)
    shown = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(50 + steps))][50:]
    seats, rewards = np.array([each.seat for each in shown]), np.array([each.rewards for each in shown])
    return seats[:-1], rewards[1:], np.array([each.terminated | each.truncated for each in shown[1:]])


def diary(seats, rewards, done, table, seat):
    """What one seat would note as the game went by."""
    notes, is_new = [], False
    for step in range(len(seats)):
        if seats[step, table] == seat:
            notes.append({"step": step, "first": is_new, "reward": 0, "done": False})
            is_new = False
        if notes and not notes[-1]["done"]:
            notes[-1]["reward"] += rewards[step, table, seat]
            notes[-1]["done"] = done[step, table]
        is_new |= done[step, table]
    return notes


def lambda_return(notes, values, last_value, gamma, lam):
    """By its definition: a weighted mean of the returns of 1, 2, ... decisions, each bootstrapped."""
    returns, earned = [], 0
    for n, (note, after) in enumerate(zip(notes, [*values[1:], last_value], strict=True)):
        earned += gamma**n * note["reward"]
        returns.append(earned + (not note["done"]) * gamma ** (n + 1) * after)
        if note["done"]:
            break
    *shorter, whole = returns
    return sum((1 - lam) * lam**n * each for n, each in enumerate(shorter)) + lam ** len(shorter) * whole


@pytest.mark.parametrize("steps", [1, 7, 130])
@pytest.mark.parametrize(
    "settings",
    [
        {"rules": SHORT},
        {"rules": "three-player", "truncate_after": 1, "skip_forced": True},
        {"episode": "hand", "agents": {1: "random"}},
    ],
)
def test_sequences_and_their_advantages_are_those_of_a_plain_loop(settings, steps):
    seats, rewards, done = rollout(steps, **settings)
    sequences, rng, players = seat_sequences(seats, rewards, done), np.random.default_rng(0), rewards.shape[2]
    values, last = rng.normal(size=seats.shape), rng.normal(size=(5, players))
    advantages = sequences.advantages(sequences.gather(values), last, 0.9, 0.7)
    assert sequences.valid.sum() == seats.size and (steps < 130 or sequences.first.any())
    for column, (table, seat) in enumerate(np.ndindex(5, players)):
        notes = diary(seats, rewards, done, table, seat)
        padding = [0] * (len(sequences.step) - len(notes))
        assert sequences.step[sequences.valid[:, column], column].tolist() == [note["step"] for note in notes]
        for name in ("first", "reward", "done"):
            assert np.allclose(getattr(sequences, name)[:, column], [note[name] for note in notes] + padding)
        own = [values[note["step"], table] for note in notes]
        targets = [lambda_return(notes[n:], own[n:], last[table, seat], 0.9, 0.7) for n in range(len(own))]
        assert np.allclose(advantages[:, column], [*np.subtract(targets, own), *padding], atol=1e-4)


def test_sequences_refuse_arrays_of_another_rollout():
    seats, rewards, done = rollout(9)
    sequences = seat_sequences(seats, rewards, done)
    for call, words in [
        (lambda: sequences.gather(seats.T), r"\(T, N, ...\) arrays, not \(5, 9\)"),
        (lambda: sequences.gather(np.vstack([seats, seats])), r"not \(18, 5\)"),
        (lambda: sequences.advantages(sequences.gather(seats), np.zeros(5)), r"and \(5, 4\), not"),
        (lambda: seat_sequences(seats[:0], rewards[:0], done[:0]), "at least one step"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


@pytest.fixture(scope="module")
def mappo():
    return SimpleNamespace(**runpy.run_path(str(SCRIPT)))


def networks(mappo, env):
    torch.manual_seed(0)
    size, labels = env.encoding.size, env.hidden_cards()[0].size
    actor = mappo.Actor(size, env.encoding.num_actions, labels)
    with torch.no_grad():
        for weight in actor.parameters():
            weight *= 3  # so that the memory matters
    return actor, mappo.Critic(size, labels)


def test_learning_replays_each_seats_memory_as_it_was_in_play(mappo):
    env = BatchEnv(6, SHORT, 0, encoding="relative", skip_forced=True)
    now, memory = env.reset(), torch.zeros(6, 4, mappo.MEMORY)
    actor, critic = networks(mappo, env)
    for _ in range(2):
        now, data = mappo.play(env, now, actor, critic, memory)

    def error(first, began):
        log_probs = actor.log_probs(actor(data["observation"], first, began)[0], data["mask"])
        return (log_probs.gather(2, data["action"]) - data["log_prob"])[data["valid"]].abs().max()

    first, began = data["first"], data["memory"][0]
    assert error(first, began) < 1e-4 < 0.01 < min(error(first & False, began), error(first, 0 * began))


def test_the_saved_agent_plays_as_the_actor_does_across_hands_and_games(mappo, tmp_path):
    env = BatchEnv(6, SHORT, 0, encoding="relative")
    now, memory = env.reset(), torch.zeros(6, 4, mappo.MEMORY)
    actor, _ = networks(mappo, env)
    mappo.save(tmp_path, env, now, actor)
    agent = load(tmp_path)
    for _ in range(160):
        observation, mask, _ = mappo.inputs(env, now)
        with torch.no_grad():
            features, after = actor(observation[None], torch.zeros(1, 6).bool(), memory[range(6), now.seat])
        free = mask.sum(1) > 1
        memory[free, torch.from_numpy(now.seat)[free]] = after[free]
        actions = actor.log_probs(features[0], mask).argmax(1).tolist()
        assert env.actions_of(agent).tolist() == actions
        now = env.step(actions)
        memory[now.terminated] = 0


@pytest.mark.parametrize(
    "edit",
    [
        lambda tensors: tensors.pop("body.bias"),
        lambda tensors: tensors.update({"probe.logits": tensors["probe.logits"] + 0.1}),
        lambda tensors: tensors.update({"embed.weight": tensors["embed.weight"][:, 1:]}),
    ],
)
def test_the_weights_of_an_edited_network_are_refused(edit, tmp_path):
    tensors, header = read_weights(SAMPLE)
    edit(tensors)
    save_weights(tmp_path / "edited.safetensors", tensors, header)
    with pytest.raises(InputError, match=r"not for the layers of train_mappo\.py"):
        load(tmp_path / "edited.safetensors")


def test_the_sample_plays_and_its_memory_is_bounded(monkeypatch):
    agent = load(SAMPLE)
    assert evaluate(agent, "random", 4, truncate_after=3).margin_per_hand > 0
    with pytest.raises(InputError, match="built for players=4"):
        evaluate(agent, "random", 3, rules="three-player")
    monkeypatch.setattr(recurrent, "MAX_SEATS_REMEMBERED", 40)
    few, many = (BatchEnv(size, seed=0, episode="hand", agents={1: str(SAMPLE)}) for size in (8, 64))
    few.reset(), many.reset()
    assert sum(few.step(few.random_actions()).terminated.sum() for _ in range(260)) > 40
    with pytest.raises(InputError, match="only 40 seats at once"):
        for _ in range(9):
            many.step(many.random_actions())


@pytest.mark.slow
def test_the_script_saves_an_agent_and_keeps_an_earlier_one(mappo, tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path, "--steps", "1", "--rules", "small"], check=True)
    assert evaluate(tmp_path, "random", 2, rules="small").games == 2
    for rules, words in ("standard", "already holds a trained agent"), ("solo", "for two teams"):
        with pytest.raises(InputError, match=words):
            mappo.train(tmp_path, 0, 1, rules)
