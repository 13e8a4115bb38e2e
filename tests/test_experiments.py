"""Training a researcher's own parts, and comparing runs."""

import copy
import csv
import json
import pickle
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecFrameStack, VecMonitor, VecNormalize

import own_parts
from spades_agents import load
from spades_agents.arena import evaluate
from spades_cli.commands.compare import command as compare_command
from spades_cli.main import app
from spades_env import BatchEnv, InputError, Rules
from spades_training import (
    ModelAgent,
    Recipe,
    SpadesVecEnv,
    compare,
    load_model,
    rollout_values,
    train,
    train_seeds,
)
from spades_training.compare import chance_of_improvement, estimate
from spades_training.pool import Pool
from uninstalled import spades_without

SHORT = {"max_hands": 1}
SAMPLES = Path(__file__).parent / "samples"


def tiny(rounds=4, top=None, **ppo):
    ppo = {
        "envs": 16,
        "batch_size": 64,
        "actor": [8],
        "critic": [8],
        "snapshot_every": 1,
        "imitation": 0.25,
    } | ppo
    return Recipe(
        **{"steps": 128 * rounds, "eval_every": 256, "eval_deals": 2, "rules": SHORT, "ppo": ppo}
        | (top or {})
    )


def rows_of(folder):
    with (folder / "metrics.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "own",
    [
        {"network": "own_parts:Net,width=5", "encoding": "history"},
        {"encoding": "own_parts:encode", "reward": "own_parts:seven"},
        {"network": own_parts.Net, "encoding": own_parts.encode},
        {
            "network": lambda encoding: own_parts.Net(encoding),
            "encoding": lambda view: own_parts.encode(view),
        },
    ],
)
def test_a_run_of_ones_own_parts_keeps_everything(own, tmp_path):
    recipe = tiny(top={"pool": {"opponents": {"self": 1, "past": 1, "greedy": 1}}}, **own)
    first = train(recipe, tmp_path, quiet=True)
    for call in (lambda: load(tmp_path), lambda: train(Recipe(steps=768), tmp_path, resume=True)):
        with pytest.raises(InputError, match="--trust"):
            call()
    assert train(recipe, tmp_path, resume=True, quiet=True).checksum == first.checksum
    longer = train(Recipe(steps=768), tmp_path, resume=True, trust=True, quiet=True)
    assert longer.checksum != first.checksum
    rows = rows_of(tmp_path)
    assert [row["steps"] for row in rows] == ["256", "512", "768"] and all(
        float(row["entropy"]) > 0 for row in rows
    )
    if "reward" in own:
        assert {row["episode_return"] for row in rows} - {""} == {"7.0"}
    agent, warm = load(tmp_path, trust=True), load(tmp_path / "warm_start.safetensors", trust=True)
    again = evaluate(agent, "heuristic", 4, 2**32, recipe.rules)
    assert again.margin_per_hand == float(rows[-1]["margin_per_hand"]) == longer.strength.margin_per_hand
    assert warm.tensors["sharpness"] == 1 > agent.tensors["sharpness"]
    assert agent.tensors.get("network.frozen", 1) == 1


def test_a_folder_imports_nothing_without_trust(monkeypatch):
    monkeypatch.delitem(sys.modules, "own_parts")
    with pytest.raises(InputError, match=r"own_parts:Net.*--trust"):
        load(SAMPLES / "module-v1.safetensors")
    assert "own_parts" not in sys.modules
    assert evaluate(SAMPLES / "module-v1.safetensors", "random", 2, rules=SHORT, trust=True).games == 2


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ({"network": "own_parts:Net,extra=1"}, r"must give logits of shape \(3, \d+\), one for each action"),
        ({"network": "own_parts:Net,depth=1"}, "unexpected keyword argument 'depth'"),
        ({"network": "own_parts:Nett"}, "Did you mean 'Net'"),
        ({"network": lambda encoding: 3}, "must give a torch Module"),
        ({"encoding": "own_parts:ragged"}, "gave 1 values, and then 2"),
        ({"encoding": "relativ"}, "Did you mean 'relative'"),
        ({"reward": "own_parts:encode"}, r"reward 'own_parts:encode' raised AttributeError.*own_parts.py"),
        ({"reward": 3}, "module:attribute or a function"),
    ],
)
def test_a_wrong_part_is_named_before_training(own, words, tmp_path):
    with pytest.raises(InputError, match=words):
        train(tiny(**own), tmp_path, quiet=True)
    assert not (tmp_path / "recipe.toml").exists()


