"""The PPO learner's rounds: imitate a teacher, train the critic alone, then run MaskablePPO."""

import dataclasses
import time
from collections.abc import Callable, Mapping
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
from spades_training.folder import MODEL, WARM_START
from spades_training.learner import Learner, State, part, prefixed
from spades_training.module_agent import ModuleAgent
from spades_training.optim import Muon, compute_dtype
from spades_training.pool import Pool
from spades_training.ppo.design import design_of, teacher_and_start
from spades_training.ppo.env import TrainingEnv
from spades_training.ppo.policy import Policy, actor_of
from spades_training.recipe import PAST, SELF, Recipe
from spades_training.vec_env import SpadesVecEnv

_IMITATION, _CRITIC, _PPO = range(3)
_SOFTEN = 0.4
"""Scales the logits after imitation: the best action stays, and its plausible rivals get explored."""
_EPSILON = 0.03
"""How often a random action is played in the teacher's place, so that it also shows how to recover."""
_IMITATION_BATCH = 1024


class _Model(MaskablePPO):
    def _update_info_buffer(self, infos: Any, dones: Any = None) -> None:
        """SB3 would search every table's info, at every step, for a Monitor's statistics."""

    @property
    def updates(self) -> int:
        """Passes over a rollout so far."""
        return self._n_updates

    @updates.setter
    def updates(self, count: int) -> None:
        self._n_updates = count

    def learn_a_rollout(self, first_observations: Callable[[], Any]) -> None:
        """Go on at the tables as they stand, where SB3 would begin by resetting them."""
        if self._last_obs is None:
            self._last_obs, self._last_episode_starts = first_observations(), np.ones(self.n_envs, bool)
        self.learn(self.n_envs * self.n_steps, log_interval=None, reset_num_timesteps=False)  # type: ignore[arg-type]


class _Self(BatchedAgent):
    """The pool's `self`: one agent to the tables, however often its network is replaced."""

    network: PolicyAgent

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        return self.network.act_batch(rules, tables, rows)


