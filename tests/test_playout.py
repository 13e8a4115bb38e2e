"""The playout learner: its parts against plain versions of them, and small real runs."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import spades_agents
from networks import untrained
from positions import every_position
from spades_agents.arena import evaluate
from spades_agents.compiled.choices import distinct_choices
from spades_agents.compiled.rollouts import HEURISTIC
from spades_agents.network import ValueNetwork, fields
from spades_agents.network.forward import POINTS
from spades_agents.scripted.tuning import tuning_for
from spades_agents.weights import Header
from spades_env import InputError, Rules
from spades_env.engine.bits import count
from spades_env.engine.jit import kernel
from spades_env.engine.table import rulebook
from spades_env.rules import PRESETS
from spades_training import Recipe, train
from spades_training.playout.config import PlayoutConfig
from spades_training.playout.gather import LEARNER, GatherSettings, describe, gather
from spades_training.playout.model import ValueModel, playout_loss
from spades_training.playout.replay import Replay, empty_decisions
from spades_training.playout.sparse import SparseLayer, embedded

TINY = ["threads=1", "playout.trunk=[64]", "playout.head=[64]", "playout.round_size=1024"]


def gathered(rules, n=300, players=HEURISTIC, **settings):
    usual = {"scripted": True, "imitate": False, "guidance": 0.0, "winning": 0.0, "smoothing": 0.0}
    out, lineups = empty_decisions(rules, n, 4), np.full((1, rules.players), players)
    settings = GatherSettings(**usual | {"temperature": 8.0, "explore": 0.0} | settings)
    gather(rulebook(rules), tuning_for(rules), untrained(rules)._packed, lineups, settings, 1, out)
    return out


@kernel
def _describe(tables, books, actions, position, candidates):
    describe(tables[0], books[0], actions, len(actions), position, candidates)
    return count(distinct_choices(tables[0], books[0])[1])


@pytest.mark.parametrize("preset", ["standard", "two-player", "six-player", "blind-nil"])
def test_the_compiled_network_agrees_with_torch(preset):
    torch.manual_seed(0)
    rules = Rules.preset(preset)
    model = ValueModel(rules, (128, 64), (64, 128))
    tensors = {name: 2 * tensor.numpy() for name, tensor in model.state_dict().items()}
    model.load_state_dict({name: torch.tensor(tensor) for name, tensor in tensors.items()})
    network, spread = ValueNetwork(tensors, Header("values", rules, fields.NAME, fields.VERSION)), 0
    for game in every_position(rules, 3):
        actions, values = network._valued(rules, game._tables, np.zeros(1, np.int64))
        n, marks = np.isfinite(values).sum(), empty_decisions(rules, 1, 32)
        assert _describe(game._tables, rulebook(rules), actions[0, :n], marks[0][0], marks[1][0]) == n
        if n > 1:
            exact = model(torch.tensor(marks.positions), torch.tensor(marks.actions[0, :n, None]))[:, 0, 0]
            assert values[0, :n] == pytest.approx(POINTS * exact.detach().numpy(), abs=0.02 * POINTS)
            spread = max(spread, np.ptp(values[0, :n]))
    assert spread > 0.2 * POINTS


def test_the_sparse_layer_agrees_with_a_dense_one():
    marks, inputs = torch.tensor(gathered(Rules()).positions), fields.input_sizes(Rules())[0]
    dense, layer, slopes = torch.zeros(len(marks), inputs), SparseLayer(inputs, 64, 1.0), torch.randn(300, 64)
    for row, (n, *places) in enumerate(marks.tolist()):
        dense[row, places[:n]] = 1
    for sums in (layer(marks), embedded(layer.weight, marks)):
        torch.testing.assert_close(sums, dense @ layer.weight, atol=1e-4, rtol=0)
        gradient = torch.autograd.grad(sums, layer.weight, slopes)[0]
        torch.testing.assert_close(gradient, dense.T @ slopes, atol=1e-3, rtol=0)


@pytest.mark.parametrize("preset", PRESETS)
def test_marks_stay_within_their_limits(preset):
    rules = Rules.preset(preset)
    out = gathered(rules, 1500, explore=0.5, smoothing=0.3, winning=1.0)
    for marks, limit, inputs in zip(out, fields.mark_limits(rules), fields.input_sizes(rules), strict=False):
        assert 0 < marks[..., 0].max() < limit
        assert 0 <= marks[..., 1:].min() <= marks[..., 1:].max() < inputs
    assert np.isfinite(out.results).all()


@pytest.mark.parametrize("players", [HEURISTIC, LEARNER])
def test_the_first_candidates_all_end_as_the_hand_does(players):
    """With no exploring, each is the action taken: so within a hand only the team's sign can differ."""
    first = gathered(Rules(), 20, players).results[:, 0]
    assert set(np.sign(first)) == {-1, 1}
    assert np.abs(first) == pytest.approx(abs(first[0]))


