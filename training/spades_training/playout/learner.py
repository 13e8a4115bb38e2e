"""The playout learner's rounds: gather decisions with the averaged network while the live one learns."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spades_agents.loading.weights import Header, Tensors
from spades_agents.network import ValueNetwork, fields
from spades_agents.network.packing import pack, pack_trunk
from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.layers import GROUP
from spades_env.engine.table import rulebook
from spades_env.errors import InputError
from spades_training.learner import State
from spades_training.playout import open_hands
from spades_training.playout.critic import PREFIX, Tricks
from spades_training.playout.gather import Decisions, gather
from spades_training.playout.lineups import check_pool, draw_players, scripted_players
from spades_training.playout.model import Trunk, ValueModel, critic_loss, playout_loss, widths_of
from spades_training.playout.replay import Replay, empty_decisions, empty_tricks
from spades_training.playout.schedule import Schedule
from spades_training.playout.trainee import Trainee
from spades_training.pool import Pool
from spades_training.precision import autocast, compute_dtype
from spades_training.ranks import Ranks
from spades_training.recipe import Recipe

_CHUNK = 1024
"""Decisions in one thread's task. Fixed, so that the result doesn't depend on the number of threads."""
_TRICKS_A_DECISION = 2
"""Room for the critic's examples. There are fewer, unless `measured` is very low."""
_SNAPSHOTS_A_RUN = 25


