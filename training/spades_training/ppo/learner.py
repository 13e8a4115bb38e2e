"""The PPO learner's rounds: imitate a teacher, train the critic alone, then run MaskablePPO."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import set_random_seed

from spades_agents.loading.weights import save_weights
from spades_agents.policy import PolicyAgent, PolicyNetwork
from spades_env.engine.table import Ints, Tables
from spades_env.errors import InputError
from spades_env.files import replacing
from spades_env.rules import Rules
from spades_env.seats.agent import BatchedAgent
from spades_training.checkpoint import part
from spades_training.folder import MODEL, WARM_START
from spades_training.learner import State
from spades_training.module_agent import ModuleAgent
from spades_training.muon import Muon
from spades_training.pool import Pool
from spades_training.ppo.design import design_of, teacher_and_start
from spades_training.ppo.env import TrainingEnv
from spades_training.ppo.imitation import imitate
from spades_training.ppo.policy import Policy, actor_of
from spades_training.ppo.stock import copy_weights, stock_model
from spades_training.precision import compute_dtype
from spades_training.recipe import PAST, SELF, Recipe

_IMITATION, _CRITIC, _PPO = range(3)
_SOFTEN = 0.4
"""Scales the logits after imitation: the best action stays, and its plausible rivals get explored."""


class _Model(MaskablePPO):
    def _update_info_buffer(self, infos: Any, dones: Any = None) -> None:
        """SB3 would search every table's info, at every step, for a Monitor's statistics."""


class _Self(BatchedAgent):
    """The pool's `self`: one agent to the tables, however often its network is replaced."""

    network: PolicyAgent

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        return self.network.act_batch(rules, tables, rows)


