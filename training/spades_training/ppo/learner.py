"""The PPO learner's rounds: imitate a teacher, train the critic alone, then run MaskablePPO."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger

import spades_agents
from spades_agents.policy import PolicyNetwork
from spades_agents.weights import Header, save_weights
from spades_env.agent import Agent, check_agent
from spades_env.errors import InputError
from spades_training.checkpoint import part
from spades_training.learner import State
from spades_training.pool import Pool
from spades_training.ppo.buffer import SeatBuffer
from spades_training.ppo.env import TrainingEnv
from spades_training.ppo.policy import Policy
from spades_training.precision import compute_dtype
from spades_training.recipe import PAST, SELF, Recipe

_IMITATION, _CRITIC, _PPO = range(3)
_STRAY = 0.03
"""How often a random action is played in the teacher's place, so that it also shows how to recover."""
_SOFTEN = float(os.environ.get("XSOFT", 0.5))
"""Scales the logits after imitation: the best action stays, and its plausible rivals get explored."""


class _Model(MaskablePPO):
    def _update_info_buffer(self, infos: Any, dones: Any = None) -> None:
        """SB3 would search every table's info, at every step, for a Monitor's statistics."""


class PPOLearner:
    def __init__(self, recipe: Recipe, pool: Pool) -> None:
        self._recipe, self._config, self._pool = recipe, recipe.ppo, pool
        config, start = recipe.ppo, _initial_network(recipe)
        self._teacher = spades_agents.load(config.teacher)
        check_agent(self._teacher, recipe.rules)
        standing = {"scores": "random", "bags": "random"} if config.episode == "hand" else {}
        self._env = env = TrainingEnv(
            config.envs,
            rules=recipe.rules,
            partner=SELF if set(pool.partners) == {SELF} else "random",
            encoding=start.header.encoding if start else config.encoding,
            episode=config.episode,
            reward=config.reward,
            **standing,
        )
        actor = [len(bias) for _, bias in start._layers[:-1]] if start else config.actor
        self._model = _Model(
            Policy,
            env,
            learning_rate=lambda _: self._rate,
            n_steps=config.horizon,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            rollout_buffer_class=SeatBuffer,
            rollout_buffer_kwargs={"env": env},
            policy_kwargs={
                "net_arch": {"pi": list(actor), "vf": list(config.critic)},
                "scale": env.encoding.scale,
                "dtype": compute_dtype(config.precision, recipe.device),
                "optimizer_kwargs": {"eps": 1e-7, "betas": (0.9, 0.99), "fused": True},
            },
            device=recipe.device,
        )
        self._model.set_logger(Logger(None, []))
        self._policy: Policy = self._model.policy  # type: ignore[assignment]
        if os.environ.get("XMUON"):
            from spades_training.ppo.optimizer import Muon
            self._policy.optimizer = Muon(self._policy, self._policy._dtype)
        self._rounds, self._stage = 0, _PPO
        if config.warm_start:
            self._stage = _CRITIC if start else _IMITATION
        if start:
            with torch.no_grad():
                for name, parameter in self._actor_parameters().items():
                    parameter.copy_(torch.tensor(start.tensors[name]))
        self._critic_from = 0.0 if start else config.imitation
        self._warm_start: State = {}
        self._observations: Any = None

    _rate = 0.0

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        began, waited = time.perf_counter(), self._env.seconds
        # Seeded by the round, so that a resumed run needs no generator's state and repeats no deal.
        seed = int(np.random.default_rng([self._recipe.seed, self._rounds]).integers(2**63))
        torch.manual_seed(seed)
        self._move_on(progress)
        self._seat_pool()
        if self._observations is None:
            self._env.seed(seed)
            self._observations = self._env.reset()
        metrics = self._imitate(progress) if self._stage == _IMITATION else self._improve(progress)
        self._rounds += 1
        share = (self._env.seconds - waited) / (time.perf_counter() - began)
        return self._config.envs * self._config.horizon, metrics | {"environment_share": share}

    def _move_on(self, progress: float) -> None:
        """Stages only go forward, although a longer budget sets the progress back."""
        if self._stage == _IMITATION and progress >= self._critic_from:
            self._stage = _CRITIC
            self._warm_start = {name: torch.from_numpy(each) for name, each in self.agent().tensors.items()}
            for parameter in self._policy.action_net.parameters():
                parameter.data *= _SOFTEN
        if self._stage == _CRITIC and progress >= self._critic_from + self._config.critic_first:
            self._stage = _PPO
        for parameter in self._actor_parameters().values():
            parameter.requires_grad_(self._stage != _CRITIC)

    def _seat_pool(self) -> None:
        pool, current = self._pool, self.agent()
        due = self._stage == _PPO and self._rounds % self._config.snapshot_every == 0
        if due and PAST in pool.opponents | pool.partners:
            pool.remember(current)
        members: dict[str, list[Agent]] = {SELF: [current], PAST: [*pool.past] or [current]}
        members |= {name: [agent] for name, agent in pool.agents.items()}
        opponents, partners = (
            [(agent, share / len(members[name])) for name, share in mix.items() for agent in members[name]]
            for mix in (pool.opponents, pool.partners)
        )
        self._env.set_opponents(opponents, None if set(pool.partners) == {SELF} else partners)

    def _imitate(self, progress: float) -> dict[str, float]:
        env, config, policy, losses = self._env, self._config, self._policy, []
        rate = config.imitation_learning_rate * (1 - 0.9 * progress / self._critic_from)
        policy.optimizer.param_groups[0]["lr"] = rate
        for _ in range(config.horizon):
            taught = env.actions_of(self._teacher)
            observations, targets = (torch.as_tensor(x, device=policy.device) for x in (self._observations, taught))
            loss = torch.nn.functional.nll_loss(policy.log_probabilities(observations, env.action_masks()), targets)
            policy.optimizer.zero_grad()
            loss.backward()
            policy.optimizer.step()
            losses.append(loss.item())
            strays = torch.rand(config.envs).numpy() < _STRAY
            self._observations = env.step(np.where(strays, env.random_actions(), taught))[0]
        return {"loss": float(np.mean(losses)), "learning_rate": rate}

    def _improve(self, progress: float) -> dict[str, float]:
        model, config = self._model, self._config
        self._rate, model.ent_coef = config.learning_rate * (1 - progress), config.entropy * (1 - progress)
        if model._last_obs is None:
            model._last_obs, model._last_episode_starts = self._observations, np.ones(config.envs, bool)
        model.learn(config.envs * config.horizon, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        return {name.removeprefix("train/"): float(value) for name, value in model.logger.name_to_value.items()}

    def _actor_parameters(self) -> dict[str, torch.nn.Parameter]:
        return dict(torch.nn.ModuleList(self._policy.actor).named_parameters("layers"))

    def agent(self) -> PolicyNetwork:
        tensors = {name: each.detach().cpu().numpy().copy() for name, each in self._actor_parameters().items()}
        encoding = self._env.encoding
        return PolicyNetwork(tensors, Header("mlp", self._recipe.rules, encoding.name, encoding.version))

    def state(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


def _initial_network(recipe: Recipe) -> PolicyNetwork | None:
    if recipe.init is None:
        return None
    start = spades_agents.load(recipe.init)
    if not isinstance(start, PolicyNetwork):
        raise InputError(
            f"init: {recipe.init} is not a PPO policy. To start PPO from it, leave init out and imitate it "
            f"with ppo.teacher={recipe.init}; to train it further, use the playout learner."
        )
    start.check_rules(recipe.rules)
    return start