def test_the_loss_ignores_the_luck_that_candidates_share():
    predicted, results = torch.randn(3, 50, 2), 30 * torch.randn(3, 50)
    present = torch.tensor([True, True, False])[:, None].expand(3, 50)
    loss = playout_loss(predicted, results, present, 0.5)
    lucky = results + 100 * torch.randn(50) + 100 * ~present
    torch.testing.assert_close(playout_loss(predicted, lucky, present, 0.5), loss)
    assert playout_loss(predicted, POINTS * predicted[..., 0], present, 0.5) < loss


def test_each_new_decision_is_learned_from():
    replay, rng = Replay(Rules(), PlayoutConfig(buffer=250, round_size=100)), np.random.default_rng(0)
    for start in range(0, 500, 100):
        new = empty_decisions(Rules(), 100, 4)
        new.results[:, 0] = range(start, start + 100)
        replay.add(new)
        seen = torch.cat([results[0] for *_, results in replay.batches(32, 2, rng)]).tolist()
        assert len(seen) == 200
        assert set(range(start, start + 100)) <= set(seen) <= set(range(start - 150, start + 100))


def test_a_short_run_learns_and_another_goes_on_from_it(tmp_path):
    changes = [*TINY, "playout.batch_size=256", "playout.scripted=1", "playout.guidance=100", "steps=60000"]
    train(Recipe.load("playout", changes), tmp_path / "first", quiet=True)
    assert evaluate(tmp_path / "first", "greedy", games=100, seed=1).win_rate_ci[0] > 0.5

    changes = [*TINY, f"init='{tmp_path / 'first'}'", "steps=3000", "playout.learning_rate=1e-4"]
    train(Recipe.load("playout", changes), tmp_path / "second", quiet=True)
    first, second = (
        spades_agents.load(tmp_path / name).tensors["position.weight"] for name in ("first", "second")
    )
    assert 0 < np.abs(first - second).max() < 0.01


def test_a_version_1_run_folder_resumes(tmp_path):
    sample = Path(__file__).parent / "samples/playout-run-v1"
    out = Path(shutil.copytree(sample, tmp_path / "run"))
    assert train(Recipe(), out, resume=True, quiet=True).steps == 192
    assert (out / "weights.safetensors").read_bytes() == (sample / "weights.safetensors").read_bytes()
    assert train(Recipe(steps=320), out, resume=True, quiet=True).steps == 320


@pytest.mark.parametrize("preset", ["two-player", "three-player", "six-player"])
def test_it_trains_at_other_tables(preset, tmp_path):
    result = train(
        Recipe.load("playout", [*TINY, f"rules={preset}", "steps=4000"]), tmp_path / "run", quiet=True
    )
    assert spades_agents.load(result.folder).header.rules == Rules.preset(preset)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("pool.opponents=search", "compiled playouts"),
        ("init=heuristic", "not a network"),
        ("playout.trunk=[100]", "64"),
        ("playout.buffer=64", "round_size"),
    ],
)
def test_what_cannot_work_is_refused(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        train(Recipe.load("playout", [change, "steps=1"]), tmp_path / "run", quiet=True)


def test_the_commented_recipe_is_the_default():
    written = Recipe.load(Path(__file__).parent.parent / "configs" / "playout.toml")
    assert written.resolved().model_dump() == Recipe.load("playout").resolved().model_dump()
