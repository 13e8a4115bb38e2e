"""The network on the `slots` encoding: one forward pass for numpy, JAX and torch, whichever `xp` is.

Every suit goes through the same layers, and a trunk that sees all four tells each what the plan is. Arrays
may have any leading dimensions. Weights are a dict of (inputs, outputs) matrices, each with its `_bias`.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from spades_env.cards import CARDS, NIL, RANKS, SPADES, SUITS
from spades_env.encodings import as_encoding
from spades_env.rules import Rules

__all__ = ["CriticOutput", "PolicyOutput", "Widths", "critic", "policy"]

Array: TypeAlias = Any
Weights: TypeAlias = Mapping[str, Array]

_LAYOUT = as_encoding("slots").layout
_DIVISORS = {field.name: field.divisor for field in _LAYOUT.fields}
# Each is padded to a size that suits a GPU.
_SUIT_INPUTS, _HIDDEN_INPUTS, _TABLE_INPUTS = 240, 64, 256
_OUTPUTS, _SLOT_OUTPUTS = 16, 56
_TARGET = 500
_LOGITS_A_TRICK = 8
"""About how far `champion`'s second-best bid is below its best."""


class Widths(NamedTuple):
    """The widths of the layers for a suit and of the trunk, and the trunk's number of residual blocks."""

    suit: int
    trunk: int
    blocks: int

    @classmethod
    def of(cls, weights: Weights) -> "Widths":
        """The sizes that some weights claim. They fit only if they have all of its `shapes`."""
        suit, trunk = (math.prod(getattr(weights.get(f"{n}_bias"), "shape", ())) for n in ("suit", "trunk"))
        return cls(suit, trunk, sum(name.startswith("up") for name in weights) // 2)

    def shapes(self, is_critic: bool = False) -> dict[str, tuple[int, ...]]:
        """The shape of every tensor of a policy, or of a critic."""
        suit, trunk = self.suit, self.trunk
        matrices = {
            "suit": (_SUIT_INPUTS + _HIDDEN_INPUTS * is_critic, suit),
            "context": (_TABLE_INPUTS, suit),
            "token": (suit, suit),
            "trunk": (3 * suit + _TABLE_INPUTS, trunk),
            "out": (trunk, _OUTPUTS),
        }
        for block in range(self.blocks):
            matrices |= {f"up{block}": (trunk, 2 * trunk), f"down{block}": (2 * trunk, trunk)}
        if not is_critic:
            matrices |= {"head": (suit, suit), "plan": (trunk, suit), "head2": (suit, suit)}
            matrices["out_slots"] = (suit, _SLOT_OUTPUTS)
        return {**matrices, **{f"{name}_bias": shape[1:] for name, shape in matrices.items()}}


class PolicyOutput(NamedTuple):
    """What the policy makes of one seat's observation."""

    logits: Array
    """(66,) for the actions of `slots`, not yet masked."""
    holders: Array
    """(3, 4, 13) logits of which other seat holds each slot, laid out as `hidden_cards` is."""
    value: Array
    """The rest of the hand's worth to the seat's team, in hundreds of points."""
    trunk: Array
    """(units,) the trunk's features, for a head of your own."""


class CriticOutput(NamedTuple):
    """What the critic makes of a table with every hand open, for the team of the seat that observes it."""

    value: Array
    """The hand's worth, in hundreds of points: mostly its change in the chance to win, partly its margin."""
    tricks: Array
    """(4,) tricks still to be won by each seat, clockwise from the observer."""


def policy(xp: Any, weights: Weights, observation: Array) -> PolicyOutput:
    """Run the policy.

    Args:
        xp: The module `numpy`, `jax.numpy` or `torch`.
        weights: Arrays of that library, all of one floating type, in which it computes.
        observation: (..., 989) in the `slots` encoding, as int8 or float32.

    Returns:
        A `PolicyOutput`, with the observation's leading dimensions.
    """
    with _device_of(xp, observation):
        suits, trunk = _body(xp, weights, observation, [])
    head = _relu(_layer(weights, "head", suits) + _layer(weights, "plan", trunk)[..., None, :])
    slots = _output(xp, weights, "out_slots", _relu(_layer(weights, "head2", head)))
    out, lead = _output(xp, weights, "out", trunk), trunk.shape[:-1]
    logits = xp.concat([slots[..., :RANKS].reshape(*lead, CARDS), out[..., : RANKS + 1]], axis=-1)
    holders = slots[..., RANKS : 4 * RANKS].reshape(*lead, SUITS, 3, RANKS).swapaxes(-3, -2)
    return PolicyOutput(logits, holders, out[..., RANKS + 1], trunk)


def for_forced_bids(xp: Any, logits: Array, masks: Array, trained: Rules) -> Array:
    """Where the rules forbid low bids that training allowed, make the logits fall from the best count up.

    A policy never learned to rank the bids that are far too high, and would pick among them at random.
    """
    if trained.bidding != "free" or trained.min_team_bid > 1:
        return logits
    counts = logits[..., NIL + 1 :]
    over = _range(xp, 0, RANKS - 1) - counts.argmax(-1)[..., None]
    is_forced = (over > 0) & (masks[..., NIL + 1 : NIL + 2] == 0)
    falling = counts.max(-1)[..., None] - _LOGITS_A_TRICK * over
    return xp.concat([logits[..., : NIL + 1], xp.where(is_forced, falling, counts)], axis=-1)


def critic(xp: Any, weights: Weights, observation: Array, hidden: Array) -> CriticOutput:
    """Run the critic, which also takes the (..., 3, 4, 13) `hidden_cards`. The rest is as for `policy`."""
    with _device_of(xp, observation):
        by_suit = xp.asarray(hidden, dtype=xp.float32).swapaxes(-3, -2)
        trunk = _body(xp, weights, observation, [by_suit, _one_hot(xp, by_suit.sum(-1), 0, 6)])[1]
    out = _output(xp, weights, "out", trunk)
    return CriticOutput(out[..., 0], out[..., 1:5])


def _body(xp: Any, weights: Weights, observation: Array, hidden: list[Array]) -> tuple[Array, Array]:
    """(..., 4, suit) features of the suits, and (..., trunk) of the whole."""
    seen, lead, kind = _whole_numbers(xp, observation), observation.shape[:-1], weights["suit"].dtype
    suits = _joined(xp, _suit_inputs(xp, seen), (*lead, SUITS), _SUIT_INPUTS)
    if hidden:
        suits = xp.concat([suits, _joined(xp, hidden, (*lead, SUITS), _HIDDEN_INPUTS)], axis=-1)
    table = _joined(xp, _table_inputs(xp, seen), lead, _TABLE_INPUTS)
    suits, table, led = (xp.asarray(each, dtype=kind) for each in (suits, table, seen["led"]))

    suits = _relu(_layer(weights, "suit", suits) + _layer(weights, "context", table)[..., None, :])
    suits = _relu(_layer(weights, "token", suits))
    pooled = [
        suits[..., SPADES, :],
        suits[..., :SPADES, :].sum(-2) / 2,
        (suits * led[..., None]).sum(-2),
        table,
    ]
    trunk = _layer(weights, "trunk", xp.concat(pooled, axis=-1))
    for block in range(Widths.of(weights).blocks):
        wide = _relu(_layer(weights, f"up{block}", _normed(trunk)))
        trunk = trunk + _layer(weights, f"down{block}", wide)
    return suits, _normed(trunk)


def _whole_numbers(xp: Any, observation: Array) -> dict[str, Array]:
    seen = _LAYOUT.split(xp.asarray(observation, dtype=xp.float32))
    if "float" in str(observation.dtype):
        seen |= {name: xp.round(seen[name] * by) for name, by in _DIVISORS.items() if by > 1}
    return seen


def _suit_inputs(xp: Any, seen: Mapping[str, Array]) -> list[Array]:
    played, order, hand = seen["played"].swapaxes(-3, -2), seen["order"], seen["hand"]
    return [
        *(hand, played, seen["leads"], seen["winners"], seen["off_suit"], (order > 0) * (order + 3) / CARDS),
        *(seen["slot_held"], seen["slot_unseen"], seen["slot_trick"][..., 1:, :, :].swapaxes(-3, -2)),
        *(seen["slot_wins"], seen["slot_playable"], seen["voids"].swapaxes(-2, -1)),
        *(_one_hot(xp, hand.sum(-1), 0, 7), seen["slot_unseen"].sum(-1)[..., None] > _range(xp, 0, 9)),
        *(0 * seen["led"] + (_range(xp, 0, SPADES) == SPADES), seen["led"], played.sum(-1) / 4),
    ]


def _table_inputs(xp: Any, seen: Mapping[str, Array]) -> list[Array]:
    def by_team(seats: Array) -> Array:
        return seats[..., :2] + seats[..., 2:]

    bids, tricks, bags = (seen["bids"] * _range(xp, 1, RANKS + 1)).sum(-1) - 1, seen["tricks"], seen["bags"]
    left, in_trick = RANKS - tricks.sum(-1), seen["slot_trick"].sum((-3, -2, -1))
    needed = by_team(bids.clip(min=0) - tricks * (bids != 0))
    overtricks = (-needed).clip(min=0) + by_team(tricks * (bids == 0))
    scores = _scores(xp, seen)
    lead = scores[..., :1] - scores[..., 1:]
    return [
        *(_one_hot(xp, bids, -1, 9), _one_hot(xp, tricks, 0, 7), (bids == 0) & (tricks == 0)),
        *(
            _one_hot(xp, needed, -4, 9),
            _one_hot(xp, left[..., None] - needed, -1, 7),
            _one_hot(xp, left, 1, RANKS),
        ),
        *(_one_hot(xp, in_trick, 0, 3), _one_hot(xp, left - needed.clip(min=0).sum(-1), -2, 5)),
        *(seen["winning"], seen["dealer"], seen["broken"], seen["phase"][..., :1]),
        *(_one_hot(xp, bags, 0, 9), _one_hot(xp, bags + overtricks, 0, 11)),
        *(scores / _TARGET, (lead / 200).clip(-3, 3)),
        ((_TARGET - scores[..., None]) / 20 - _range(xp, 0, 11)).clip(0, 1),
        (lead / 20 - _range(xp, -8, 7)).clip(0, 1),
    ]


def _scores(xp: Any, seen: Mapping[str, Array]) -> Array:
    """(..., 2) scores as in a game to 500: a game to 300 is one to 500 that began at 200 all."""
    tens, short = seen["score_tens"], seen["to_target"]
    scores = 10 * tens + seen["score_ones"]
    target = 10 * xp.maximum((tens + short)[..., :1], (tens + short)[..., 1:])
    top = xp.maximum(scores[..., :1], scores[..., 1:])
    is_known = (short[..., :1] + short[..., 1:] > 0) & (top > -_TARGET)
    return scores + is_known * xp.maximum(_TARGET - target, -top.clip(min=0))


def _range(xp: Any, low: int, high: int) -> Array:
    return xp.arange(low, high + 1, dtype=xp.float32)


def _one_hot(xp: Any, numbers: Array, low: int, high: int) -> Array:
    return numbers[..., None].clip(low, high) == _range(xp, low, high)


def _joined(xp: Any, parts: Sequence[Array], lead: tuple[int, ...], width: int) -> Array:
    flat = [part.reshape(*lead, math.prod(part.shape[len(lead) :])) for part in parts]
    padding = xp.zeros((*lead, width - sum(part.shape[-1] for part in flat)), dtype=xp.float32)
    return xp.concat([*flat, padding], axis=-1)


def _layer(weights: Weights, name: str, inputs: Array) -> Array:
    rows = inputs.reshape(-1, inputs.shape[-1])  # one product, where numpy would make one for each table
    outputs = rows @ weights[name] + weights[f"{name}_bias"]
    return outputs.reshape(*inputs.shape[:-1], outputs.shape[-1])


def _output(xp: Any, weights: Weights, name: str, inputs: Array) -> Array:
    """A layer in at least 32 bits. In bfloat16, a trained policy's logits move in steps of a quarter."""
    if inputs.dtype.itemsize >= 4:
        return _layer(weights, name, inputs)
    one = xp.ones_like(weights[f"{name}_bias"][:1], dtype=xp.float32)
    return _layer({key: weights[key] * one for key in (name, f"{name}_bias")}, name, inputs * one)


def _device_of(xp: Any, array: Array) -> Any:
    """A context in which new arrays lie beside this one. Only torch needs telling."""
    return array.device if xp.__name__ == "torch" else contextlib.nullcontext()


def _relu(values: Array) -> Array:
    return values.clip(min=0)


def _normed(values: Array) -> Array:
    return values * ((values * values).mean(-1)[..., None] + 1e-6) ** -0.5
