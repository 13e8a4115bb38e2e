"""The run loop's guards, on a learner that only counts."""

import csv
import errno
import json
import os
import signal
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.torch
import torch
import typer
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from spades_agents import load
from spades_agents.exact import exploit
from spades_agents.loading.loader import Loader
from spades_agents.loading.weights import Header, read_weights
from spades_cli.commands.train import command
from spades_env import InputError
from spades_training import Diverged, Recipe, folder, metrics, output, process, run, train
from spades_training.learner import Learner
from spades_training.pool import Pool


class Weights:
    def __init__(self, tensors, header):
        self.tensors, self.header = tensors, header


class Counter(Learner):
    """Takes ten steps a round, and does `events[n]` in round n."""

    round_size = 10

    def __init__(self, recipe, pool, events):
        self.header, self.pool, self.events = Header("mlp", recipe.rules, "flat", 1), pool, events
        self.rounds, self.loss, self.progress = torch.zeros(1), 1.0, []

    def advance(self, progress):
        self.rounds += 1
        self.progress.append(progress)
        self.pool.remember(self.network())
        self.events.get(int(self.rounds), lambda learner: None)(self)
        return {"loss": self.loss}

    def network(self):
        return Weights({"rounds": self.rounds.numpy()}, self.header)

    def state(self):
        return {"rounds": self.rounds}

    def restore(self, state, steps):
        self.rounds.copy_(state["rounds"])


@pytest.fixture
def rig(monkeypatch, tmp_path):
    rig = SimpleNamespace(events={}, learner=None, out=tmp_path / "run")

    def new_learner(recipe, pool, ranks, objects, resumes):
        rig.learner = Counter(recipe, pool, rig.events)
        return rig.learner

    match = SimpleNamespace(games=200, win_rate=0.5, win_rate_ci=(0.4, 0.6), margin_per_hand=0.0)
    monkeypatch.setattr(run, "_new_learner", new_learner)
    monkeypatch.setattr(metrics, "evaluate", lambda *agents, **options: match)
    monkeypatch.setattr(output, "learning_curve", lambda curve, recipe: b"")
    monkeypatch.setattr(output, "_CHECKPOINT_SECONDS", 0)
    return rig


def saved_rounds(out):
    return int(safetensors.torch.load_file(out / folder.CHECKPOINT)["learner/rounds"])