@pytest.mark.parametrize(("bot", "words"), [("Raises", "raised KeyError"), ("Exits", "raised SystemExit")])
def test_an_opponents_fault_is_one_message(bot, words, tmp_path):
    recipe = tiny(
        40, {"rules": {}, "eval_every": 10**6, "pool": {"opponents": f"arena_bots:{bot}"}}, episode="game"
    )
    with pytest.raises(InputError, match=rf"'arena_bots:{bot}' {words}.*arena_bots.py, line"):
        train(recipe, tmp_path, quiet=True)


def test_runs_on_threads_are_those_of_one_after_the_other(tmp_path):
    def run(name):
        return train(tiny(6), tmp_path / name, quiet=True).checksum

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(run, "ab")) == [run("c")] * 2


@pytest.mark.filterwarnings("ignore:This network was trained")
def test_ppo_imitates_an_init_that_it_cannot_copy(tmp_path):
    started = train(tiny(2, {"init": "pretrained"}), tmp_path / "a", quiet=True)
    assert started.checksum == train(tiny(2, teacher="pretrained"), tmp_path / "b", quiet=True).checksum
    assert started.checksum != train(tiny(2), tmp_path / "c", quiet=True).checksum


def test_a_curriculum_changes_the_opponents(tmp_path):
    stages = [{"after": 0.25, "opponents": "greedy"}, {"after": 0.5, "opponents": {"past": 3, "greedy": 1}}]
    recipe = tiny(top={"pool": {"opponents": "random", "stages": stages}})
    pool, seen = Pool(recipe), []
    for progress in (0, 0.25, 0.9):
        pool.move_on(progress)
        seen.append(pool.opponents)
    assert seen == [{"random": 1}, {"greedy": 1}, {"past": 0.75, "greedy": 0.25}]
    plain = train(tiny(top={"pool": {"opponents": "random"}}), tmp_path / "a", quiet=True)
    assert train(recipe, tmp_path / "b", quiet=True).checksum != plain.checksum
    assert Recipe.load(tmp_path / "b/recipe.toml").pool.stages == recipe.pool.stages
    with pytest.raises(InputError, match="larger than that of the one before"):
        Recipe(pool={"stages": stages[::-1]})


@pytest.mark.parametrize("encoding", ["flat", "relative"])
def test_rollout_values_are_those_of_hands_played_out_one_move_at_a_time(encoding):
    batch, greedy = BatchEnv(6, seed=2, episode="hand", encoding=encoding, stagger=True), load("greedy")
    masks, values = batch.reset().action_mask, rollout_values(batch, "greedy")
    assert np.array_equal(np.isfinite(values), masks)
    for row, action in np.argwhere(masks).tolist():
        game = batch.game(row)
        team = game.turn % 2
        game.step(batch.encoding.to_game(game.view(game.turn), action))
        while not game.history:
            game.step(greedy.act(game.view(game.turn)))
        charged = np.subtract(game.history[0].points, np.multiply(10, game.bags))
        assert values[row, action] == pytest.approx(charged[team] - charged[1 - team])
    in_python = type("InPython", (), {"act": lambda self, view: greedy.act(view)})()
    assert np.array_equal(rollout_values(batch, in_python), values, equal_nan=True)


@pytest.fixture(scope="module")
def settings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    for name, rate in ("slow $x$", 1e-4), ("quick", 0.05):
        train_seeds(tiny(imitation_learning_rate=rate), folder / name, [1, 2], quiet=True)
    return folder / "slow $x$", folder / "quick"


def test_compare_gives_each_seeds_result_on_fresh_deals(settings, tmp_path, capsys):
    compare_command(list(map(str, settings)), games=20, out=tmp_path / "curves.svg", json=True)
    content = json.loads(capsys.readouterr().out)
    for folder, result in zip(settings, content["results"], strict=True):
        own = [evaluate(folder / f"seed-{n}", "heuristic", 20, content["seed"] + n, SHORT) for n in (1, 2)]
        assert result["margin_per_hand"]["values"] == [each.margin_per_hand for each in own]
        assert (result["setting"], result["seeds"]) == (str(folder), [1, 2])
    assert content["seed"] > 2**32 and "slow $x$ (2 seeds)" in (tmp_path / "curves.svg").read_text()


