"""Recipes: reading them, changing them, and what a mistake is told."""

from pathlib import Path

import pytest

from spades_env import InputError, Rules
from spades_training import Recipe

ROOT = Path(__file__).parent.parent


def test_a_learner_name_is_a_recipe_with_its_own_budget_and_pool():
    ppo, playout = Recipe.load().resolved(), Recipe.load("Playout").resolved()
    assert (ppo.learner, ppo.minutes, playout.learner, playout.minutes) == ("ppo", 3, "playout", 10)
    assert "past" in playout.pool.opponents and "past" not in ppo.pool.opponents


def test_a_step_budget_alone_has_no_time_limit():
    assert Recipe(steps=1000).resolved().minutes is None


def test_changes_reach_sections_rules_and_agent_names_with_dots():
    changes = [
        "ppo.warm_start=false",
        "PPO.actor = [32, 32]",
        "rules=casual",
        "rules.target=300",
        "pool.opponents.runs/a/weights.safetensors=2",
        "pool.opponents.Self=1",
        "pool.partners=search,samples=20",
    ]
    recipe = Recipe.load("ppo", changes)
    assert (recipe.ppo.warm_start, recipe.ppo.actor) == (False, (32, 32))
    assert recipe.rules == Rules.preset("casual", target=300)
    assert recipe.pool.opponents == {"runs/a/weights.safetensors": 2, "self": 1}
    assert recipe.pool.partners == {"search,samples=20": 1}


def test_a_file_as_windows_saves_it_finds_the_rules_beside_it(tmp_path):
    (tmp_path / "house.toml").write_text("target = 250")
    text = '\ufeff\r\nLearner = "PPO"\r\nRules = "house.toml"\r\n\r\n[PPO]\r\nEnvs = 8\r\nsteps = 4\r\n'
    (tmp_path / "mine.toml").write_bytes(text.replace("steps", "horizon").encode())
    recipe = Recipe.load(tmp_path / "mine.toml", ["ppo.envs=16"])
    assert (recipe.rules.target, recipe.ppo.envs, recipe.ppo.horizon) == (250, 16, 4)
    (tmp_path / "casual").write_text("target = 250")
    (tmp_path / "mine.toml").write_text('rules = "casual"')
    assert Recipe.load(tmp_path / "mine.toml").rules == Rules.preset("casual")


@pytest.mark.parametrize(
    ("source", "change", "message"),
    [
        ("playuot", "seed=1", "Did you mean 'playout'"),
        ("absent.toml", "seed=1", "Can't read absent.toml"),
        ("ppo", "minuts=1", "Did you mean 'minutes'"),
        ("ppo", "ppo.lerning_rate=1", "ppo: .*Did you mean 'learning_rate'"),
        (
            "ppo",
            "learning_rate=1",
            "belongs in a section: ppo.learning_rate or playout.learning_rate or beliefs",
        ),
        ("ppo", "ppo.seed=1", "seed belongs at the top"),
        ("ppo", "rules=casul", "Did you mean 'casual'"),
        ("ppo", "rules.targt=1", "Did you mean 'target'"),
        ("ppo", "minutes=0", "minutes: .*greater than 0"),
        ("ppo", "minutes=nan", "minutes: .*finite"),
        ("ppo", "steps=1.5", "steps: .*integer"),
        ("ppo", "device=gpu", "Unknown device 'gpu'"),
        ("ppo", "format=3", "newer than the 2 that this release"),
        ("ppo", "seed", "key=value"),
        ("ppo", "ppo.actor=64,64", r"actor: write the widths as a list, such as \[64,64\]"),
        (ROOT / "configs", "seed=1", "is a folder, not a recipe. To continue a run: --resume --out"),
        ("ppo", "learner.x=1", "single value"),
        ("ppo", "pool.opponents.greedy=0", "weight above 0"),
        ("ppo", "pool.opponents.greedy=-1", "greedy: .*greater than or equal to 0"),
        ("ppo", "ppo.horizon=4000", "over the limit"),
    ],
)
def test_a_mistake_is_named(source, change, message):
    with pytest.raises(InputError, match=message):
        Recipe.load(source, [change])


@pytest.mark.parametrize("path", sorted(ROOT.glob("configs/ppo*.toml")), ids=lambda path: path.name)
def test_the_example_recipes_load(path):
    assert Recipe.load(path).learner == "ppo"


def test_games_are_paid_by_the_chance_to_win_unless_another_reward_is_given():
    assert (Recipe().ppo.reward, Recipe(ppo={"episode": "game"}).ppo.reward) == ("margin", "chance")
    assert Recipe.load(ROOT / "configs/ppo.toml", ["ppo.episode=Game"]).ppo.reward == "chance"
    assert Recipe(ppo={"episode": "game", "reward": "margin"}).ppo.reward == "margin"


def test_every_agent_of_a_recipe_gets_its_version():
    pool = {"opponents": {"pretrained": 1, "pretrained-v2": 2}, "partners": "expert"}
    pool["stages"] = [{"after": 0.5, "opponents": "pretrained"}]
    recipe = Recipe(eval_against=["pretrained", "pretrained-v1"], pool=pool).resolved()
    assert recipe.eval_against == ("pretrained-v2", "pretrained-v1")
    assert (recipe.pool.opponents, recipe.pool.partners) == ({"pretrained-v2": 3}, {"expert-v3": 1})
    assert recipe.pool.stages[0].opponents == {"pretrained-v2": 1}
    assert recipe.beliefs.agent == "pretrained-v2"


def test_each_learner_has_its_own_default_threads():
    recipes = Recipe(), Recipe(learner="playout"), Recipe(threads=3)
    assert [recipe.resolved().threads for recipe in recipes] == [1, 2, 3]


def test_the_commented_recipe_shows_the_defaults():
    assert (
        Recipe.load(ROOT / "configs/ppo.toml").with_versions().model_dump()
        == Recipe().resolved().model_dump()
    )
