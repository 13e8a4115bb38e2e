"""The playout learner's rounds: gather decisions with the averaged network while the live one learns."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spades_agents.compiled.rollouts import scripted_player
from spades_agents.loading.weights import Header, trained_with
from spades_agents.network import ValueNetwork, fields
from spades_agents.network.packing import Packed, pack, pack_trunk
from spades_agents.scripted import Heuristic
from spades_agents.scripted.tuning import tuning_for
from spades_env.engine.layers import GROUP
from spades_env.engine.table import Ints, rulebook
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_env.seats.agent import Agent
from spades_training.learner import Learner, State, part, prefixed
from spades_training.optim import autocast, compute_dtype
from spades_training.playout.any_agent import gather_with_any_agent
from spades_training.playout.critic import PREFIX, Tricks, critic_sizes, empty_tricks
from spades_training.playout.gather import Decisions, GatherSettings, Players, empty_decisions, gather
from spades_training.playout.model import Trunk, ValueModel, critic_loss, playout_loss, widths_of
from spades_training.playout.schedule import Schedule
from spades_training.playout.trainee import Replay, Trainee
from spades_training.pool import Pool
from spades_training.ranks import Ranks
from spades_training.recipe import PAST, SELF, Recipe

_CHUNK = 1024
"""Decisions in one thread's task. Fixed, so that the result doesn't depend on the number of threads."""
_TRICKS_A_DECISION = 2
"""Room for the critic's examples. There are fewer, unless `measured` is very low."""
_SNAPSHOTS_A_RUN = 25
_LINEUPS = 256


