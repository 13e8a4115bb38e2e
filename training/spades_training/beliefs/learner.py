"""Fitting a belief network to the true holders of the unseen cards, by their log loss."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spades_agents.belief import features, load_beliefs
from spades_agents.belief.features import SETS, Features, add_logits
from spades_agents.belief.network import (
    KIND,
    BeliefNetwork,
    check_learnable,
    dense_layers,
    embed,
    tensor_shapes,
)
from spades_agents.belief.unseen import Matrix, balance
from spades_agents.loading.weights import Header
from spades_env.cards import CARDS, SUITS
from spades_env.engine.bits import count, has, lowest, without_lowest
from spades_env.engine.jit import kernel, stack
from spades_env.engine.suits import suit_of
from spades_env.engine.table import MAX_SEATS, Rulebooks, rulebook
from spades_env.errors import InputError
from spades_training.beliefs.games import Examples, Lessons
from spades_training.learner import Learner, State, part, prefixed
from spades_training.optim import Muon, compute_dtype
from spades_training.pool import Pool
from spades_training.recipe import Recipe

Floats = NDArray[np.float32]
_WARM_UP = 40
"""Batches over which the learning rate rises."""
_TOLERANCE = 0.05
"""In cards: how closely a view's probabilities are fitted to the sizes of the hands."""


class BeliefLearner(Learner):
    """Torch has the dense layers. The embedding and the loss are kernels, which are several times faster."""

    def __init__(self, recipe: Recipe, pool: Pool) -> None:
        check_learnable(recipe.rules)
        self._recipe, self._config = recipe, recipe.beliefs
        config, rng = recipe.beliefs, np.random.default_rng(recipe.seed)
        self.round_size, self._rounds = config.tables * config.views_per_hand, 0
        self._lessons = Lessons(
            recipe, {name: pool.load("beliefs", name) for name in (config.agent, *config.others)}
        )
        self._weights: dict[str, Tensor] = {}
        for name, shape in tensor_shapes(recipe.rules, config.width).items():
            spread = {"embedding": 0.05, "output": 0.005}.get(name, (len(shape) - 1) / math.sqrt(shape[0]))
            self._weights[name] = torch.tensor(rng.normal(0, spread, shape), dtype=torch.float32)
        if recipe.init is not None:
            start = load_beliefs(recipe.init)
            if not isinstance(start, BeliefNetwork):
                raise InputError(f"init: {recipe.init} is not a belief network, such as learned.")
            start.check_rules(recipe.rules)
            pool.inherit(start.header.trained_with or ())
            self._weights = {name: torch.tensor(start.tensors[name]).float() for name in self._weights}
        self._header = Header(KIND, recipe.rules, features.NAME, features.VERSION, trained_with=pool.met)
        self._embedding, self._dtype = self._weights["embedding"], compute_dtype(config.precision)
        self._dense = {name: w.requires_grad_() for name, w in self._weights.items() if name != "embedding"}
        self._optimizer = Muon(self._weights.values(), 0.0, self._dtype, matrices=self._dense.values())

    def advance(self, progress: float) -> dict[str, float]:
        """Play a hand at every table, and learn once from each view. The loss is from before it did."""
        recipe, config = self._recipe, self._config
        examples = self._lessons.play(self._rounds, np.random.default_rng([recipe.seed, 1, self._rounds]))
        losses, rate = [], 0.0
        for start in range(0, self.round_size, config.batch_size):
            done = progress + start / (recipe.steps or math.inf)
            seen = self._rounds * self.round_size + start
            rate = config.learning_rate * max(0, min(seen / config.batch_size / _WARM_UP + 0.05, 1 - done))
            batch = Examples._make(each[start : start + config.batch_size] for each in examples)
            losses.append(self._learn(batch, rulebook(recipe.rules), rate))
        self._rounds += 1
        return {"loss": float(np.mean(losses)), "learning_rate": rate}

    def network(self) -> BeliefNetwork:
        """With float16 weights."""
        return BeliefNetwork(
            {name: w.detach().half().numpy() for name, w in self._weights.items()}, self._header
        )

    def state(self) -> State:
        """The games in progress are left out: a resumed run starts new ones."""
        return prefixed("weights/", self._weights) | prefixed("optimizer/", self._optimizer.moments())

    def restore(self, state: State, steps: int) -> None:
        """Go on from what `state` gave."""
        self._rounds = steps // self.round_size
        for name, weight in self._weights.items():
            weight.detach().copy_(state[f"weights/{name}"])
        self._optimizer.restore(part("optimizer/", state))

    def _learn(self, batch: Examples, book: Rulebooks, rate: float) -> float:
        """One step of the optimizer. Returns the log loss a card before it."""
        sums = torch.zeros(len(batch.held), SUITS, self._embedding.shape[1])
        embed(batch.features, self._embedding.numpy(), sums.numpy())
        inputs = sums.to(self._dtype).requires_grad_()
        outputs = dense_layers(inputs, {k: w.to(self._dtype) for k, w in self._dense.items()}, torch.relu)
        slopes = torch.zeros(outputs.shape)
        shares = np.empty((MAX_SEATS, CARDS))
        loss = _log_loss(book, batch, outputs.detach().float().numpy(), shares, slopes.numpy())
        outputs.backward(slopes.to(self._dtype))
        assert inputs.grad is not None
        by_suit, self._embedding.grad = inputs.grad.float(), (gradient := torch.zeros_like(self._embedding))
        _embedding_gradient(batch.features, by_suit.numpy(), by_suit.sum(1).numpy(), gradient.numpy())
        self._optimizer.param_groups[0]["lr"] = rate
        self._optimizer.step()
        self._optimizer.zero_grad()
        return loss