def test_curves_come_from_the_checkpoint_whatever_became_of_the_csv(settings, tmp_path):
    run = shutil.copytree(settings[0] / "seed-1", tmp_path / "run")
    rows, text = rows_of(run), (run / "metrics.csv").read_text()
    (run / "metrics.csv").write_text(text.replace(",", ";").replace(".", ","))
    (curve,) = compare(run, 2).results[0].curves
    assert (curve.steps, curve.margin_per_hand) == ([256, 512], [float(r["margin_per_hand"]) for r in rows])
    (run / "checkpoint.safetensors").unlink()
    with pytest.raises(InputError, match=r"metrics.csv.*with commas"):
        compare(run, 2)


def test_another_trainers_runs_are_compared_with_ours(settings, tmp_path):
    for seed in 1, 2:
        (run := tmp_path / f"seed-{seed}").mkdir()
        shutil.copy(settings[0] / f"seed-{seed}/weights.safetensors", run)
        recipe = f'format = 2\nlearner = "mine"\nseed = {seed}\n[mine]\nwidth = 3\n[rules]\nmax_hands = 1\n'
        (run / "recipe.toml").write_text(recipe)
        rows = "steps,opponent,win_rate,margin_per_hand,loss\n4,,,,2\n9,heuristic,0.25,-3,1\n9,greedy,1,9,1\n"
        (run / "metrics.csv").write_text(rows)
    theirs, ours = compare([tmp_path, settings[0]], 4).results
    assert theirs.margin_per_hand == ours.margin_per_hand and theirs.curves == [([9], [0.25], [-3])] * 2
    (run / "state.safetensors").touch()
    with pytest.warns(UserWarning, match="seed-2 hasn't spent its budget"):
        assert theirs.finished and not compare(tmp_path, 2).results[0].finished
    (run / "recipe.toml").write_text(recipe.replace("width = 3", "width = 4"))
    with pytest.raises(InputError, match=r"seed-2 has mine = \{'width': 4"):
        compare(tmp_path, 4)


@pytest.mark.slow
def test_comparing_needs_no_torch(settings, tmp_path):
    command = [*spades_without("torch"), "compare", *settings, "--games", "2"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("old", "new", "everywhere", "words"),
    [
        ("max_hands = 1", "max_hands = 2", True, "different rules"),
        ('eval_against = ["heuristic"]', 'eval_against = ["greedy"]', True, "different eval_against"),
        ("envs = 16", "envs = 32", False, "not seeds of one setting.*ppo.envs"),
        ("seed = 1", "seed = 2", False, "the same seed"),
    ],
)
def test_runs_that_cannot_be_compared_are_refused(settings, tmp_path, old, new, everywhere, words):
    other = shutil.copytree(settings[0], tmp_path / "other")
    for file in sorted(other.glob("*/recipe.toml"))[: None if everywhere else 1]:
        file.write_text(file.read_text().replace(old, new))
    with pytest.raises(InputError, match=words):
        compare([settings[1], other], 2)


def test_intervals_over_seeds_cover_the_truth():
    samples = np.random.default_rng(0).normal(size=(400, 3))
    covered = [low < 0 < high for low, high in (estimate(each).mean_ci for each in samples.tolist())]
    assert 0.92 < np.mean(covered) < 0.98
    many = estimate([-100, 0, 1, 2, 3, 4, 5, 900])
    assert many.iqm == 2.5 and many.iqm_ci[0] < 2.5 < many.iqm_ci[1]
    assert estimate([0.0, 0.0]).mean_ci is None is estimate([1.0, 2.0, 3.0]).iqm_ci
    assert chance_of_improvement([1, 3], [1, 2]) == 2.5 / 4


def model_on(env):
    return MaskablePPO(
        "MlpPolicy", env, n_steps=8, batch_size=16, n_epochs=1, policy_kwargs={"net_arch": [8]}
    ).learn(16)


def test_a_model_that_has_just_learned_is_copied_and_shared_by_threads():
    agent = ModelAgent(model_on(SpadesVecEnv(2)))
    expected = evaluate(agent, "random", 1100, truncate_after=1).margin_per_hand
    with ThreadPoolExecutor(3) as threads:
        assert evaluate(agent, "random", 1100, truncate_after=1, executor=threads).margin_per_hand == expected
    fresh = ModelAgent(model_on(SpadesVecEnv(2)))
    copy.deepcopy(BatchEnv(1, agents={1: fresh}))
    again = pickle.loads(pickle.dumps(fresh))
    assert all(map(torch.equal, again._policy.parameters(), fresh._policy.parameters()))


