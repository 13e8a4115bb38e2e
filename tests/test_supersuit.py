"""The SuperSuit wrappers that docs/limits.md says do and do not work."""

import gymnasium
import numpy as np
import pytest
import supersuit

import spades_env

pytestmark = pytest.mark.slow

FOR_ALL = {
    "clip_reward_v0": (),
    "reward_lambda_v0": (abs,),
    "action_lambda_v1": (lambda action, _: action, lambda space: space),
}
FOR_BOXES = {
    "observation_lambda_v0": (lambda seen, _: seen,),
    "dtype_v0": (np.float64,),
    "flatten_v0": (),
    "normalize_obs_v0": (),
    "frame_stack_v1": (2,),
}


@pytest.mark.parametrize("name", FOR_ALL | FOR_BOXES)
def test_wrappers_of_the_gymnasium_environment(name):
    env = gymnasium.make(
        "Spades-v0", episode="hand", opponents="greedy", partner="greedy", illegal_action="raise"
    )
    env = getattr(supersuit, name)(env, *(FOR_ALL | FOR_BOXES)[name])
    _, info = env.reset(seed=0)
    for _ in range(14):
        seen, _, terminated, _, info = env.step(info["action_mask"].argmax())
        assert seen.shape == env.observation_space.shape
    assert terminated


@pytest.mark.parametrize("name", FOR_ALL)
def test_wrappers_of_the_pettingzoo_environment(name):
    env = getattr(supersuit, name)(spades_env.env(episode="hand"), *FOR_ALL[name])
    env.reset(seed=0)
    for _ in range(56):
        env.step(env.last()[0]["action_mask"].argmax())
    assert all(env.terminations.values())


@pytest.mark.parametrize("name", FOR_BOXES)
def test_observation_wrappers_refuse_its_dict_space(name):
    with pytest.raises((AttributeError, AssertionError), match=r"Dict|Box"):
        getattr(supersuit, name)(spades_env.env(), *FOR_BOXES[name]).reset()
