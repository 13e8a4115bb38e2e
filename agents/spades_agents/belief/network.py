"""The belief network, without torch."""

import functools
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from spades_agents.belief.features import (
    LIST_LENGTH,
    LISTS,
    NAME,
    SETS,
    VERSION,
    Features,
    add_logits,
    describe,
    feature_count,
)
from spades_agents.belief.unseen import BatchedBeliefs, Matrix
from spades_agents.loading.weights import Header, Tensors, check_fit, read_weights
from spades_env.cards import CARDS, SPADES, SUITS
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints, Rulebooks, Tables, rulebook, seat_after
from spades_env.errors import InputError
from spades_env.rules import Rules

KIND = "beliefs"
_TABLE_AND_BIDDING = (
    *("players", "teams", "hand_size", "decks", "has_draw"),
    *("bidding", "nil", "blind_nil", "nil_pass", "first_trick"),
)
_MOST_LOGIT = 12.0


class BeliefNetwork(BatchedBeliefs):
    """A belief model: call it with a view for what `spades_agents.beliefs` returns.

    Args:
        tensors: Its weights, as `read_weights` gives them. `BeliefNetwork.load` reads a file.
        header: The rules and features that they were trained for.
    """

    def __init__(self, tensors: Tensors, header: Header) -> None:
        if header.kind != KIND:
            raise InputError(f"These weights are of the kind {header.kind!r:.40}, not of a belief network.")
        if (header.encoding, header.encoding_version) != (NAME, VERSION):
            raise InputError(
                f"These weights are for encoding {header.encoding!r} version {header.encoding_version}, "
                f"but this release's belief networks read {NAME!r} version {VERSION}."
            )
        check_learnable(header.rules)
        embedding = np.shape(tensors.get("embedding", ()))
        for name, shape in tensor_shapes(header.rules, embedding[-1] if embedding else 1).items():
            if (found := np.shape(tensors.get(name, ()))) != shape:
                raise InputError(f"The belief network's {name} should have shape {shape}, not {found}.")
        self.tensors, self.header = tensors, header
        self._weights = {name: tensor.astype(np.float32) for name, tensor in tensors.items()}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """The belief network in a weights file or a run folder. Reading one never runs code."""
        tensors, header = read_weights(path)
        try:
            return cls(tensors, header)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def __reduce__(self) -> tuple[Any, ...]:
        return BeliefNetwork, (self.tensors, self.header)

    def misfit(self, rules: Rules) -> str | None:
        """Why it can't read a game by these rules, in words. None if it can."""
        return _misfit(self.header.rules, rules)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if it has a `misfit`. Warn if the rules differ only in other ways."""
        if reason := self.misfit(rules):
            raise InputError(f"The belief network can't read this game: {reason}.")
        check_fit(self.header.rules, rules)

    def weights(self, rules: Rules, tables: Tables, rows: Ints, seats: Ints) -> Matrix:
        """Return (n, seats, 52) odds that each seat holds each card, as `seats` at `tables[rows]` judge."""
        if rules is not self.header.rules:
            self.check_rules(rules)
        # The inputs have no room for a hand's end, where nothing is unseen anyway.
        has_unseen = tables["plays"][rows] < CARDS - np.bitwise_count(tables["hand"][rows, seats])
        odds = np.ones((len(rows), rules.players, CARDS))
        if has_unseen.any():
            odds[has_unseen] = self._odds(rules, tables, rows[has_unseen], seats[has_unseen])
        return odds

    def _odds(self, rules: Rules, tables: Tables, rows: Ints, seats: Ints) -> Matrix:
        book, embedding = rulebook(rules), self._weights["embedding"]
        sets = np.empty((len(rows), rules.players, SETS), np.int64)
        lists = np.empty((len(rows), LISTS, LIST_LENGTH), np.int16)
        _describe(tables, book, rows, seats, lists, sets)
        sums = np.zeros((len(rows), SUITS, embedding.shape[1]), np.float32)
        embed(lists, embedding, sums)
        logits = np.zeros((len(rows), rules.players, CARDS))
        with np.errstate(all="ignore"):  # `fitted` refuses an overflow
            outputs = dense_layers(sums, self._weights, lambda values: np.maximum(values, 0))
            _logits(book, seats, sets, outputs, logits)
        return np.where(np.isfinite(logits), np.exp(logits.clip(-_MOST_LOGIT, _MOST_LOGIT)), np.nan)


@functools.cache
def pretrained_beliefs() -> BeliefNetwork:
    """The belief network for the standard game that comes with the package."""
    return BeliefNetwork.load(Path(__file__).with_name("beliefs.safetensors"))


def check_learnable(rules: Rules) -> None:
    """Refuse rules under which an unseen card may be anywhere but, once, in another seat's hand."""
    if rules.decks > 1 or rules.blind_nil or len(rules.deck) != rules.players * rules.hand_size:
        raise InputError("A belief network needs rules with one deck, all of it dealt, and no blind nil.")


