"""The playout learner's rounds: gather decisions with the averaged network while the live one learns."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from spades_agents.compiled.rollouts import HEURISTIC
from spades_agents.network import ValueNetwork, fields
from spades_agents.scripted.tuning import tuning_for
from spades_agents.weights import Header
from spades_env.engine.table import rulebook
from spades_env.errors import InputError
from spades_training.learner import State
from spades_training.playout.gather import Decisions, GatherSettings, gather
from spades_training.playout.lineups import check_pool, draw_lineups
from spades_training.playout.model import ValueModel, playout_loss
from spades_training.playout.optimizer import Optimizer
from spades_training.playout.replay import Replay, empty_decisions
from spades_training.playout.results import Shaping
from spades_training.pool import Pool
from spades_training.precision import autocast, compute_dtype
from spades_training.ranks import Ranks
from spades_training.recipe import Recipe

_CHUNK = 1024
"""Decisions in one thread's task. Fixed, so that the result doesn't depend on the number of threads."""
_SNAPSHOTS_A_RUN = 25
_WARM_UP_STEPS = 50
_IMITATION_POINTS = 25.0


class PlayoutLearner:
    def __init__(self, recipe: Recipe, pool: Pool, ranks: Ranks) -> None:
        check_pool(pool)
        self._recipe, self._config, self._pool, self._ranks = recipe, recipe.playout, pool, ranks
        self.round_size = self._config.round_size
        native = compute_dtype(self._config.precision, recipe.device) == torch.bfloat16
        self._dtype = torch.bfloat16 if ranks.share(bytes([native]))[0] else torch.float32
        self._model = _first_model(recipe, pool).to(recipe.device)
        muon = self._config.optimizer == "muon"
        self._optimizer = Optimizer(self._model, muon, self._config.weight_decay, self._dtype)
        ranks.adopt(self._optimizer.weights)
        self._average = self._optimizer.weights.clone()
        self._replay = Replay(recipe.rules, self._config)
        self._rounds, self._snapshots = torch.zeros((), dtype=torch.int64), torch.zeros((), dtype=torch.int64)
        # Freeing one large block makes glibc keep freed memory, rather than fault it in again at each step.
        np.empty(30 << 20, np.uint8)
        # The other threads gather: one keeps up with several of them.
        torch.set_num_threads(max(1, (recipe.threads or 1) // 4))

    def advance(self, progress: float) -> tuple[int, dict[str, float]]:
        config, rules = self._config, self._recipe.rules
        rng = np.random.default_rng([self._recipe.seed, self._ranks.rank, int(self._rounds)])
        self._rounds += 1
        self._pool.move_on(progress)
        current = self.agent()
        settings = self._settings(progress)
        if settings.scripted:
            nets, lineups = current._packed, np.full((1, rules.players), HEURISTIC)
        else:
            if progress * _SNAPSHOTS_A_RUN >= self._snapshots:
                self._snapshots.fill_(int(progress * _SNAPSHOTS_A_RUN) + 1)
                self._pool.remember(current)
            nets, lineups = draw_lineups(self._pool, current, rules, rng)
        new = empty_decisions(rules, config.round_size, config.candidates)
        parts = [slice(start, start + _CHUNK) for start in range(0, config.round_size, _CHUNK)]
        chunks = [Decisions(new.positions[part], new.actions[part], new.results[part]) for part in parts]
        seeds = rng.integers(2**63, size=len(chunks)).tolist()
        rate = self._learning_rate(progress)
        with ThreadPoolExecutor(self._recipe.threads) as threads:
            learning = threads.submit(self._learn, rate, 1 if settings.scripted else config.reuse, rng)
            tasks = [
                threads.submit(
                    gather, rulebook(rules), tuning_for(rules), nets, lineups, settings, seed, chunk
                )
                for seed, chunk in zip(seeds, chunks, strict=True)
            ]
        for task in tasks:
            task.result()
        self._replay.add(new)
        self._ranks.check_agreed(self._optimizer.weights)
        return config.round_size, {"loss": learning.result(), "learning_rate": rate}

    def _settings(self, progress: float) -> GatherSettings:
        config = self._config
        shared = config.smoothing, config.temperature, config.explore, Shaping(**config.shaping)
        if config.target == "imitation":
            return GatherSettings(True, True, _IMITATION_POINTS, 0.0, *shared)
        if self._recipe.init is not None or progress >= config.scripted:
            return GatherSettings(False, False, 0.0, config.winning, *shared)
        # Points are less noisy than winning chances, so they come first.
        done = progress / config.scripted
        return GatherSettings(True, False, config.guidance * (1 - done) ** 2, config.winning * done, *shared)

    def _learning_rate(self, progress: float) -> float:
        config = self._config
        shares = {0.0: 1.0, 1.0: config.final_learning_rate}
        if self._recipe.init is None and config.scripted and config.target == "playouts":
            shares[config.scripted] = config.handover_learning_rate
        corners = np.array(sorted(shares.items()))
        return config.learning_rate * float(np.interp(progress, corners[:, 0], corners[:, 1]))

    def _learn(self, rate: float, reuse: int, rng: np.random.Generator) -> float:
        config, optimizer, device = self._config, self._optimizer, self._recipe.device
        losses = []
        for batch in self._replay.batches(config.batch_size, reuse, rng):
            positions, actions, results = (tensor.to(device) for tensor in batch)
            with autocast(self._dtype, device):
                predicted = self._model(positions, actions)
            loss = playout_loss(predicted, results, actions[..., 0] > 0, config.noise_weighting)
            gradient = optimizer.gradient(loss)
            self._ranks.average(gradient)
            optimizer.step(gradient, rate * min(1, (int(optimizer.steps) + 1) / _WARM_UP_STEPS))
            self._average.lerp_(optimizer.weights, 1 / (1 + config.averaging * int(optimizer.steps)))
            losses.append(loss.item())
        return sum(losses) / max(len(losses), 1)

    def agent(self) -> ValueNetwork:
        parts = self._optimizer.by_parameter(self._average.to("cpu", copy=True))
        tensors = {name: part.numpy() for name, part in zip(self._model.state_dict(), parts, strict=True)}
        return ValueNetwork(tensors, Header("values", self._recipe.rules, fields.NAME, fields.VERSION))

    def state(self) -> State:
        """The replay buffer is left out: it is large, and refills in a few minutes."""
        optimizer = self._optimizer
        return {
            "weights": optimizer.weights,
            "average": self._average,
            "mean": optimizer.mean,
            "squares": optimizer.squares,
            "steps": optimizer.steps,
            "rounds": self._rounds,
            "snapshots": self._snapshots,
        }

    def restore(self, state: State) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])


def _first_model(recipe: Recipe, pool: Pool) -> ValueModel:
    if recipe.init is None:
        return ValueModel(recipe.rules, recipe.playout.trunk, recipe.playout.head)
    start = pool.loader.load(recipe.init)
    if not isinstance(start, ValueNetwork):
        raise InputError(f"init: {recipe.init} is not a network of the playout learner, such as pretrained.")
    start.check_rules(recipe.rules)
    trunk, head = ([len(bias) for _, bias in part] for part in (start._layers.trunk, start._layers.head))
    model = ValueModel(recipe.rules, trunk[:-1], head)
    model.load_state_dict({name: torch.tensor(start.tensors[name]) for name in model.state_dict()})
    return model