class PPOLearner(Learner):
    """Runs MaskablePPO, after a warm start by imitation."""

    def __init__(self, recipe: Recipe, pool: Pool, objects: Mapping[str, Any] | None = None) -> None:
        """`objects` are the parts that the recipe has only labels for."""
        self._recipe, self._config, self._pool = recipe, recipe.ppo, pool
        config = recipe.ppo
        self._teacher, start = teacher_and_start(recipe, pool)
        self.round_size = config.envs * config.horizon
        imitates = self._teacher is not None
        self._guidance = config.guidance if imitates else 0.0
        self._plays_whole_team = set(pool.partners) == {SELF}
        design = design_of(recipe, objects or {}, start)
        self._header, self._own = dataclasses.replace(design.header, trained_with=pool.met), design.own
        by_episode: dict[str, dict[str, Any]] = {
            "hand": {"scores": "random", "bags": "random"},
            "game": {"truncate_after": config.truncate_after},
        }
        self._env = TrainingEnv(
            config.envs,
            self._teacher if self._guidance else None,
            rules=recipe.rules,
            partner=SELF if self._plays_whole_team else "heuristic",
            encoding=design.encoding,
            episode=config.episode,
            reward=design.reward,
            stagger=config.stagger,
            **by_episode[config.episode],
        )
        self._rate = 0.0
        self._model = self._new_model(design.widths)
        self._policy: Policy = self._model.policy  # type: ignore[assignment]
        self._optimizer: Muon = self._policy.optimizer  # type: ignore[assignment]
        self._actor = actor_of(self._policy)
        self._trained = [
            each
            for each in (self._actor if self._own is None else self._own).parameters()
            if each.requires_grad
        ]
        if not self._trained:
            raise InputError(f"The network {config.network!r} has no parameters to train.")
        if isinstance(start, PolicyNetwork):
            _copy_weights(start, self._actor)
        self._stage = _IMITATION if imitates else _CRITIC if config.warm_start else _PPO
        self._imitation_ends = config.imitation if imitates else 0.0
        self._rounds = 0
        self._warm_start: State = {}
        self._self = _Self()
        # Compiles what the later stages need, before the run's clock starts.
        self._env.annotated(self._env.reset())
        self._observations: Any = None

    def _new_model(self, actor: tuple[int, ...]) -> _Model:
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
                "scale": self._env.scale,
                "dtype": dtype,
                "anchored": self._env.forecasts_reward,
                "own": self._own,
                "optimizer_class": Muon,
                "optimizer_kwargs": {"dtype": dtype},
            },
            device=device,
        )
        model.set_logger(Logger(None, []))
        return model

    def advance(self, progress: float) -> dict[str, float]:
        """Play one rollout, and learn from it as the current stage does."""
        began, waited = time.perf_counter(), self._env.seconds
        # Seeded by the round, so that a resumed run needs no generator's state and repeats no deal.
        rng = np.random.default_rng([self._recipe.seed, self._rounds])
        set_random_seed(int(rng.integers(2**32)))
        self._move_on(progress)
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
        return metrics | {"environment_share": share}

    def _move_on(self, progress: float) -> None:
        """Stages only go forward, although a longer budget sets the progress back."""
        if self._stage == _IMITATION and progress >= self._imitation_ends:
            self._stage = _CRITIC
            self._warm_start = {name: torch.from_numpy(each) for name, each in self.network().tensors.items()}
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
        self._self.network = current = self.network()
        if PAST in names and self._stage == _PPO and self._rounds % self._config.snapshot_every == 0:
            pool.remember(current)
        # One past self a round, as every agent at the tables costs a call of its own.
        members = {name: pool.agent(name, rng, self._self) for name in names}
        opponents, partners = (
            [(members[name], share) for name, share in mix.items()] for mix in (pool.opponents, pool.partners)
        )
        self._env.set_opponents(opponents, None if self._plays_whole_team else partners)

    def _imitate(self, progress: float) -> dict[str, float]:
        """The warm start: PPO from nothing settles into underbidding, and never finds nil."""
        env, policy, examples, losses = self._env, self._policy, [], []
        assert self._teacher is not None
        rate = self._config.imitation_learning_rate * (1 - 0.9 * progress / self._imitation_ends)
        policy.optimizer.param_groups[0]["lr"] = rate
        for _ in range(self._config.horizon):
            targets = env.batch.actions_of(self._teacher)
            examples.append((self._observations, env.action_masks(), targets))
            explores = torch.rand(env.num_envs).numpy() < _EPSILON
            self._observations = env.play(np.where(explores, env.batch.random_actions(), targets))[0]
        columns = [torch.from_numpy(np.concatenate(column)) for column in zip(*examples, strict=True)]
        policy.set_training_mode(True)
        for rows in torch.randperm(self.round_size).split(_IMITATION_BATCH):
            seen, masks, labels = (column.index_select(0, rows).to(policy.device) for column in columns)
            logs = policy.log_probabilities(seen, masks)
            loss = torch.nn.functional.nll_loss(logs, labels)
            policy.optimizer.zero_grad()
            loss.backward()
            policy.optimizer.step()
            losses.append(loss.item())
        policy.entropies.append(-(logs.softmax(1) * logs).sum(1).mean().item())
        return {"loss": float(np.mean(losses)), "learning_rate": rate}

    def _improve(self, progress: float) -> dict[str, float]:
        model, config, left = self._model, self._config, 1 - progress
        self._rate = config.learning_rate * left
        self._policy.entropy, self._policy.guidance = config.entropy * left, self._guidance * left
        model.learn_a_rollout(lambda: self._env.annotated(self._observations))
        metrics = {
            name.removeprefix("train/"): float(each) for name, each in model.logger.name_to_value.items()
        }
        metrics["bonus_loss"] = metrics.pop("entropy_loss")
        return metrics

    def network(self) -> PolicyNetwork | ModuleAgent:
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
        if isinstance(network := self.network(), PolicyNetwork):
            with replacing(folder / MODEL) as file:
                _stock_model(network).save(file)  # type: ignore[arg-type]

    def state(self) -> State:
        """The hands in progress are left out: a resumed run deals new ones."""
        state = prefixed("policy/", self._policy.state_dict()) | prefixed("warm_start/", self._warm_start)
        state |= prefixed("optimizer/", self._optimizer.moments())
        return state | {"counters": torch.tensor([self._rounds, self._stage, self._model.updates])}

    def restore(self, state: State, steps: int) -> None:
        """Go on from what `state` gave."""
        self._rounds, self._stage, self._model.updates = state["counters"].tolist()
        self._policy.load_state_dict(part("policy/", state))
        self._warm_start = part("warm_start/", state)
        self._optimizer.restore(part("optimizer/", state))


def _stock_model(network: PolicyNetwork) -> MaskablePPO:
    """It loads without any class of ours. Its critic is untrained, as ours needs the hidden cards."""
    env = SpadesVecEnv(1, rules=network.header.rules, encoding=network.header.encoding)
    settings = {"net_arch": list(network.widths), "activation_fn": torch.nn.ReLU, "ortho_init": False}
    model = MaskablePPO("MlpPolicy", env, policy_kwargs=settings, device="cpu")
    _copy_weights(network, actor_of(model.policy))
    return model


def _copy_weights(network: PolicyNetwork, actor: torch.nn.ModuleList) -> None:
    """Load a network's weights into an actor's layers."""
    tensors = network.tensors
    actor.load_state_dict({name.removeprefix("layers."): torch.tensor(tensors[name]) for name in tensors})