@kernel
def _log_loss(books: Rulebooks, batch: Examples, outputs: Floats, shares: Matrix, slopes: Floats) -> float:
    """The mean log loss a card. The gradient of its sum goes to `slopes`.

    Fitting the probabilities to the hands' sizes minimizes this same loss over one bias for each seat, so the
    gradient is that of a plain softmax, at the fitted probabilities.
    """
    rules, total, cards_in_all = books[0], 0.0, 0
    logits, sizes = stack(CARDS, np.float64), stack(MAX_SEATS, np.int64)
    for view in range(len(outputs)):
        unseen = 0
        for steps in range(1, rules.players):
            unseen |= batch.held[view, steps]
        for steps in range(1, rules.players):
            for card in range(CARDS):
                logits[card] = 0
            add_logits(rules, batch.sets[view], outputs[view], steps, logits)
            sizes[steps - 1], cards = count(batch.held[view, steps]), unseen
            for column in range(count(unseen)):
                card, cards = lowest(cards), without_lowest(cards)
                weight = math.exp(np.float32(logits[card]))
                shares[steps - 1, column] = weight * has(batch.possible[view, steps], card)
        balance(shares, sizes, rules.players - 1, count(unseen), _TOLERANCE)
        likelihood, errors = 1.0, logits
        for steps in range(1, rules.players):
            cards = unseen
            for column in range(count(unseen)):
                card, cards = lowest(cards), without_lowest(cards)
                is_held = has(batch.held[view, steps], card)
                errors[card] = shares[steps - 1, column] - is_held
                likelihood *= shares[steps - 1, column] if is_held else 1.0
            for kind in range(SETS):
                cards = batch.sets[view, steps, kind]
                while cards:
                    card, cards = lowest(cards), without_lowest(cards)
                    slopes[view, suit_of(rules, card), (steps - 1) * SETS + kind] += errors[card]
        total, cards_in_all = total - math.log(likelihood), cards_in_all + count(unseen)
    return total / cards_in_all


@kernel
def _embedding_gradient(lists: Features, by_suit: Floats, by_table: Floats, gradient: Floats) -> None:
    for view in range(len(lists)):
        for row in range(SUITS + 1):
            slope, on = by_suit[view, row] if row < SUITS else by_table[view], lists[view, row]
            for place in range(1, on[0] + 1):
                total = gradient[np.uint16(on[place])]
                for column in range(len(total)):
                    total[column] += slope[column]
