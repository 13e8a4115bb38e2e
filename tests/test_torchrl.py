"""The batched TorchRL environment, beside the vector environment and under TorchRL's own checker."""

import gymnasium
import numpy as np
import pytest
import torch
from torchrl.envs import StepCounter, TransformedEnv, check_env_specs

from spades_env import InputError
from spades_training.torchrl_env import SpadesTorchEnv

SETTINGS = {"opponents": "greedy", "partner": "self", "stagger": True, "reward": "margin"}


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_torchrl_accepts_it(dtype):
    check_env_specs(SpadesTorchEnv(3, opponents="greedy", partner="greedy", dtype=dtype))


@pytest.mark.parametrize(
    ("ending", "episodes"), [("terminated", {"episode": "hand"}), ("truncated", {"truncate_after": 1})]
)
def test_a_rollout_is_the_vector_environments(ending, episodes):
    env = SpadesTorchEnv(6, **SETTINGS, **episodes)
    vector = gymnasium.make_vec("Spades-v0", 6, autoreset_mode="same_step", **SETTINGS, **episodes)
    env.set_seed(5)
    rollout = env.rollout(60, break_when_any_done=False)
    observation, info = vector.reset(seed=5)
    for now in rollout.unbind(1):
        np.testing.assert_array_equal(now["observation"], observation)
        np.testing.assert_array_equal(now["action_mask"], info["action_mask"])
        observation, reward, terminated, truncated, info = vector.step(now["action"].numpy())
        last, done = observation.copy(), terminated | truncated
        for row in np.flatnonzero(done):
            last[row] = info["final_obs"][row]
        np.testing.assert_array_equal(now["next", "observation"], last)
        for name, expected in {"reward": reward, "terminated": terminated, "done": done}.items():
            np.testing.assert_array_equal(now["next", name][:, 0], expected)
    assert rollout["next", ending].sum() >= 12
    assert not rollout["next", "done"].all(0).any()


def test_tables_are_reset_when_they_are_done_and_only_then():
    env = SpadesTorchEnv(6, seed=0, episode="hand", **SETTINGS)
    now = env.rollout(60)[:, -1]["next"]
    with pytest.raises(InputError, match="Reset the tables that are done"):
        env.step(now.set("action", torch.zeros(6, dtype=torch.int64)))
    with pytest.raises(InputError, match="truncate_after"):
        TransformedEnv(env, StepCounter(10)).rollout(60, break_when_any_done=False)