@pytest.mark.parametrize(
    ("wrap", "cause"), [(VecNormalize, "VecNormalize"), (lambda env: VecFrameStack(env, 3), "VecFrameStack")]
)
def test_a_saved_model_that_needs_its_wrapper_is_refused_for_that_cause(wrap, cause, tmp_path):
    model_on(wrap(SpadesVecEnv(2))).save(tmp_path / "model.zip")
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path / "model.zip").check_rules(Rules())
    model_on(VecNormalize(SpadesVecEnv(2), norm_obs=False)).save(tmp_path / "model.zip")
    load_model(tmp_path / "model.zip").check_rules(Rules())


def test_the_sb3_form_serves_monitors_critics_and_screens(capsys):
    env = SpadesVecEnv(4, seed=0, episode="hand", opponents="greedy", render_mode="human")
    monitor = VecMonitor(env, info_keywords=("illegal_action", "opponent"))
    observations = monitor.reset()
    assert (
        np.array_equal(env.state()[:, : observations.shape[1]], observations)
        and "♠" in capsys.readouterr().out
    )
    while not (step := monitor.step(env.action_masks().argmax(axis=1)))[2].any():
        pass
    *_, done, infos = step
    assert {
        (infos[row]["episode"]["opponent"], infos[row]["episode"]["illegal_action"])
        for row in done.nonzero()[0]
    } == {("greedy", False)}
    assert env.metadata["render_fps"] == 2


def test_an_empty_recipe_is_refused(tmp_path):
    (tmp_path / "empty.toml").write_text("# nothing yet\n")
    with pytest.raises(InputError, match="is empty"):
        Recipe.load(tmp_path / "empty.toml")


def test_the_tutorial_runs_at_a_tiny_budget(tmp_path, monkeypatch, capsys):
    page = (SAMPLES.parent.parent / "docs/how-to/experiments.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for text, name in re.findall(r"```toml\n(# (\w+\.toml)\n.*?)```", page, re.DOTALL):
        Path(name).write_text(text)
    small = [
        f"--set={each}"
        for each in ("steps=256", "eval_every=128", "eval_deals=1", "ppo.envs=16", "rules.max_hands=1")
    ]
    for line in re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1].splitlines():
        app([*line.split()[1:], *(small if "train" in line else ["--games=10"])], standalone_mode=False)
    assert re.search(r"runs/warm +3 +\d.*\n *runs/cold +3 +\d", capsys.readouterr().out)
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")


def test_the_sequence_model_trains_by_its_recipe(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(examples := SAMPLES.parent.parent / "examples")
    changes = ["steps=256", "ppo.envs=16", "ppo.imitation=0.5", "eval_deals=1", "rules.max_hands=1"]
    assert train(Recipe.load(examples / "sequence_model.toml", changes), tmp_path, quiet=True).finished
    assert type(load(tmp_path, trust=True).logits.network).__name__ == "Attention"


def test_seeds_of_another_budget_or_another_object_never_share_a_folder(tmp_path):
    def paying(amount):
        return lambda hand: [amount, 0]

    train_seeds(tiny(reward=paying(1)), tmp_path, [1], quiet=True)
    assert train_seeds(tiny(reward=paying(1)), tmp_path, [1], quiet=True)[0].finished
    for recipe, words in [
        (tiny(reward=paying(2)), "ppo.reward"),
        (tiny(reward=lambda hand: [0, 1]), "ppo.reward"),
        (tiny(2, reward=paying(1)), "longer than this budget"),
    ]:
        with pytest.raises(InputError, match=words):
            train_seeds(recipe, tmp_path, [1, 2], quiet=True)


def test_a_part_that_would_go_unused_is_refused(settings, tmp_path):
    with pytest.raises(InputError, match="reads another encoding"):
        train(tiny(top={"init": str(settings[0] / "seed-1")}, encoding="own_parts:encode"), tmp_path)
    with pytest.raises(InputError, match="is for the ppo learner"):
        Recipe(learner="playout", ppo={"network": "own_parts:Net"})
