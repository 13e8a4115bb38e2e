"""Fitting a belief network to the true holders of the unseen cards, by their log loss."""

import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from spades_agents.belief import features
from spades_agents.belief.features import SETS, Features, add_logits
from spades_agents.belief.network import KIND, BeliefNetwork, dense_layers, embed, tensor_shapes
from spades_agents.belief.unseen import Matrix, balance
from spades_agents.loading.loader import Loader
from spades_agents.loading.weights import Header
from spades_env.cards import CARDS, SUITS
from spades_env.engine.bits import count, has, lowest, without_lowest
from spades_env.engine.jit import kernel, stack
from spades_env.engine.suits import suit_of
from spades_env.engine.table import MAX_SEATS, Rulebooks, rulebook
from spades_env.errors import InputError
from spades_training.beliefs.games import Examples, Games
from spades_training.beliefs.recipe import BeliefRecipe
from spades_training.muon import Muon
from spades_training.precision import compute_dtype

Floats = NDArray[np.float32]
_WARM_UP = 0.02
_TOLERANCE = 0.05
"""In cards: how closely a view's probabilities are fitted to the sizes of the hands."""


def train_beliefs(
    recipe: BeliefRecipe, report: Callable[[float, float], object] | None = None
) -> BeliefNetwork:
    """Train a belief network.

    Args:
        recipe: The games to learn from, and the settings.
        report: Called after each round with the share of the run done, and the round's log loss a card.

    Returns:
        The network, with float16 weights. `save_weights(path, network.tensors, network.header)` stores it.
    """
    rng, book = np.random.default_rng(recipe.seed), rulebook(recipe.rules)
    learner = _Learner(recipe, rng)
    with Loader() as loader:
        agents = {name: loader.load(name, recipe.rules) for name in {recipe.agent: 0} | recipe.others}
        games = Games(recipe, agents, rng)
        for done in range(games.rounds):
            examples, losses = games.play(), []
            for start in range(0, size := len(examples.held), recipe.batch_size):
                progress = (done + start / size) / games.rounds
                rate = recipe.learning_rate * min(progress / _WARM_UP + 0.05, 1 - progress)
                batch = Examples._make(part[start : start + recipe.batch_size] for part in examples)
                losses.append(learner.learn(batch, book, rate))
            if not math.isfinite(loss := float(np.mean(losses))):
                raise InputError("The loss is no longer finite. Lower the recipe's learning_rate.")
            if report:
                report((done + 1) / games.rounds, loss)
    tensors = {name: weight.detach().half().numpy() for name, weight in learner.weights.items()}
    return BeliefNetwork(tensors, Header(KIND, recipe.rules, features.NAME, features.VERSION))


class _Learner:
    """Torch has the dense layers. The embedding and the loss are kernels, which are several times faster."""

    def __init__(self, recipe: BeliefRecipe, rng: np.random.Generator) -> None:
        self._dtype = compute_dtype(recipe.precision)
        self.weights: dict[str, Tensor] = {}
        for name, shape in tensor_shapes(recipe.rules, recipe.width).items():
            spread = {"embedding": 0.05, "output": 0.005}.get(name, (len(shape) - 1) / math.sqrt(shape[0]))
            self.weights[name] = torch.tensor(rng.normal(0, spread, shape), dtype=torch.float32)
        self._embedding = self.weights["embedding"]
        self._embedding.grad = torch.zeros_like(self._embedding)
        self._dense = {name: w.requires_grad_() for name, w in self.weights.items() if name != "embedding"}
        self._optimizers = (
            Muon(self._dense.values(), recipe.learning_rate, self._dtype),
            torch.optim.Adam([self._embedding], betas=(0.9, 0.99), fused=True),
        )

    def learn(self, batch: Examples, book: Rulebooks, rate: float) -> float:
        """One step of the optimizers. Returns the log loss a card before it."""
        sums = torch.zeros(len(batch.held), SUITS, self._embedding.shape[1])
        embed(batch.features, self._embedding.numpy(), sums.numpy())
        inputs = sums.to(self._dtype).requires_grad_()
        outputs = dense_layers(inputs, {k: w.to(self._dtype) for k, w in self._dense.items()}, torch.relu)
        slopes = torch.zeros(outputs.shape)
        shares = np.empty((MAX_SEATS, CARDS))
        loss = _log_loss(book, batch, outputs.detach().float().numpy(), shares, slopes.numpy())
        outputs.backward(slopes.to(self._dtype))
        assert inputs.grad is not None and self._embedding.grad is not None
        by_suit = inputs.grad.float()
        _embedding_gradient(
            batch.features, by_suit.numpy(), by_suit.sum(1).numpy(), self._embedding.grad.zero_().numpy()
        )
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = rate
            optimizer.step()
        self._optimizers[0].zero_grad()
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
