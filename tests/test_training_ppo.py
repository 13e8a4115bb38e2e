"""Tiny real runs of the PPO learner, and the agents that they make."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from sb3_contrib import MaskablePPO

import spades_agents
from spades_agents.arena import evaluate
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import Header, marks, read_weights
from spades_agents.policy import PolicyNetwork
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.engine.table import BID
from spades_env.rules import PRESETS
from spades_training import Diverged, ModelAgent, Recipe, SpadesVecEnv, folder, metrics, output, train
from spades_training.pool import Pool
from spades_training.ppo.env import TrainingEnv
from spades_training.ppo.learner import PPOLearner

SAMPLE = Path(__file__).parent / "samples/run-v1"
ROUND = 256
TINY = ["threads=1", "ppo.envs=32", "ppo.batch_size=128", "ppo.actor=[16]", "ppo.critic=[8]"]


def tiny(*changes, rounds=4):
    return Recipe.load("ppo", [*TINY, f"steps={rounds * ROUND}", *changes])


def learner_for(*changes):
    recipe = tiny(*changes).resolved()
    pool = Pool(recipe)
    return PPOLearner(recipe, pool), pool


def positions(rules="standard", tables=200):
    """Views from every stage of a hand."""
    batch, views = BatchEnv(10, rules, seed=5), []
    batch.reset()
    while len(views) < tables:
        views += [game.view(game.turn) for game in map(batch.game, range(10))]
        for _ in range(3):
            batch.step(batch.random_actions())
    return views


@pytest.fixture(scope="module", autouse=True)
def short_matches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "evaluate", lambda a, b, _games, *rest: evaluate(a, b, 1, *rest))
        yield


@pytest.fixture
def no_pictures(monkeypatch):
    monkeypatch.setattr(output, "learning_curve", lambda curve, recipe: b"")


@pytest.fixture(scope="module")
def trained(tmp_path_factory, short_matches):
    return train(tiny(), tmp_path_factory.mktemp("ppo") / "run")


def test_a_run_leaves_its_folder_complete_and_its_agent_plays(trained):
    names = {path.name for path in trained.folder.iterdir()} - {".lock"}
    assert names == {
        *("recipe.toml", "rules.toml", "versions.json", "curve.png", "tensorboard", "model.zip"),
        *("checkpoint.safetensors", "weights.safetensors", "warm_start.safetensors", "metrics.csv"),
    }
    assert Recipe.load(trained.folder / "recipe.toml").ppo == tiny().ppo
    assert (trained.folder / "curve.png").read_bytes().startswith(b"\x89PNG")
    assert evaluate(trained.folder, trained.folder / "warm_start.safetensors", 2, truncate_after=2).games == 2


def test_a_seed_and_a_step_budget_give_the_same_weights(trained, tmp_path, no_pictures):
    same, other = train(tiny(), tmp_path / "same"), train(tiny("seed=1"), tmp_path / "other")
    assert (same.folder / folder.WEIGHTS).read_bytes() == (trained.folder / folder.WEIGHTS).read_bytes()
    assert same.checksum == trained.checksum != other.checksum


def test_resuming_restores_all_of_the_learner_and_then_trains_on(trained, tmp_path, no_pictures):
    out = Path(shutil.copytree(trained.folder, tmp_path / "run"))
    before = (out / folder.CHECKPOINT).read_bytes(), (out / folder.WARM_START).read_bytes()
    train(Recipe(), out, resume=True)
    assert (out / folder.CHECKPOINT).read_bytes() == before[0]
    longer = train(Recipe(steps=6 * ROUND), out, resume=True)
    assert longer.steps == 6 * ROUND and longer.checksum != trained.checksum
    assert (out / folder.WARM_START).read_bytes() == before[1]
    assert safetensors.torch.load_file(out / folder.CHECKPOINT)["learner/counters"][0] == 6


def test_a_version_1_run_folder_plays_and_resumes(tmp_path, no_pictures):
    out = Path(shutil.copytree(SAMPLE, tmp_path / "run"))
    sample = spades_agents.load(out)
    assert (sample.header.encoding, sample.header.rules, sample.widths) == ("relative", Rules(), (4,))
    assert train(Recipe(), out, resume=True).steps == 4 * ROUND
    np.testing.assert_equal(spades_agents.load(out).tensors, spades_agents.load(SAMPLE).tensors)
    assert train(Recipe(steps=5 * ROUND), out, resume=True).steps == 5 * ROUND


def test_the_warm_start_imitates_its_teacher_and_then_leaves_the_critic_alone_to_learn():
    learner, _ = learner_for("ppo.envs=512", "ppo.actor=[64]", "ppo.teacher=greedy", "ppo.batch_size=4096")
    views, teacher = positions(), spades_agents.load("greedy")

    def agreement():
        agent = learner.network()
        return np.mean([agent.values(view)[teacher.act(view)] == 0 for view in views])

    untrained = agreement()
    for _ in range(12):
        learner.advance(0)
    assert agreement() > untrained + 0.15

    def changed_by(progress):
        learner.advance(progress)
        before = {name: tensor.clone() for name, tensor in learner.state().items() if "policy/" in name}
        learner.advance(progress)
        return {"value" in name for name in before if not before[name].equal(learner.state()[name])}

    config = Recipe().ppo
    assert changed_by(config.imitation) == {True}
    assert changed_by(0.5) == {True, False}


def test_without_a_warm_start_ppo_begins_at_once(tmp_path, no_pictures):
    result = train(tiny("ppo.warm_start=false", rounds=1), tmp_path / "run")
    assert not (result.folder / folder.WARM_START).exists()
    assert safetensors.torch.load_file(result.folder / folder.CHECKPOINT)["learner/counters"][2] == 1


@pytest.mark.parametrize("rules", ["standard", "two-player", "three-player", "six-player", "blind-nil"])
def test_the_forecast_is_the_reward_if_the_learner_plays_as_the_heuristic(rules):
    heuristic = spades_agents.load("heuristic")
    settings = {"episode": "hand", "encoding": "relative", "scores": "random", "bags": "random"}
    env = TrainingEnv(64, heuristic, rules=rules, partner="self", seed=3, **settings)
    observations, checked = env.annotated(env.reset()), 0
    for step in range(100):
        # Random actions come first, so that a playout kept from before them would be out of date.
        actions = env.batch.random_actions() if step % 20 < 5 else observations[:, -3]
        forecasts = observations[:, -2] / 10 + observations[:, -1] / 100
        observations, rewards, dones, _ = env.step(actions)
        if step % 20 >= 5:
            assert rewards[dones] == pytest.approx(forecasts[dones], abs=0.0051)
            checked += dones.sum()
    assert checked > 100


@pytest.mark.parametrize("rules", ["standard", "three-player"])
def test_in_games_the_forecast_is_the_hands_chance_reward(rules):
    settings = {"episode": "game", "encoding": "relative", "reward": "chance"}
    env = TrainingEnv(32, spades_agents.load("heuristic"), rules=rules, partner="self", seed=3, **settings)
    observations, checked = env.annotated(env.reset()), 0
    for _ in range(150):
        forecasts = observations[:, -2:] @ env.scale[-2:]
        observations, rewards, _, _ = env.step(observations[:, -3])
        assert rewards[rewards != 0] == pytest.approx(forecasts[rewards != 0], abs=0.0011)
        checked += np.count_nonzero(rewards)
    assert checked > 100


def test_the_actor_ignores_the_columns_that_come_from_hidden_cards():
    learner, _ = learner_for()
    observations = torch.from_numpy(learner._env.annotated(learner._env.reset()))
    changed, masks = observations.clone(), learner._env.action_masks()
    changed[:, -3:] += 1
    policy = learner._policy
    assert policy.log_probabilities(observations, masks).equal(policy.log_probabilities(changed, masks))
    assert not policy.predict_values(observations).equal(policy.predict_values(changed))


@pytest.mark.parametrize(
    "changes",
    [
        *([f"rules={name}"] for name in PRESETS),
        ["rules.players=8", "rules.teams=2"],
        ["ppo.episode=game", "ppo.encoding=slots"],
        ["ppo.encoding=flat", "ppo.episode=game", "ppo.reward=win"],
        ["ppo.encoding=history", "ppo.reward=points", "pool.partners=heuristic"],
    ],
    ids=" ".join,
)
def test_every_table_and_setting_trains_an_agent_that_plays_there(changes):
    learner, _ = learner_for(*changes)
    assert all(np.isfinite(learner.advance(progress)["loss"]) for progress in (0, 0.5))
    agent = learner.network()
    assert all(agent.act(view) in view.legal_actions for view in positions(agent.header.rules, 30))


def test_self_play_seats_the_current_network_and_past_ones(monkeypatch):
    mixes = ["pool.opponents={self=1, past=1}", "pool.partners={self=1, greedy=1}", "ppo.snapshot_every=2"]
    learner, pool = learner_for("ppo.warm_start=false", *mixes)
    asked, act_batch = set(), PolicyNetwork.act_batch
    monkeypatch.setattr(PolicyNetwork, "act_batch", lambda net, *at: asked.add(net) or act_batch(net, *at))
    for _ in range(6):
        learner.advance(0.5)
    assert len(pool.past) == 3 and pool.past[0] in asked and asked - set(pool.past)
    assert not np.array_equal(*(pool.past[age].tensors["layers.0.weight"] for age in (0, 2)))


def test_init_starts_from_a_runs_weights(trained):
    learner, _ = learner_for(f"init={trained.folder}", "ppo.actor=[99]")
    learner.advance(0)
    np.testing.assert_equal(learner.network().tensors, read_weights(trained.folder / folder.WEIGHTS)[0])
    with pytest.raises(InputError, match="can only be imitated"):
        learner_for("init=greedy", "ppo.warm_start=false")


def test_weights_record_whom_they_trained_with_through_init_and_teacher(tmp_path, no_pictures):
    pool = [
        "pool.partners=Partner-Overbidder,epsilon=0.1",
        "pool.stages=[{after=0.5, opponents='greedy+random'}]",
    ]
    first = train(tiny(*pool, rounds=2), tmp_path / "first", quiet=True).folder
    met = {"partner-overbidder", "greedy", "random", "heuristic"}
    for file in folder.WEIGHTS, folder.WARM_START:
        assert set(read_weights(first / file)[1].trained_with) == met
    for setting in "init", "ppo.teacher":
        learner, _ = learner_for(f"{setting}={first}", "pool.opponents=pretrained")
        assert set(learner.network().header.trained_with) == met | {
            "pretrained-v2",
            *marks(Spec.parse(first)),
        }
    assert learner_for(f"pool.opponents={first}")[0].network().header.trained_with == tuple(
        sorted(["heuristic", *marks(Spec.parse(first))])
    )


def test_the_tables_drift_apart():
    env = learner_for("ppo.envs=256")[0]._env
    teacher, bidding = spades_agents.load("heuristic"), []
    for _ in range(160):
        bidding.append(np.mean(env.batch.tables["phase"] == BID))
        env.play(env.batch.actions_of(teacher))
    assert bidding[0] == 1 and max(bidding[120:]) <= 0.2


def test_a_real_loss_that_goes_nan_is_not_saved(tmp_path, monkeypatch):
    play = TrainingEnv.play

    def poisoned(env, actions):
        observations, rewards, dones = play(env, actions)
        return observations, rewards * np.nan, dones

    monkeypatch.setattr(TrainingEnv, "play", poisoned)
    with pytest.raises(Diverged, match="loss became nan"):
        train(tiny(), tmp_path / "run")
    assert not list(tmp_path.glob("run/*.safetensors"))


def test_a_network_is_refused_at_another_table_and_warns_of_other_scoring(trained):
    for rules, reason in ("two-player", "players=4"), ("solo", "teams=2"), ("blind-nil", "blind_nil=False"):
        with pytest.raises(InputError, match=f"built for {reason}"):
            evaluate(trained.folder, "random", 2, rules=rules)
    with pytest.warns(UserWarning, match="trained with .*bag_penalty=100"):
        assert evaluate(trained.folder, "random", 2, rules="casual", truncate_after=1).games == 2


def test_weights_for_another_encoding_or_of_other_shapes_are_refused(trained):
    tensors, header = read_weights(trained.folder / folder.WEIGHTS)
    for changed, wrong_header, message in [
        (tensors, Header("mlp", header.rules, "relative", 2), "version 2 of the relative"),
        (tensors, Header("mlp", header.rules, "flat", 1), "layers.0 should have"),
        (tensors, Header("mlp", header.rules, "pixels", 1), "Unknown encoding"),
        ({name: tensors[name] for name in tensors if ".0." in name}, header, "last layer has 16 outputs"),
    ]:
        with pytest.raises(InputError, match=message):
            PolicyNetwork(changed, wrong_header)


def test_the_torch_free_agent_plays_as_stock_sb3_does_with_the_saved_model(trained):
    model, agent = MaskablePPO.load(trained.folder / folder.MODEL), spades_agents.load(trained.folder)
    env = SpadesVecEnv(64, encoding="relative", seed=0)
    observations = env.reset()
    for _ in range(15):
        actions, _ = model.predict(observations, action_masks=env.action_masks(), deterministic=True)
        assert actions.tolist() == env.batch.actions_of(agent).tolist()
        observations = env.step(actions)[0]


def test_cards_it_has_not_seen_change_no_choice(trained):
    agent = spades_agents.load(trained.folder)
    for seed, view in enumerate(positions(tables=100)):
        assert agent.values(view.sample_game(seed).view(view.seat)) == agent.values(view)


@pytest.mark.parametrize(("encoding", "dtype"), [("flat", "float32"), ("relative", "int8")])
def test_a_users_own_model_takes_a_seat(tmp_path, encoding, dtype):
    env = SpadesVecEnv(16, encoding=encoding, dtype=dtype, seed=0)
    model = MaskablePPO("MlpPolicy", env, n_steps=4, n_epochs=1, seed=0).learn(64)
    model.save(tmp_path / "mine.zip")
    with pytest.raises(InputError, match="--trust"):
        spades_agents.load(tmp_path / "mine.zip")
    expected, _ = model.predict(model._last_obs, action_masks=env.action_masks(), deterministic=True)
    for agent in (
        spades_agents.load(tmp_path / "mine.zip", True),
        pickle.loads(pickle.dumps(ModelAgent(model))),
    ):
        assert env.batch.actions_of(agent).tolist() == expected.tolist()
    with pytest.raises(InputError, match="fits no encoding"):
        agent.act((game := Game("six-player", seed=0)).view(game.turn))


def test_a_recipe_names_a_model_only_with_trust_and_a_damaged_one_is_refused(trained, tmp_path, no_pictures):
    model = trained.folder / folder.MODEL
    for change in f"pool.opponents={model}", f"ppo.teacher={model}":
        with pytest.raises(InputError, match="--trust"):
            train(tiny(change), tmp_path / "run")
    assert train(tiny(f"pool.opponents={model}", change, rounds=1), tmp_path / "run", trust=True).finished
    (tmp_path / "cut.zip").write_bytes(model.read_bytes()[:-100])
    with pytest.raises(InputError, match="damaged"):
        spades_agents.load(tmp_path / "cut.zip", trust=True)