@functools.lru_cache(maxsize=64)
def _misfit(trained: Rules, asked: Rules) -> str | None:
    for field in _TABLE_AND_BIDDING:
        if getattr(trained, field) != getattr(asked, field):
            return f"it was trained with {field}={getattr(trained, field)}, not {getattr(asked, field)}"
    is_same_deck = trained.deck == asked.deck and trained.pack.trumps == asked.pack.trumps
    return None if is_same_deck else "it was trained with another deck"


def tensor_shapes(rules: Rules, width: int) -> dict[str, tuple[int, ...]]:
    """A network's tensors by name. Matrices are (inputs, outputs)."""
    matrices = ("from_sides", "from_spades", "context", "first", "second")
    return {
        "embedding": (feature_count(rules.players), width),
        **dict.fromkeys(matrices, (width, width)),
        **dict.fromkeys(("context_bias", "first_bias", "second_bias"), (width,)),
        "output": (width, (rules.players - 1) * SETS),
    }


def dense_layers(sums: Any, weights: Mapping[str, Any], relu: Callable[[Any], Any]) -> Any:
    """From (N, SUITS, width) embeddings to (N, SUITS, outputs), in numpy or in torch.

    All suits go through the same layers, and learn of each other through one context vector.
    """
    suits = relu(sums)
    pooled = suits[:, :SPADES].mean(1) @ weights["from_sides"] + suits[:, SPADES] @ weights["from_spades"]
    context = relu(pooled + weights["context_bias"]) @ weights["context"] + weights["first_bias"]
    hidden = relu(suits @ weights["first"] + context[:, None])
    return (suits + relu(hidden @ weights["second"] + weights["second_bias"])) @ weights["output"]


@kernel
def embed(lists: Features, embedding: NDArray[np.float32], sums: NDArray[np.float32]) -> None:
    """For N positions, add the embeddings of each suit's features and the table's to that suit's `sums`."""
    for position in range(len(lists)):
        for row in range(LISTS - 1, -1, -1):
            total, on = sums[position, row % SUITS], lists[position, row]
            for place in range(1, on[0] + 1):
                part = embedding[np.uint16(on[place])]
                for column in range(len(total)):
                    total[column] += part[column]
            for suit in range(1, SUITS if row == SUITS else 0):
                for column in range(len(total)):
                    sums[position, suit, column] = total[column]


@kernel
def _describe(tables: Tables, books: Rulebooks, rows: Ints, seats: Ints, lists: Features, sets: Ints) -> None:
    for index in range(len(rows)):
        describe(tables[rows[index]], books[0], seats[index], lists[index], sets[index])


@kernel
def _logits(books: Rulebooks, seats: Ints, sets: Ints, outputs: NDArray[np.float32], logits: Matrix) -> None:
    for index in range(len(seats)):
        for steps in range(1, books[0].players):
            holder = seat_after(books[0], seats[index], steps)
            add_logits(books[0], sets[index], outputs[index], steps, logits[index, holder])
