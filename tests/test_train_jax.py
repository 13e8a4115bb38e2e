"""training/train_jax.py: its returns, deals and refusals, and a run that is sharded, killed and resumed."""

import csv
import dataclasses
import importlib
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
import pytest

from spades_agents import load
from spades_agents.champion import network
from spades_agents.loading.weights import read_weights, save_weights
from spades_env import Rules
from spades_env.jax import core
from spades_training import compare

TESTS = Path(__file__).parent
SCRIPT, STOPPED = TESTS.parent / "training/train_jax.py", TESTS / "samples/jax-run-v1"
CPU = ["--preset", "cpu"]


@pytest.fixture
def learner(monkeypatch):
    monkeypatch.syspath_prepend(SCRIPT.parent)
    return importlib.import_module("train_jax")


@pytest.mark.slow
def test_a_return_passes_through_both_teams_decisions(learner):
    c, rng = learner.Recipe(suit=4, trunk=4, critic_blocks=0, trace=0.5), np.random.default_rng(0)
    critic = learner.new_weights(jax.random.key(0), network.Widths(4, 4, 0).shapes(True))
    shapes = {"observation": (989,), "hidden": (3, 4, 13), "tricks": (4,)}
    kept = {name: rng.integers(2, size=(3, 1, *shape), dtype=np.int8) for name, shape in shapes.items()}
    kept["seat"], after = np.array([[1], [2], [0]]), core.new_game(Rules(), jax.random.key(0))
    state = learner.State({"critic": critic}, None, None)
    data = learner.with_targets(c, state, after, kept, np.ones(1, np.float32))
    values = (data["returns"] - data["advantage"])[:, 0]
    second = (1 + values[2]) / 2
    np.testing.assert_allclose(data["returns"][:, 0], [-(second + values[1]) / 2, second, 1], atol=1e-6)
    assert values.all()


@pytest.mark.slow
def test_lopsided_deals_are_whole_and_go_to_every_seat(learner):
    board, c = core.new_game(Rules(), jax.random.key(0)), learner.Recipe(lopsided=1)
    deal = jax.vmap(lambda key: learner.next_deal(c, board, key).owner)
    held = np.asarray(jax.jit(deal)(jax.random.split(jax.random.key(1), 400)))[..., None] == np.arange(4)
    assert (held.sum(1) == 13).all() and ((held[:, 39:].sum(1) == 13).sum(0) > 0).all()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*CPU, "--tables", "100"], "100 tables don't divide into 8 minibatches"),
        ([*CPU, "--rate", "fast"], "rate: Input should be a valid number"),
        ([*CPU, "--rules", "solo"], "needs two teams"),
        ([*CPU, "--rules", "jokers"], "high_trumps"),
        ([*CPU, "--init", "champion", "--trunk", "64"], "another shape: trunk is 512, not 64"),
        ([*CPU, "--init", str(TESTS / "samples/run-0.2.0")], "weights of another shape"),
        ([*CPU, "--opponents", "heuristic"], "doesn't run on the device"),
        (["--resume"], "Can't read .*recipe.toml"),
        (["--resume", "--rate", "1"], "goes on with the settings"),
        pytest.param(
            [],
            "no accelerator",
            marks=pytest.mark.skipif(jax.default_backend() != "cpu", reason="It has one."),
        ),
    ],
)
def test_bad_settings_get_one_message_and_leave_nothing(learner, tmp_path, words, message):
    with pytest.raises(SystemExit, match=message):
        learner.main(["--out", str(tmp_path / "run"), *words])
    assert not list(tmp_path.glob("run/*.*[a-jl-z]"))


def test_a_start_from_other_weights_keeps_their_rules(learner, tmp_path):
    run = shutil.copytree(STOPPED, tmp_path / "run")
    tensors, header = read_weights(run)
    save_weights(run / "weights.safetensors", tensors, dataclasses.replace(header, rules=Rules(target=300)))
    assert learner.recipe_of({"init": str(run)}, "cpu").rules.target == 300


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"greedy"]\neval', '"marker:Bot"]\neval', "names 'marker:Bot', and loading that runs code"),
        pytest.param("trunk = 8", "trunk = 9", "doesn't fit recipe.toml", marks=pytest.mark.slow),
    ],
)
def test_a_folder_that_was_tampered_with_is_refused(learner, tmp_path, old, new, message):
    run = shutil.copytree(STOPPED, tmp_path / "run")
    (run / "recipe.toml").write_text((run / "recipe.toml").read_text().replace(old, new))
    with pytest.raises(SystemExit, match=message):
        learner.main(["--out", str(run), "--resume"])
    with pytest.raises(SystemExit, match="already holds a run"):
        learner.main(["--out", str(run), *CPU])


@pytest.mark.slow
def test_a_loss_that_is_not_finite_leaves_the_last_checkpoint(learner, tmp_path, monkeypatch):
    run = shutil.copytree(STOPPED, tmp_path / "run")
    monkeypatch.setattr(
        learner, "compiled_round", lambda c, state: (lambda *_: (None, {"loss": np.nan}), state)
    )
    with pytest.raises(SystemExit, match=r"no longer finite .* last checkpoint in .* stands"):
        learner.main(["--out", str(run), "--resume"])
    assert all((run / file.name).read_bytes() == file.read_bytes() for file in STOPPED.iterdir())


@pytest.mark.slow
@pytest.mark.posix
def test_a_stored_run_learns_on_four_devices_and_a_kill_changes_nothing(tmp_path):
    devices = {
        "JAX_PLATFORMS": "cpu",
        "JAX_NUM_CPU_DEVICES": "4",
        "JAX_COMPILATION_CACHE_DIR": str(tmp_path / "xla"),
    }
    whole, killed = (shutil.copytree(STOPPED, tmp_path / name) for name in ("whole", "killed"))

    def resume(run):
        return subprocess.Popen([sys.executable, SCRIPT, "--out", run, "--resume"], env=os.environ | devices)

    assert resume(whole).wait() == 0
    process = resume(killed)
    while (killed / "state.safetensors").read_bytes() == (STOPPED / "state.safetensors").read_bytes():
        assert process.poll() is None
        time.sleep(0.01)
    process.kill()
    assert process.wait() < 0 and resume(killed).wait() == 0
    assert (killed / "weights.safetensors").read_bytes() == (whole / "weights.safetensors").read_bytes()

    rows, again = (
        list(csv.DictReader((run / "metrics.csv").read_text().splitlines())) for run in (whole, killed)
    )
    assert [row["margin_per_hand"] for row in again] == [row["margin_per_hand"] for row in rows]
    assert float(rows[-1]["bid"]) < float(rows[0]["bid"]) - 0.5  # it has stopped bidding at random
    assert load(whole).header.trained_with == ("greedy", "random")
    result = compare([whole], games=4).results[0]
    assert result.finished and len(result.curves[0].steps) == len(rows)