class PlayoutLearner:
    def __init__(self, recipe: Recipe, pool: Pool, ranks: Ranks) -> None:
        check_pool(pool)
        config, rules = recipe.playout, recipe.rules
        self._recipe, self._config, self._pool, self._ranks = recipe, config, pool, ranks
        self.round_size = config.round_size
        native = compute_dtype(config.precision, recipe.device) == torch.bfloat16
        self._dtype = torch.bfloat16 if ranks.share(bytes([native]))[0] else torch.float32
        model, critic = _first_models(recipe, pool)
        self._version = 2 if model.suit else 1
        replay = Replay(empty_decisions(rules, self._version, config.buffer, config.candidates))
        self._player = Trainee(model.to(recipe.device), replay, config, self._dtype, ranks)
        self._critic = None
        if critic:
            replay = Replay(empty_tricks(rules, _TRICKS_A_DECISION * config.round_size + config.buffer // 2))
            self._critic = Trainee(critic.to(recipe.device), replay, config, self._dtype, ranks)
        self._rounds, self._snapshots = torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.int64)
        # Freeing one large block makes glibc keep freed memory, rather than fault it in again at each step.
        np.empty(30 << 20, np.uint8)
        # The other threads gather: one keeps up with several of them.
        torch.set_num_threads(max(1, (recipe.threads or 1) // 4))

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        config, rules = self._config, self._recipe.rules
        rng = np.random.default_rng([self._recipe.seed, self._ranks.rank, int(self._rounds)])
        schedule = self._schedule()
        self._rounds += 1
        self._pool.move_on(progress)
        current, settings = self.agent(), schedule.settings(progress, self._critic is not None)
        critic, trained_critic = pack([])[0], self._critic if schedule.trains_critic else None
        if trained_critic:
            critic = pack_trunk(trained_critic.tensors(), open_hands.input_sizes(rules))
        if settings.scripted:
            players = scripted_players(current, critic, rules)
        else:
            if progress * _SNAPSHOTS_A_RUN >= self._snapshots:
                self._snapshots.fill_(int(progress * _SNAPSHOTS_A_RUN) + 1)
                self._pool.remember(current)
            players = draw_players(self._pool, current, critic, rules, rng)
        new = empty_decisions(rules, self._version, config.round_size, config.candidates)
        tricks = empty_tricks(rules, _TRICKS_A_DECISION * config.round_size if trained_critic else 0)
        parts = [slice(start, start + _CHUNK) for start in range(0, config.round_size, _CHUNK)]
        seeds = rng.integers(2**63, size=len(parts)).tolist()
        rate = schedule.learning_rate(progress)
        shared = rulebook(rules), tuning_for(rules), players, settings

        def gather_part(seed: int, part: slice) -> None:
            room = slice(_TRICKS_A_DECISION * part.start, _TRICKS_A_DECISION * part.stop)
            gather(
                *shared, seed, Decisions._make(a[part] for a in new), Tricks._make(a[room] for a in tricks)
            )

        with ThreadPoolExecutor(self._recipe.threads) as threads:
            learning = threads.submit(self._learn, rate, 1 if settings.scripted else config.reuse, rng)
            list(threads.map(gather_part, seeds, parts))
        self._player.replay.add(new)
        if trained_critic:
            found = np.flatnonzero(tricks.positions[:, 0])
            # Every rank must take as many gradient steps.
            rows = np.resize(found, int(self._ranks.share(b"%d" % len(found))))
            trained_critic.replay.add([array[rows] for array in tricks])
        self._ranks.check_agreed(self._player.optimizer.weights)
        return config.round_size, learning.result() | {"learning_rate": rate}

    def _schedule(self) -> Schedule:
        return Schedule(self._recipe, int(self._rounds) * self.round_size * self._ranks.size)

    def _learn(self, rate: float, reuse: int, rng: np.random.Generator) -> dict[str, float]:
        losses = {"loss": self._player.learn(self._player_loss, rate, reuse, rng)}
        if self._critic and len(self._critic.replay):
            losses["critic_loss"] = self._critic.learn(self._critic_loss, rate, reuse, rng)
        return losses

    def _player_loss(self, positions: NDArray[Any], actions: NDArray[Any], results: NDArray[Any]) -> Tensor:
        config, present = self._config, np.flatnonzero(actions[..., 0])
        candidates, targets = (
            array.reshape(-1, array.shape[2]).take(present, 0) for array in (actions, results)
        )
        owners = self._on_device(present // actions.shape[1])
        with autocast(self._dtype, self._recipe.device):
            predicted = self._player.model(self._on_device(positions), self._on_device(candidates), owners)
        return playout_loss(
            predicted, self._on_device(targets), owners, config.noise_weighting, config.auxiliary
        )

    def _critic_loss(self, positions: NDArray[Any], targets: NDArray[Any]) -> Tensor:
        assert self._critic
        with autocast(self._dtype, self._recipe.device):
            predicted = self._critic.model.read(self._on_device(positions))
        return critic_loss(predicted, self._on_device(targets), self._recipe.rules.teams)

    def _on_device(self, array: NDArray[Any]) -> Tensor:
        return torch.from_numpy(array).to(self._recipe.device)

    def agent(self) -> ValueNetwork:
        """The network that plays. It carries a trusted critic's weights, for a later run to start from."""
        tensors = self._player.tensors()
        if self._critic and self._schedule().trusts_critic:
            tensors |= _prefixed(self._critic.tensors())
        return ValueNetwork(tensors, Header("values", self._recipe.rules, fields.NAME, self._version))

    def state(self) -> State:
        counters = {"rounds": self._rounds, "snapshots": self._snapshots}
        return self._player.state() | counters | _prefixed(self._critic.state() if self._critic else {})

    def restore(self, state: State) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])


def _prefixed(critic: dict[str, Any]) -> dict[str, Any]:
    return {PREFIX + name: tensor for name, tensor in critic.items()}


def _critic_in(tensors: Tensors) -> Tensors:
    return {name.removeprefix(PREFIX): tensor for name, tensor in tensors.items() if name.startswith(PREFIX)}


def _first_models(recipe: Recipe, pool: Pool) -> tuple[ValueModel, Trunk | None]:
    """The network that plays and the critic, new or from `init`. A new critic would mislead an old player."""
    config, rules = recipe.playout, recipe.rules
    open_sizes = open_hands.input_sizes(rules)
    has_critic = config.horizon > 0 and config.target == "playouts" and not config.shaping
    if recipe.init is None:
        sizes, outputs = (
            fields.input_sizes(rules, 2 if config.suit else 1),
            2 + rules.players * bool(config.auxiliary),
        )
        model = ValueModel(sizes, config.suit, config.trunk, config.head, outputs)
        return model, Trunk(open_sizes, config.critic_suit, (*config.critic, GROUP)) if has_critic else None
    start = pool.loader.load(recipe.init)
    if not isinstance(start, ValueNetwork):
        raise InputError(f"init: {recipe.init} is not a network of the playout learner, such as pretrained.")
    start.check_rules(rules)
    suit, trunk, head = widths_of(start.tensors)
    sizes, outputs = (
        fields.input_sizes(rules, start.header.encoding_version),
        len(start.tensors["output.weight"]),
    )
    model, critic = (
        ValueModel(sizes, suit, trunk[:-1], head, outputs).holding(start.tensors),
        _critic_in(start.tensors),
    )
    return model, Trunk(open_sizes, *widths_of(critic)[:2]).holding(critic) if has_critic and critic else None
