"""The environments under Stable-Baselines3."""

import functools

import gymnasium
import numpy as np
import pytest
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from sb3_contrib.common.maskable.utils import get_action_masks, is_masking_supported
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecCheckNan, VecMonitor, VecNormalize

from spades_env import IllegalAction, InputError
from spades_env.rules import PRESETS
from spades_training import ModelAgent, SpadesVecEnv

make = functools.partial(gymnasium.make, "spades_env:Spades-v0")


def highest_legal(masks):
    return masks.shape[-1] - 1 - masks[..., ::-1].argmax(-1)


@pytest.mark.filterwarnings("error", "ignore:.*random legal action")
@pytest.mark.parametrize("rules", PRESETS)
def test_the_stock_checker_passes(rules):
    check_env(make(rules=rules).unwrapped)


@pytest.mark.parametrize(
    "settings",
    [
        {"episode": "hand"},
        {"truncate_after": 2},
        {"truncate_after": 2, "reward": "margin", "partner": "self"},
    ],
    ids=str,
)
def test_the_first_table_plays_as_the_gymnasium_environment_does(settings):
    vector, lone = SpadesVecEnv(3, **settings), make(**settings).unwrapped
    vector.seed(4)
    observations, expected, ends = vector.reset(), lone.reset(seed=4)[0], 0
    for _ in range(130):
        before, masks = observations, get_action_masks(vector)
        assert masks[0].tolist() == lone.action_masks().tolist()
        observations, rewards, dones, infos = vector.step(highest_legal(masks))
        assert before[0].tolist() == expected.tolist(), "a step must not write to the last one's arrays"
        expected, reward, terminated, truncated, _ = lone.step(highest_legal(masks[0]))
        assert (rewards[0], dones[0]) == (pytest.approx(reward), terminated or truncated)
        assert ("terminal_observation" in infos[0]) == dones[0]
        if dones[0]:
            assert infos[0]["terminal_observation"].tolist() == expected.tolist()
            assert infos[0]["TimeLimit.truncated"] == (truncated and not terminated) == ("reward" in settings)
            expected, ends = lone.reset()[0], ends + 1
    assert ends >= 2


def test_stock_maskable_ppo_learns_and_evaluates_through_sb3s_wrappers():
    env = VecMonitor(
        VecCheckNan(SpadesVecEnv(8, episode="hand", stagger=False, opponents={"greedy": 1, "heuristic": 3}))
    )
    assert is_masking_supported(env) and not env.has_attr("nothing_of_the_kind")
    model = MaskablePPO("MlpPolicy", env, n_steps=16, n_epochs=1, seed=0).learn(256)
    assert {episode["l"] for episode in model.ep_info_buffer} == {14}
    assert evaluate_policy(model, env, 8, return_episode_rewards=True)[1] == [14] * 8


def test_a_model_of_normalised_observations_is_not_seated_on_plain_ones():
    def model(norm_obs):
        return MaskablePPO("MlpPolicy", VecNormalize(SpadesVecEnv(2), norm_obs=norm_obs))

    ModelAgent(model(norm_obs=False))
    with pytest.raises(InputError, match="train with norm_obs=False"):
        ModelAgent(model(norm_obs=True))


def test_mistakes_are_named_and_change_nothing():
    env = SpadesVecEnv(2, seed=0)
    env.reset()
    masks = env.action_masks()
    with pytest.raises(IllegalAction, match="Table 0"):
        env.step(np.array([0, 0]))
    assert np.array_equal(env.action_masks(), masks)
    with pytest.raises(InputError, match="only some of the tables"):
        env.set_attr("anything", 1, indices=[0])
    with pytest.raises(InputError, match="Did you mean 'greedy'"):
        env.set_opponents("gredy")


@pytest.mark.slow
@pytest.mark.parametrize("start_method", [pytest.param("fork", marks=pytest.mark.posix), "spawn"])
def test_subprocesses_play_the_same_games(start_method):
    lone, env = (
        make(episode="hand").unwrapped,
        SubprocVecEnv([lambda: make(episode="hand")] * 2, start_method),
    )
    env.seed(8)
    observations, expected = env.reset(), lone.reset(seed=9)[0]
    for _ in range(14):
        assert observations[1].tolist() == expected.tolist()
        actions = highest_legal(get_action_masks(env))
        observations, rewards, dones, _ = env.step(actions)
        expected, reward, *_ = lone.step(actions[1])
    env.close()
    assert dones.all() and rewards[1] == reward
