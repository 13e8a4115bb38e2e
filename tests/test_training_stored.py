"""Recipes and runs of earlier releases open whole, mean the same anywhere, and go on as they began."""

import shutil
import tomllib
from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.arena.matches import EnvironmentSeed
from spades_env import InputError, Rules
from spades_training import Recipe, compare, folder, train, train_seeds

SAMPLES = Path(__file__).parent / "samples"
RECIPES = [
    *(f"{run}/recipe.toml" for run in ("run-v1", "playout-run-v1", "bare-names/run", "run-0.2.0", "run-v2")),
    "recipes-0.2.0/playout.toml",
]
NEW_IN_0_2 = ("suit", "horizon", "warm_up", "auxiliary", "follow", "nil_caution")

pytestmark = pytest.mark.filterwarnings("error:.*format 1")


def copied(sample, to):
    return Path(shutil.copytree(SAMPLES / sample, to))


@pytest.mark.parametrize("name", RECIPES)
def test_a_runs_recipe_keeps_every_setting_wherever_it_lies(name, tmp_path):
    recipe, written = Recipe.load(SAMPLES / name), tomllib.loads((SAMPLES / name).read_text())
    assert recipe == Recipe.load(shutil.copy(SAMPLES / name, tmp_path / "mine.toml")) == Recipe(**written)
    assert recipe.rules == Rules(**written["rules"]) and recipe.steps == written["steps"]
    kept = getattr(recipe, recipe.learner).model_dump(mode="json")
    assert all(kept[key] == value for key, value in written[recipe.learner].items() if value != "pretrained")
    folder.describe(tmp_path, recipe, b"")
    assert "format = 2" in (tmp_path / "recipe.toml").read_text()
    assert Recipe.load(tmp_path / "recipe.toml").model_dump() == recipe.model_dump()


def test_what_0_1_0_did_not_write_is_as_it_was_then():
    playout = Recipe.load(SAMPLES / "playout-run-v1/recipe.toml").playout
    assert [getattr(playout, name) for name in NEW_IN_0_2] == [0] * 6
    recipe = Recipe.load(SAMPLES / "bare-names/run/recipe.toml", ["init=pretrained"]).resolved()
    assert recipe.pool.opponents == {"pretrained-v1": 1, "pretrained-v1+greedy": 1}
    assert (recipe.ppo.teacher, recipe.init) == ("pretrained-v1", "pretrained-v2")


def test_a_format_1_recipe_that_could_be_of_either_release_says_so(tmp_path):
    (file := tmp_path / "recipe.toml").write_text('format = 1\nlearner = "playout"\ninit = "pretrained"\n')
    (tmp_path / "versions.json").write_text('{"spades-env": "0.1.0"}')
    with pytest.warns(UserWarning, match=r"differ in init, .*playout\.suit.*read as 0\.2\.0"):
        recipe = Recipe.load(file)
    assert (recipe.init, recipe.playout.suit) == ("pretrained-v2", 64)
    assert recipe.playout.learning_rate == 0.01
    file.write_text('format = 1\n[ppo]\nepisode = "game"\n')
    assert Recipe.load(file).ppo.reward == "margin"


def test_a_belief_recipe_of_0_2_0_is_that_of_the_beliefs_learner():
    today = Recipe.load(SAMPLES.parent.parent / "configs/beliefs.toml")
    with pytest.warns(UserWarning, match="trains beliefs"):
        assert Recipe.load(SAMPLES / "recipes-0.2.0/beliefs.toml").model_dump() == today.model_dump()
    with pytest.raises(InputError, match="self_play"):  # a stray key in another learner's recipe
        Recipe(format=2, steps=1000, self_play=0.5)


def test_a_playout_run_of_0_1_0_resumes_but_its_recipe_starts_no_new_one(tmp_path):
    out = copied("playout-run-v1", tmp_path / "run")
    assert train(Recipe(), out, resume=True, quiet=True).steps == 192
    np.testing.assert_equal(load(out).tensors, load(SAMPLES / "playout-run-v1").tensors)
    assert train(Recipe(steps=320), out, resume=True, quiet=True).steps == 320
    resumed = folder.saved_recipe(out).playout
    assert (resumed.scripted, resumed.horizon, resumed.follow, resumed.nil_caution) == (0.6, 0, 0, 0)
    with pytest.raises(InputError, match=r"--set playout\.suit=64"):
        train(out / "recipe.toml", tmp_path / "new")


def test_a_run_of_0_2_0_keeps_its_rows_reward_and_deals(tmp_path):
    out = copied("run-0.2.0", tmp_path / "run")
    rows = (out / "metrics.csv").read_text()
    result = train(Recipe(steps=1536), out, resume=True, quiet=True)
    assert (out / "metrics.csv").read_text().startswith(rows)
    saved = folder.saved_recipe(out).ppo
    assert (saved.reward, saved.truncate_after) == ("margin", 100)
    match = evaluate(out, "greedy", 4, EnvironmentSeed(2**32))
    assert result.strength.margin_per_hand == match.margin_per_hand
    assert compare(out, 2).results[0].curves[0].steps == [512, 1024, 1536]
    assert "partner-overbidder" in load(out).header.trained_with


def test_a_run_of_format_2_resumes(tmp_path):
    out = copied("run-v2", tmp_path / "run")
    assert train(Recipe(steps=768), out, resume=True, quiet=True).steps == 768
    assert compare(out, 2).results[0].curves[0].steps == [256, 512, 768]


def test_weights_from_before_the_record_pass_on_what_their_runs_recipe_says(tmp_path):
    recipe = Recipe(steps=1, eval_deals=1, init=str(SAMPLES / "run-0.2.0"), ppo={"envs": 16})
    assert "partner-overbidder" in load(train(recipe, tmp_path, quiet=True).folder).header.trained_with


@pytest.mark.slow
def test_a_run_of_0_1_0_and_its_later_seeds_train_on_against_version_1(tmp_path):
    out = copied("bare-names/run", tmp_path / "seed-0")
    with pytest.raises(InputError, match="teacher = pretrained-v1, not pretrained-v2"):
        train(Recipe(ppo={"teacher": "pretrained"}), out, resume=True)
    results = train_seeds(Recipe(steps=1024), tmp_path, [0, 1], resume=True, quiet=True)
    assert [(each.steps, folder.saved_recipe(each.folder).ppo.teacher) for each in results] == [
        (1024, "pretrained-v1")
    ] * 2