class PlayoutLearner(Learner):
    """Approximate policy iteration, by playouts of a few candidate actions at each decision."""

    def __init__(self, recipe: Recipe, pool: Pool, ranks: Ranks, resumes: bool = False) -> None:
        config, rules = recipe.playout, recipe.rules
        self._recipe, self._config, self._pool, self._ranks = recipe, config, pool, ranks
        self.round_size = config.round_size
        native = compute_dtype(config.precision, recipe.device) == torch.bfloat16
        self._dtype = torch.bfloat16 if ranks.share(bytes([native]))[0] else torch.float32
        start = pool.load("init", recipe.init or "heuristic")
        pool.inherit(trained_with(start))
        # Any other agent has no weights to go on from, so it teaches a new network.
        weights = start if isinstance(start, ValueNetwork) else None
        self._teacher: Agent = start if weights is None else Heuristic()
        if not (config.suit or weights or resumes):
            raise InputError(
                "playout.suit is 0, as for the networks of release 0.1.0. Those can be resumed, or given as "
                "init, but a new network needs a layer for each suit: add --set playout.suit=64."
            )
        is_compiled = all(map(_is_compiled, [self._teacher, *pool.agents.values()]))
        model, critic = _first_models(recipe, weights, is_compiled)
        self._version = 2 if model.suit else 1
        replay = Replay(empty_decisions(rules, self._version, config.buffer, config.candidates))
        self._player = Trainee(model.to(recipe.device), replay, config, self._dtype, ranks)
        self._critic = None
        if critic:
            replay = Replay(empty_tricks(rules, _TRICKS_A_DECISION * config.round_size + config.buffer // 2))
            self._critic = Trainee(critic.to(recipe.device), replay, config, self._dtype, ranks)
        self._rounds = self._snapshots = 0
        self._schedule = Schedule(recipe, steps=0, is_new=weights is None)
        self._header = Header("values", rules, fields.NAME, self._version, trained_with=pool.met)
        # Freeing one large block makes glibc keep freed memory, rather than fault it in again at each step.
        np.empty(30 << 20, np.uint8)
        # The other threads gather: one keeps up with several of them.
        torch.set_num_threads(max(1, (recipe.threads or 1) // 4))

    def advance(self, progress: float) -> dict[str, float]:
        """Gather a round of decisions, while learning from the one before."""
        config, rules, threads = self._config, self._recipe.rules, self._recipe.threads
        rng = np.random.default_rng([self._recipe.seed, self._ranks.rank, self._rounds])
        schedule, self._rounds = self._schedule, self._rounds + 1
        self._schedule = replace(schedule, steps=schedule.steps + self.round_size * self._ranks.size)
        current, settings = self.network(), schedule.settings(progress, self._critic is not None)
        rate, reuse = schedule.learning_rate(progress), 1 if settings.scripted else config.reuse

        if settings.scripted:
            # The teacher sits in every seat as the learner will, so that the critic carries over.
            members, lineups = [self._teacher], np.zeros((1, rules.players), np.int64)
        else:
            if progress * _SNAPSHOTS_A_RUN >= self._snapshots:
                self._snapshots = int(progress * _SNAPSHOTS_A_RUN) + 1
                self._pool.remember(current)
            members, lineups = _draw_lineups(self._pool, current, rules, rng)

        critic = self._critic if schedule.trains_critic else None
        judge = pack_trunk(critic.tensors(), critic_sizes(rules)) if critic else pack([])[0]
        new = empty_decisions(rules, self._version, config.round_size, config.candidates)
        tricks = empty_tricks(rules, _TRICKS_A_DECISION * config.round_size if critic else 0)
        seeds = rng.integers(2**63, size=math.ceil(config.round_size / _CHUNK)).tolist()
        with ThreadPoolExecutor(threads) as workers:
            learning = workers.submit(self._learn, rate, reuse, rng)
            if all(map(_is_compiled, members)):
                players = _players(current, judge, members, lineups)
                gather_part = partial(_gather_part, rules, players, settings, new, tricks)
                list(workers.map(gather_part, range(len(seeds)), seeds))
            else:
                if threads == 1:
                    learning.result()
                own = np.random.default_rng(seeds)
                gather_with_any_agent(rules, current, members, lineups, settings, own, new)

        self._player.replay.add(new)
        if critic:
            found = np.flatnonzero(tricks.positions[:, 0])
            # Every rank must take as many gradient steps.
            rows = np.resize(found, int(self._ranks.share(b"%d" % len(found))))
            critic.replay.add([array[rows] for array in tricks])
        self._ranks.check_agreed(self._player.weights)
        return learning.result() | {"learning_rate": rate}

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

    def network(self) -> ValueNetwork:
        """The network that plays. It carries a trusted critic's weights, for a later run to start from."""
        tensors = self._player.tensors()
        if self._critic and self._schedule.trusts_critic:
            tensors |= prefixed(PREFIX, self._critic.tensors())
        return ValueNetwork(tensors, self._header)

    def state(self) -> State:
        """The networks with their optimizers, and the counters."""
        counters = {"rounds": torch.tensor(self._rounds), "snapshots": torch.tensor(self._snapshots)}
        return (
            self._player.state() | counters | prefixed(PREFIX, self._critic.state() if self._critic else {})
        )

    def restore(self, state: State, steps: int) -> None:
        """The schedule goes by `steps`, since the rounds so far may have been on another number of ranks."""
        self._rounds, self._snapshots = int(state["rounds"]), int(state["snapshots"])
        self._schedule = replace(self._schedule, steps=steps)
        self._player.restore(state)
        if self._critic:
            self._critic.restore(part(PREFIX, state))


def _first_models(
    recipe: Recipe, start: ValueNetwork | None, is_compiled: bool
) -> tuple[ValueModel, Trunk | None]:
    """The player and the critic, new or from `start`. A new critic would mislead an old player."""
    config, rules = recipe.playout, recipe.rules
    open_sizes = critic_sizes(rules)
    has_critic = is_compiled and config.horizon > 0 and config.target == "playouts" and not config.shaping
    if start is None:
        sizes, outputs = (
            fields.input_sizes(rules, 2 if config.suit else 1),
            2 + rules.players * bool(config.auxiliary),
        )
        model = ValueModel(sizes, config.suit, config.trunk, config.head, outputs)
        return model, Trunk(open_sizes, config.critic_suit, (*config.critic, GROUP)) if has_critic else None
    suit, trunk, head = widths_of(start.tensors)
    sizes, outputs = (
        fields.input_sizes(rules, start.header.encoding_version),
        len(start.tensors["output.weight"]),
    )
    model, critic = (
        ValueModel(sizes, suit, trunk[:-1], head, outputs).holding(start.tensors),
        part(PREFIX, start.tensors),
    )
    return model, Trunk(open_sizes, *widths_of(critic)[:2]).holding(critic) if has_critic and critic else None


def _is_compiled(agent: Agent) -> bool:
    """Whether it can play inside a kernel. A subclass may act in its own way."""
    return type(agent) is ValueNetwork or scripted_player(agent) is not None


def _draw_lineups(
    pool: Pool, current: ValueNetwork, rules: Rules, rng: np.random.Generator
) -> tuple[list[Agent], Ints]:
    """One round's members, and (L, seats) lineups of them. The first, the learner, is in each."""
    # A single past self for a round keeps the networks in play few enough to stay in the cache.
    names = [SELF, PAST, *pool.agents]
    is_seated = pool.opponents | pool.partners
    members = [pool.agent(name, rng, current) if name in is_seated else current for name in names]

    def drawn(shares: dict[str, float]) -> Ints:
        return rng.choice([names.index(name) for name in shares], size=(_LINEUPS, 1), p=list(shares.values()))

    seats, own = np.arange(rules.players), rng.integers(rules.players, size=(_LINEUPS, 1))
    lineups = np.where((seats - own) % rules.teams == 0, drawn(pool.partners), drawn(pool.opponents))
    return members, np.where(seats == own, 0, lineups)


def _players(current: ValueNetwork, critic: Packed, members: list[Agent], lineups: Ints) -> Players:
    """Compiled members, as kernels know them."""
    networks = list(dict.fromkeys(each for each in (current, *members) if isinstance(each, ValueNetwork)))
    packed, indices = pack([network.packed for network in networks])
    by_member = [
        indices[networks.index(agent)] if isinstance(agent, ValueNetwork) else scripted_player(agent)
        for agent in members
    ]
    return Players(packed, critic, np.array(by_member), lineups)


def _gather_part(
    rules: Rules,
    players: Players,
    settings: GatherSettings,
    new: Decisions,
    tricks: Tricks,
    number: int,
    seed: int,
) -> None:
    """Fill one chunk of `new`, and its room in `tricks`."""
    rows, room = (slice(number * size, (number + 1) * size) for size in (_CHUNK, _TRICKS_A_DECISION * _CHUNK))
    parts = Decisions._make(array[rows] for array in new), Tricks._make(array[room] for array in tricks)
    gather(rulebook(rules), tuning_for(rules), players, settings, seed, *parts)
