"""What the loader can make: the built-in agents, and the kinds of file that hold one.

Each is named by a reference, so that using one doesn't import, or compile, the others.
"""

import functools
import pkgutil
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

Lazy: TypeAlias = Callable[[], Callable[..., Any]]
"""Imports a class or function, and returns it."""


def _lazy(reference: str, *fixed: object, **defaults: object) -> Lazy:
    return lambda: functools.partial(pkgutil.resolve_name(reference), *fixed, **defaults)


TRAINING = (
    "partner-underbidder",
    "partner-nil-seeker",
    "partner-bag-dodger",
    "partner-signaller",
    "partner-ambitious",
    "partner-trick-hog",
)
"""The names of the partners to train beside."""
HELD_OUT = (
    "partner-overbidder",
    "partner-sandbagger",
    "partner-spade-counter",
    "partner-novice",
    "partner-cautious",
    "partner-gambler",
)
"""The names of the partners to test beside, and never to train with."""

_PLAYERS = {
    "random": _lazy("spades_agents.scripted:Random"),
    "greedy": _lazy("spades_agents.scripted:Greedy"),
    "heuristic": _lazy("spades_agents.scripted:Heuristic"),
    "heuristic-imitation": _lazy("spades_agents.champion:built_in", "heuristic-imitation"),
    "search": _lazy("spades_agents.search:Search"),
    "pretrained-v1": _lazy("spades_agents.network:pretrained", 1),
    "pretrained-v2": _lazy("spades_agents.network:pretrained", 2),
    "champion-v1": _lazy("spades_agents.champion:built_in", "champion-v1"),
    "teammate-v1": _lazy("spades_agents.champion.teammate:built_in", "teammate-v1"),
    "expert-v1": _lazy("spades_agents.search:Expert", network="pretrained-v1"),
    "expert-v2": _lazy("spades_agents.search:Expert", network="pretrained-v2"),
    "expert-v3": _lazy("spades_agents.search:Expert"),
}
BUILT_IN = _PLAYERS | {name: _lazy("spades_agents.partners:partner", name) for name in (*TRAINING, *HELD_OUT)}
"""What makes each. Its parameters are the agent's options, but for `trust`, which the loader gives."""
NEWEST = {name.partition("-v")[0]: name for name in _PLAYERS if "-v" in name}
"""What each bare name means: the last of its versions above."""
NAMES = tuple(dict.fromkeys(each for name in _PLAYERS for each in (name.partition("-v")[0], name)))
"""The built-in agents, but for the synthetic partners, which `spades_agents.partners` lists."""
NAMING_OPTIONS = ("network", "rollout", "opponents", "beliefs")
"""The options of built-in agents whose values are names in their turn."""


class Reader(NamedTuple):
    """How a kind of file becomes an agent."""

    read: Lazy
    extra: str = ""
    """The extra that it needs, if any."""
    runs_code: str = ""
    """If reading it runs its author's code: why, to follow the file's name in a message."""


FILES = {
    ".onnx": Reader(_lazy("spades_agents.onnx:read_onnx"), "onnx"),
    ".zip": Reader(
        _lazy("spades_training:load_model"), "train", "is a Stable-Baselines3 model, which can hold any code"
    ),
}
"""By suffix: called with the path. Any other file must hold weights."""
WEIGHTS = {
    "mlp": Reader(_lazy("spades_agents.policy:PolicyNetwork")),
    "slots": Reader(_lazy("spades_agents.champion:SlotsNetwork")),
    "recurrent": Reader(_lazy("spades_agents.recurrent:RecurrentNetwork")),
    "teammate": Reader(_lazy("spades_agents.champion.teammate:Teammate")),
    "values": Reader(_lazy("spades_agents.network:ValueNetwork")),
    "table": Reader(_lazy("spades_agents.exact:TabularPolicy")),
    "module": Reader(
        _lazy("spades_training.module_agent:load_module"), "train", "names code of its author's"
    ),
}
"""By the header's `kind`: called with the tensors and the header, after the folder if it runs code."""
