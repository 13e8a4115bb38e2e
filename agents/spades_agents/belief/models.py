"""Users' belief models: finding one by name, and checking its answers."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeAlias, TypeGuard, cast

import numpy as np
from numpy.typing import ArrayLike

from spades_agents.belief.network import KIND, BeliefNetwork, pretrained_beliefs
from spades_agents.belief.unseen import BatchedBeliefs, Matrix, Unseen
from spades_agents.faults import blaming
from spades_agents.loading.loader import Named, load, spec_in
from spades_agents.loading.specs import is_reference
from spades_agents.loading.weights import read_weights
from spades_env.errors import InputError, unknown
from spades_env.game.state import View

BeliefModel: TypeAlias = Callable[[View], ArrayLike]
"""From a view to (seats, 52) probabilities, as `spades_agents.beliefs`."""
BeliefsLike: TypeAlias = BeliefModel | Named

_CERTAIN = 1e-6
_ROUNDING = 0.01
"""How far a card's probabilities may be from adding up. It allows for float16."""


def uniform_beliefs(view: View) -> Matrix:
    """The most even probabilities that agree with the view: they read nothing into bids or plays."""
    return _uniform(view).probabilities()


def _uniform(view: View) -> Unseen:
    unseen = Unseen(view)
    unseen.fit(np.ones((view.rules.players + 1, len(unseen.copies))))
    return unseen


_NAMED: dict[str, Callable[[], BeliefModel]] = {
    "learned": pretrained_beliefs,
    "uniform": lambda: uniform_beliefs,
}


def load_beliefs(spec: BeliefsLike) -> BeliefModel:
    """The belief model that `spec` names.

    Args:
        spec: `learned`, `uniform`, a belief network's weights file or run folder, an agent that has
            `beliefs(view)`, or `module:attribute`. The attribute, or `spec` itself, is a function of a view,
            or a class whose instances are.
    """
    named, found = spec_in(spec), cast(Any, spec)
    if named is not None:
        text = named.text.strip()
        if not isinstance(spec, os.PathLike) and text.lower() in _NAMED:
            return _NAMED[text.lower()]()
        if (
            named.kind == "file"
            and not named.options
            and read_weights(Path(named.name).expanduser())[1].kind == KIND
        ):
            return BeliefNetwork.load(Path(named.name).expanduser())
        if named.kind in ("file", "built-in"):
            if model := getattr(load(named), "beliefs", None):
                return model
            raise InputError(f"{text:.200} is an agent with no beliefs(view), and not a belief network.")
        if named.kind != "code" and (os.sep in text or "." in text) and not is_reference(text):
            raise InputError(f"There is no weights file at {text:.200}.")
        if not is_reference(text):
            raise unknown("belief model", text, [*_NAMED, "FILE.safetensors", "module:attribute"])
    with blaming(f"While it was being loaded, the belief model {named.text if named else spec!r:.80}"):
        found = named.imported() if named else found
        if isinstance(found, type):
            found = found(**(named.options if named else {}))
        elif named:
            found = named.bound()
    if not callable(found):
        shown = named.text if named else spec
        raise InputError(f"{shown!r:.80} is not a belief model: that is a function from a view to an array.")
    return found


def ask(model: BeliefModel, view: View) -> Unseen:
    """A model's beliefs, checked, and rescaled to agree with the sizes of the hands.

    Raises:
        InputError: If the answer is no array of probabilities, or contradicts what the seat knows.
    """
    if _is_batched(model):
        return model.fitted([view])[0]
    if model is uniform_beliefs:
        return _uniform(view)
    who = f"The belief model {getattr(model, '__name__', type(model).__name__)}"
    with blaming(who):
        answer = model(view)
    unseen = Unseen(view)
    try:
        weights = _weights(_as_array(answer, unseen), unseen, view)
    except InputError as error:
        raise InputError(f"{who}, asked for seat {view.seat}'s view, {error}") from None
    if not unseen.fit(weights):
        raise InputError(
            f"{who} rules out every deal that gives each seat the number of cards that it holds."
        )
    return unseen


def ask_many(model: BeliefModel, views: Sequence[View]) -> list[Unseen]:
    """Like `ask` for each view, with one call of a built-in network for all."""
    return model.fitted(views) if _is_batched(model) else [ask(model, view) for view in views]


def _is_batched(model: BeliefModel) -> TypeGuard[BatchedBeliefs]:
    """A subclass may answer in its own way."""
    return isinstance(model, BatchedBeliefs) and type(model).__call__ is BatchedBeliefs.__call__


def _as_array(answer: object, unseen: Unseen) -> Matrix:
    wanted = f"It must return an array of shape {unseen.known.shape}: by seat, then by card."
    try:
        given = np.array(answer, np.float64)
    except (TypeError, ValueError, RuntimeError, OverflowError):
        given = np.zeros(())
    if given.shape != unseen.known.shape:
        raise InputError(f"returned {f'shape {given.shape}' if given.ndim else repr(answer)[:60]}. {wanted}")
    return given


def _weights(given: Matrix, unseen: Unseen, view: View) -> Matrix:
    """(seats + 1, 52): the answer's part for the unseen cards, with what it leaves for the stock."""
    rules, extra = view.rules, given - unseen.known
    for wrong, why in (
        (~np.isfinite(given) | (given < -_CERTAIN), "which is no probability"),
        ((unseen.known > 0) & (extra < -_CERTAIN), "but the view shows that it holds that card"),
        (~unseen.allowed & (extra > _CERTAIN), "but the view rules that out"),
    ):
        for seat, card in np.argwhere(wrong).tolist() if wrong.any() else ():
            name = rules.pack.name(card) if card in rules.pack.cards else f"card {card}"
            raise InputError(f"put {given[seat, card]:.3g} on seat {seat} holding the {name}, {why}.")
    extra = np.where(unseen.allowed, extra.clip(0), 0)
    rest = unseen.copies - extra.sum(axis=0)
    for card in np.flatnonzero((rest < -_ROUNDING) | ((rest > _ROUNDING) & (not unseen.has_stock))).tolist():
        raise InputError(
            f"gave the {rules.pack.name(card)} {given[:, card].sum():.3g} over all seats, "
            f"which should add up to {'at most ' * unseen.has_stock}{rest[card] + given[:, card].sum():g}."
        )
    return np.vstack([extra, rest.clip(0)])
