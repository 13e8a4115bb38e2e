"""The batched TorchRL environment, beside the vector environment and under TorchRL's own checker."""

import functools

import gymnasium
import numpy as np
import pytest
import torch
from tensordict.nn import TensorDictModule
from torchrl.collectors import Collector
from torchrl.envs import ActionMask, SerialEnv, StepCounter, TransformedEnv, check_env_specs

from spades_env import InputError
from spades_training.torchrl_env import SpadesTorchEnv

SETTINGS = {"opponents": "greedy", "partner": "self", "reward": "margin"}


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
        TransformedEnv(env, StepCounter(26)).rollout(90, break_when_any_done=False)


first_legal = TensorDictModule(lambda mask: mask.int().argmax(-1), ["action_mask"], ["action"])


def hands(**settings):
    return SpadesTorchEnv(4, episode="hand", **SETTINGS, **settings)


@pytest.mark.parametrize("own_seed", [None, 7])
def test_a_collector_plays_the_whole_games_of_its_seed(own_seed):
    collector = Collector(
        hands(seed=own_seed), first_legal, frames_per_batch=4 * 41, auto_register_policy_transforms=False
    )
    batches = iter(collector)
    for seed in (1, 2):
        collector.set_seed(seed)
        got, expected = next(batches), hands(seed=seed).rollout(40, first_legal, break_when_any_done=False)
        for key in ("observation", ("next", "reward"), ("next", "done")):
            assert torch.equal(got[key][:, 1:], expected[key])
        assert got["next", "truncated"][:, 0].tolist() == [[seed == 2]] * 4  # the first seed's were under way


@pytest.mark.parametrize("serial", [False, True])
def test_the_stock_action_mask_transform_and_serial_batches_work(serial):
    strict = functools.partial(hands, illegal_action="raise")
    env = TransformedEnv(SerialEnv(2, strict) if serial else strict(), ActionMask())
    check_env_specs(env)
    # After a partial reset, SerialEnv hands any environment's transform old masks, but a policy new ones.
    rollout = env.rollout(70, first_legal if serial else None, break_when_any_done=False)
    assert rollout["action_mask"].gather(-1, rollout["action"][..., None]).all()
    assert (rollout["next", "done"].sum(-2) >= 2).all()


@pytest.mark.filterwarnings("ignore:.*random legal action")
def test_stock_tools_that_ignore_the_mask_work():
    check_env_specs(SerialEnv(2, hands))
    assert next(iter(Collector(hands(), frames_per_batch=4 * 28)))["next", "done"].sum() == 4


def test_a_rollout_can_wait_for_every_table_to_finish():
    waited = hands(seed=3).rollout(99, first_legal, break_when_any_done=False, break_when_all_done=True)
    going_on, done = hands(seed=3).rollout(28, first_legal, break_when_any_done=False), waited["next", "done"]
    assert done.shape[-2] == 28 and len(set(done.sum(-2).flatten().tolist())) > 1
    assert torch.equal(waited["next", "reward"][:, -1, 0], going_on["next", "reward"].sum((1, 2)))