class PPOLearner:
    """A `Learner` that runs MaskablePPO, after a warm start by imitation."""

    def __init__(self, recipe: Recipe, pool: Pool, objects: Mapping[str, Any] | None = None) -> None:
        """`objects` are the parts that the recipe has only labels for."""
        self._recipe, self._config, self._pool = recipe, recipe.ppo, pool
        config = recipe.ppo
        self._teacher, start = teacher_and_start(recipe, pool)
        self.round_size = config.envs * config.horizon
        imitates = config.warm_start and not start
        self._guidance = config.guidance if imitates else 0.0
        self._plays_whole_team = set(pool.partners) == {SELF}
        design = design_of(recipe, objects or {}, start)
        self._header, self._own = design.header, design.own
        standing = {"scores": "random", "bags": "random"} if config.episode == "hand" else {}
        self._env = TrainingEnv(
            config.envs,
            self._teacher if self._guidance else None,
            rules=recipe.rules,
            partner=SELF if self._plays_whole_team else "heuristic",
            encoding=design.encoding,
            episode=config.episode,
            reward=design.reward,
            stagger=config.stagger,
            **standing,
        )
        self._rate = 0.0
        self._model = self._new_model(design.widths)
        self._policy: Policy = self._model.policy  # type: ignore[assignment]
        self._actor = actor_of(self._policy)
        self._trained = [
            each
            for each in (self._actor if self._own is None else self._own).parameters()
            if each.requires_grad
        ]
        if not self._trained:
            raise InputError(f"The network {config.network!r} has no parameters to train.")
        if isinstance(start, PolicyNetwork):
            copy_weights(start, self._actor)
        self._stage = _IMITATION if imitates else _CRITIC if config.warm_start else _PPO
        self._imitation_ends = config.imitation if imitates else 0.0
        self._rounds = 0
        self._warm_start: State = {}
        self._self = _Self()
        # Compiles what the later stages need, before the run's clock starts.
        self._env.annotated(self._env.reset())
        self._observations: Any = None

    def _new_model(self, actor: tuple[int, ...]) -> MaskablePPO:
        config, device = self._config, self._recipe.device
        # A network of the user's own was promised float32.
        precision = "float32" if self._own is not None and config.precision == "auto" else config.precision
        dtype = compute_dtype(precision, device)
        model = _Model(
            Policy,
            self._env,
            learning_rate=lambda _: self._rate,
            n_steps=config.horizon,
            batch_size=config.batch_size,
            n_epochs=config.epochs,
            gamma=config.gamma,
            gae_lambda=config.gae_lambda,
            clip_range=config.clip_range,
            ent_coef=1,
            policy_kwargs={
                "net_arch": {"pi": list(actor), "vf": list(config.critic)},
                "scale": self._env.encoding.scale,
                "dtype": dtype,
                "anchored": config.reward == "margin",
                "own": self._own,
                "optimizer_class": Muon,
                "optimizer_kwargs": {"dtype": dtype},
            },
            device=device,
        )
        model.set_logger(Logger(None, []))
        return model

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        """Play one rollout, and learn from it as the current stage does."""
        began, waited = time.perf_counter(), self._env.seconds
        # Seeded by the round, so that a resumed run needs no generator's state and repeats no deal.
        rng = np.random.default_rng([self._recipe.seed, self._rounds])
        set_random_seed(int(rng.integers(2**32)))
        self._move_on(progress)
        self._pool.move_on(progress)
        self._seat_pool(rng)
        if self._observations is None:
            self._env.seed(int(rng.integers(2**33, 2**62)))
            self._observations = self._env.reset()
        metrics = self._imitate(progress) if self._stage == _IMITATION else self._improve(progress)
        self._rounds += 1
        share = (self._env.seconds - waited) / (time.perf_counter() - began)
        for name, values in ("episode_return", self._env.returns), ("entropy", self._policy.entropies):
            metrics |= {name: float(np.mean(values))} if values else {}
            values.clear()
        return self.round_size, metrics | {"environment_share": share}

    def _move_on(self, progress: float) -> None:
        """Stages only go forward, although a longer budget sets the progress back."""
        if self._stage == _IMITATION and progress >= self._imitation_ends:
            self._stage = _CRITIC
            self._warm_start = {name: torch.from_numpy(each) for name, each in self.agent().tensors.items()}
            for parameter in (
                self._policy.action_net.parameters() if self._own is None else [self._own.sharpness]
            ):
                parameter.data *= _SOFTEN
        if self._stage == _CRITIC and progress >= self._imitation_ends + self._config.critic_first:
            self._stage = _PPO
        for parameter in self._trained:
            parameter.requires_grad_(self._stage != _CRITIC)

    def _seat_pool(self, rng: np.random.Generator) -> None:
        pool = self._pool
        names = pool.opponents | pool.partners
        self._self.network = current = self.agent()
        if PAST in names and self._stage == _PPO and self._rounds % self._config.snapshot_every == 0:
            pool.remember(current)
        # One past self a round, as every agent at the tables costs a call of its own.
        members = {name: pool.agent(name, rng, self._self) for name in names}
        opponents, partners = (
            [(members[name], share) for name, share in mix.items()] for mix in (pool.opponents, pool.partners)
        )
        self._env.set_opponents(opponents, None if self._plays_whole_team else partners)

    def _imitate(self, progress: float) -> dict[str, float]:
        rate = self._config.imitation_learning_rate * (1 - 0.9 * progress / self._imitation_ends)
        self._policy.optimizer.param_groups[0]["lr"] = rate
        self._observations, loss = imitate(
            self._policy, self._teacher, self._env, self._observations, self._config.horizon
        )
        return {"loss": loss, "learning_rate": rate}

    def _improve(self, progress: float) -> dict[str, float]:
        model, config, left = self._model, self._config, 1 - progress
        self._rate = config.learning_rate * left
        self._policy.entropy, self._policy.guidance = config.entropy * left, self._guidance * left
        if model._last_obs is None:
            model._last_obs = self._env.annotated(self._observations)
            model._last_episode_starts = np.ones(config.envs, bool)
        model.learn(config.envs * config.horizon, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]
        metrics = {
            name.removeprefix("train/"): float(each) for name, each in model.logger.name_to_value.items()
        }
        metrics["bonus_loss"] = metrics.pop("entropy_loss")
        return metrics

    def agent(self) -> PolicyNetwork | ModuleAgent:
        """A copy of the current policy."""
        if self._own is not None:
            return ModuleAgent(self._own, self._env.encoding, self._header)
        tensors = self._actor.named_parameters("layers")
        return PolicyNetwork(
            {name: each.detach().to("cpu", copy=True).numpy() for name, each in tensors}, self._header
        )

    def export(self, folder: Path) -> None:
        """Write the warm start's weights, and the policy as a stock MaskablePPO model."""
        if self._warm_start:
            save_weights(
                folder / WARM_START,
                {name: each.numpy() for name, each in self._warm_start.items()},
                self._header,
            )
        if isinstance(network := self.agent(), PolicyNetwork):
            with replacing(folder / MODEL) as file:
                stock_model(network).save(file)  # type: ignore[arg-type]

    def state(self) -> State:
        """The hands in progress are left out: a resumed run deals new ones."""
        moments = self._policy.optimizer.state_dict()["state"]
        parts = {"policy": self._policy.state_dict(), "warm_start": self._warm_start}
        parts |= {f"optimizer/{index}": tensors for index, tensors in moments.items()}
        state = {f"{owner}/{name}": each for owner in parts for name, each in parts[owner].items()}
        return state | {"counters": torch.tensor([self._rounds, self._stage, self._model._n_updates])}

    def restore(self, state: State) -> None:
        """Go on from what `state` gave."""
        self._rounds, self._stage, self._model._n_updates = state["counters"].tolist()
        self._policy.load_state_dict(part("policy/", state))
        self._warm_start = part("warm_start/", state)
        saved = self._policy.optimizer.state_dict()
        moments = {index: part(f"optimizer/{index}/", state) for index in saved["param_groups"][0]["params"]}
        saved["state"] = {index: tensors for index, tensors in moments.items() if tensors}
        self._policy.optimizer.load_state_dict(saved)