def contents(out):
    return {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_and_resuming_keeps_counters_schedule_and_pool(rig, monkeypatch, number):
    monkeypatch.setattr(output, "_CHECKPOINT_SECONDS", 60)
    handler = signal.getsignal(number)
    rig.events[3] = lambda learner: signal.raise_signal(number)
    first = train(Recipe(steps=50, pool={"snapshots": 4}), rig.out)
    assert (first.steps, first.finished, saved_rounds(rig.out)) == (30, False, 3)
    assert signal.getsignal(number) is handler

    second = train(Recipe(), rig.out, resume=True)
    assert (second.steps, second.finished) == (50, True)
    assert second.seconds > first.seconds
    assert rig.learner.progress == [0.6, 0.8]
    assert [int(agent.tensors["rounds"][0]) for agent in rig.learner.pool.past] == [2, 3, 4, 5]
    logs = EventAccumulator(str(rig.out / folder.LOGS)).Reload()
    assert sorted(event.step for event in logs.Scalars("train/loss")) == [10, 20, 30, 40, 50]


def test_a_larger_budget_extends_a_finished_run_and_the_same_one_adds_nothing(rig):
    train(Recipe(steps=20), rig.out)
    assert train(Recipe(), rig.out, resume=True).steps == 20
    assert train(Recipe(steps=40), rig.out, resume=True).steps == 40
    assert Recipe.load(rig.out / folder.RECIPE).steps == 40
    timed = train(Recipe(minutes=0.005), rig.out, resume=True)
    assert timed.steps > 40 and timed.seconds >= 0.3
    assert rig.learner.progress == sorted(rig.learner.progress)


def test_the_command_says_why_resuming_a_finished_run_adds_nothing(rig, capsys):
    command(out=rig.out, changes=["steps=20"])
    assert "budget is spent" not in capsys.readouterr().out
    command(out=rig.out, resume=True)
    assert "budget is spent" in capsys.readouterr().out


def test_resuming_refuses_other_settings_but_takes_the_same_ones(rig):
    changes = ["steps=10", "seed=3", "ppo.envs=8", "rules=casual", "pool.opponents=greedy"]
    train(Recipe.load("ppo", changes), rig.out)
    assert train(Recipe.load("ppo", changes), rig.out, resume=True).finished
    for change, message in ("seed=4", "seed = 3, not 4"), ("ppo.envs=9", "ppo.envs = 8, not 9"):
        with pytest.raises(InputError, match=message):
            train(Recipe.load(None, [change]), rig.out, resume=True)


def test_nothing_is_overwritten_by_accident(rig, tmp_path):
    train(Recipe(steps=10), rig.out)
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    for out, resume, message in [
        (rig.out, False, "already holds a run"),
        (tmp_path, False, "not an empty folder"),
        (tmp_path / "notes.txt", False, "not an empty folder"),
        (tmp_path, True, "no run to resume"),
    ]:
        with pytest.raises(InputError, match=message):
            train(Recipe(steps=20), out, resume=resume)
    assert contents(tmp_path) == before


def test_two_runs_cannot_share_a_folder(rig):
    rig.events[1] = lambda learner: train(Recipe(), rig.out, resume=True)
    with pytest.raises(InputError, match="Another run is using"):
        train(Recipe(steps=20), rig.out)


@pytest.mark.parametrize(
    "ruin", [lambda learner: setattr(learner, "loss", np.nan), lambda learner: learner.rounds.fill_(np.inf)]
)
def test_a_run_that_diverges_stops_before_it_is_saved(rig, ruin):
    rig.events[3] = ruin
    with pytest.raises(Diverged, match="without saving"):
        train(Recipe(steps=50), rig.out)
    assert saved_rounds(rig.out) == 2 == read_weights(rig.out / folder.WEIGHTS)[0]["rounds"]


def test_a_full_disk_leaves_the_last_checkpoint(rig, monkeypatch):
    def full(_descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as disk, pytest.raises(OSError, match=r"No space left.*--resume"):
        rig.events[3] = lambda learner: disk.setattr(os, "fsync", full)
        train(Recipe(steps=50), rig.out)
    assert saved_rounds(rig.out) == 2 and not list(rig.out.glob(".*.partial"))
    rig.events.clear()
    assert train(Recipe(), rig.out, resume=True).steps == 50


def test_a_damaged_or_newer_checkpoint_is_refused(rig):
    train(Recipe(steps=10), rig.out)
    path = rig.out / folder.CHECKPOINT
    whole = path.read_bytes()
    newer = {"run": torch.tensor(list(json.dumps({"format": 3}).encode()), dtype=torch.uint8)}
    for content, message in (
        (whole[:-3], "cut short"),
        (b"", "cut short"),
        (safetensors.torch.save(newer), "newer"),
    ):
        path.write_bytes(content)
        with pytest.raises(InputError, match=f"checkpoint.safetensors: .*{message}"):
            train(Recipe(), rig.out, resume=True)


@pytest.mark.parametrize(
    ("change", "message"),
    [("device=cuda:63", "CUDA GPUs"), ("pool.opponents=heuristik", "Did you mean 'heuristic'")],
)
def test_a_run_that_cannot_start_leaves_its_folder_free(rig, change, message):
    with pytest.raises(InputError, match=message):
        train(Recipe.load("ppo", [change]), rig.out)
    assert train(Recipe(steps=10), rig.out).finished


def test_the_pool_shares_by_weight_and_keeps_copies_of_the_latest_selves():
    pool = Pool(Recipe(pool={"opponents": {"greedy": 6, "past": 2, "random": 0}, "snapshots": 2}))
    assert pool.opponents == {"greedy": 0.75, "past": 0.25}
    rng, current = np.random.default_rng(0), Weights({"w": np.zeros(1)}, None)
    assert pool.agent("past", rng, current) is current is pool.agent("self", rng, current)
    for _ in range(3):
        pool.remember(current)
        current.tensors["w"] += 1
    assert {pool.agent("past", rng, current).tensors["w"].item() for _ in range(50)} == {1, 2}


def test_snapshots_are_kept_and_a_pattern_names_them_once_and_for_all(rig):
    train(Recipe(steps=100, keep_at=[0.01, 0.25, 0.3, 1]), rig.out)
    kept = sorted(rig.out.glob("snapshot-*"))
    assert {file.name: read_weights(file)[0]["rounds"] for file in kept} == {
        f"snapshot-{10 * rounds}.safetensors": rounds for rounds in (1, 3, 10)
    }
    recipe = Recipe(pool={"partners": {f"{rig.out}/snap*": 6, "self": 1}}).resolved()
    kept[0].unlink()
    assert recipe.resolved().pool.partners == dict.fromkeys(map(str, kept), 2) | {"self": 1}
    for number in range(65):
        (rig.out / f"many-{number}").touch()
    with pytest.raises(InputError, match="over 64 agents"):
        Recipe(pool={"partners": f"{rig.out}/many-*"}).resolved()


def test_the_wait_for_the_compiler_is_not_charged_to_the_budget(rig, monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for number, seconds in enumerate([500, 30, 30], 1):
        rig.events[number] = lambda learner, seconds=seconds: setattr(clock, "now", clock.now + seconds)
    assert train(Recipe(minutes=1), rig.out).seconds == 60
    assert rig.learner.progress == [0, 0, 0.5]


def rows_of(out):
    with (out / folder.METRICS).open(newline="") as file:
        return list(csv.DictReader(file))


def test_rows_fall_on_multiples_and_measure_the_weights_then_in_force(rig, monkeypatch):
    def match(agent, *_):
        rounds = float(agent.tensors["rounds"][0])
        return SimpleNamespace(games=2, win_rate=0.5, win_rate_ci=(0, 1), margin_per_hand=rounds)

    monkeypatch.setattr(metrics, "evaluate", match)
    monkeypatch.setattr(
        Counter, "network", lambda self: Weights({"rounds": self.rounds.numpy().copy()}, self.header)
    )
    heard = []
    train(Recipe(steps=25, eval_every=4, eval_against=["greedy", "random"]), rig.out, callback=heard.append)
    assert [row["steps"] for row in heard[::2]] == [4, 8, 12, 16, 20, 24]
    train(Recipe(steps=41), rig.out, resume=True, callback=heard.append)
    expected = [(step, name, step // 10) for step in range(4, 41, 4) for name in ("greedy", "random")]
    for rows in heard, rows_of(rig.out):
        assert [
            (int(row["steps"]), row["opponent"], float(row["margin_per_hand"])) for row in rows
        ] == expected
        assert {float(row["loss"]) for row in rows} == {1.0}


def test_a_callback_stops_the_run_by_false_or_by_its_own_exception(rig, monkeypatch):
    monkeypatch.setattr(output, "_CHECKPOINT_SECONDS", 60)
    result = train(Recipe(steps=100, eval_every=10), rig.out, callback=lambda row: row["steps"] < 30)
    assert (result.steps, result.finished, saved_rounds(rig.out)) == (30, False, 3)
    with pytest.raises(ZeroDivisionError) as caught:
        train(Recipe(), rig.out, resume=True, callback=lambda row: 1 / (50 - row["steps"]))
    assert "callback raised this at 50 steps" in caught.value.__notes__[0] and saved_rounds(rig.out) == 5
    assert train(Recipe(), rig.out, resume=True).finished
    assert [int(row["steps"]) for row in rows_of(rig.out)] == list(range(10, 101, 10))


def test_seeds_continue_after_an_interruption_and_take_no_other_setting(rig, capsys):
    rig.events[2] = lambda _: (
        (rig.out / "seed-5").exists() and rig.events.pop(2) and signal.raise_signal(signal.SIGINT)
    )
    with pytest.raises(typer.Exit):
        command(out=rig.out, seeds="3, 5,4", changes=["steps=30", "ppo.envs=8"])
    assert {each.name: saved_rounds(each) for each in rig.out.iterdir()} == {"seed-3": 3, "seed-5": 2}
    with pytest.raises(InputError, match=r"ppo.envs = 8, not 4096"):
        command(out=rig.out, seeds="3,5,4", changes=["steps=30"])
    command(out=rig.out, seeds="3,5,4", resume=True)
    recipes = {each.name: Recipe.load(each / folder.RECIPE) for each in rig.out.iterdir()}
    assert {name: (each.seed, each.ppo.envs) for name, each in recipes.items()} == {
        f"seed-{n}": (n, 8) for n in (3, 4, 5)
    }
    assert (
        all(saved_rounds(each) == 3 for each in rig.out.iterdir())
        and "spades compare" in capsys.readouterr().out
    )
    for seeds in ("1,1", "1,x", "", "-1"):
        with pytest.raises(InputError, match="seed"):
            command(out=rig.out / "other", seeds=seeds)


def test_a_run_named_like_a_built_in_agent_is_suggested_as_a_path(rig, monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    command(out=Path("pretrained"), changes=["steps=10"])
    assert "spades eval ./pretrained heuristic" in capsys.readouterr().out
    with pytest.warns(UserWarning, match=r"'pretrained' is the built-in agent.*write ./pretrained"):
        load("pretrained")


def test_an_escape_in_a_folders_name_stays_text(rig, capsys):
    command(out=rig.out / "\x1b[2Ja", seeds="1", changes=["steps=10"])
    command(out=rig.out / "\x1b[2Jb", changes=["steps=10"])
    said = "".join(capsys.readouterr())
    assert "\x1b" not in said and said.count("\\x1b[2J") == 4


NAMES_CODE = [
    *(f"{setting}=marker:Bot" for setting in ("pool.opponents", "pool.partners", "init", "eval_against")),
    *(f"ppo.{setting}=marker:Bot" for setting in ("teacher", "network", "encoding", "reward")),
    "pool.stages=[{after=0.5, opponents='marker:Bot'}]",
    "pool.opponents=greedy+marker:Bot",
    "pool.opponents=search,rollout=marker:Bot",
    "pool.partners=search,beliefs=marker:Bot",
    "ppo.network=marker:Bot,width=3",
    "learner=playout init=marker:Bot",
    *(f"learner=beliefs {name}" for name in ("beliefs.agent=marker:Bot", "beliefs.others={'marker:Bot'=1}")),
]


@pytest.mark.parametrize("changes", NAMES_CODE)
def test_a_stored_recipe_imports_nothing_without_trust(rig, tmp_path, monkeypatch, changes):
    (tmp_path / "marker.py").write_text("open('imported', 'w').close()")
    monkeypatch.chdir(tmp_path)
    recipe = Recipe.load(None, changes.split(" ", 1) if "learner" in changes else [changes])
    (out := rig.out / "seed-0").mkdir(parents=True)
    folder.describe(out, recipe.resolved(), b"")
    for arguments in {"out": out}, {"out": rig.out, "seeds": "0,1"}:
        with pytest.raises(InputError, match=r"marker:Bot.*--trust"):
            command(resume=True, **arguments)
    assert not Path("imported").exists()
    assert folder.continued(out, recipe, trust=False) == folder.continued(out, Recipe(), trust=True)


def test_exploitability_is_refused_for_a_large_game_before_any_training(tmp_path):
    with pytest.raises(InputError, match="too large to enumerate"):
        train(Recipe(exploitability=True), tmp_path / "run")
    assert not (tmp_path / "run" / folder.RECIPE).exists()


@pytest.mark.parametrize("learner", ["ppo", "playout"])
def test_either_learner_trains_on_a_small_game_and_logs_its_exploitability(learner, tmp_path):
    small = {"ppo": {"envs": 64, "batch_size": 256}, "playout": {"round_size": 512, "buffer": 2048}}
    recipe = Recipe(learner=learner, rules="tiny", steps=4096, threads=1, exploitability=True, **small)
    train(recipe, tmp_path, quiet=True)
    logs = EventAccumulator(str(tmp_path / folder.LOGS)).Reload()
    logged = logs.Scalars("strength/exploitability")[-1].value
    assert logged == pytest.approx(exploit(tmp_path).exploitability, abs=1e-4)
    if learner == "ppo":
        older = metrics.Tally(0, 0.0, own_deals=False)
        metrics.Measurer(recipe, Loader()).measure(load(tmp_path), older, [1])
        assert logged != older.exploitability[0][1] == exploit(f"{tmp_path},temperature=1").exploitability
