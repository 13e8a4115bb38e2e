"""The built-in agents, by name."""

import functools
from collections.abc import Callable

from spades_agents.loading.importing import own_function
from spades_agents.loading.versions import BARE_NAMES, NEWEST
from spades_env.seats.agent import Agent

# By reference, so that naming one agent doesn't import, or compile, the others.
_MAKERS = {
    "random": "spades_agents.scripted:Random",
    "greedy": "spades_agents.scripted:Greedy",
    "heuristic": "spades_agents.scripted:Heuristic",
    "search": "spades_agents.search:Search",
    "pretrained-v1": "spades_agents.network:pretrained",
    "expert-v1": "spades_agents.search:ExpertV1",
    "pretrained-v2": "spades_agents.network:pretrained",
    "expert-v2": "spades_agents.search:Expert",
}
_PARTNER = "partner"
NAMES = tuple(dict.fromkeys(("random", "greedy", "heuristic", "search", *BARE_NAMES, *_MAKERS)))
"""The built-in agents, but for the synthetic partners, which `spades_agents.partners` lists."""


def names_like(name: str) -> tuple[str, ...]:
    """The built-in names that this one could be. Only one that looks like a partner's imports those."""
    if not name.lower().startswith(_PARTNER):
        return NAMES
    from spades_agents.partners import HELD_OUT, TRAINING

    return *TRAINING, *HELD_OUT


def is_built_in(name: str) -> bool:
    """Whether this is a built-in agent's name, in any letter case."""
    return name.lower() in names_like(name)


def maker_of(name: str) -> Callable[..., Agent]:
    """The class or function that makes a built-in agent. Its parameters are the agent's options."""
    name = name.lower()
    if name.startswith(_PARTNER):
        return functools.partial(own_function("spades_agents.partners:partner"), name)
    name = f"{name}-v{NEWEST}" if name in BARE_NAMES else name
    make, (family, _, version) = own_function(_MAKERS[name]), name.partition("-v")
    if family == "pretrained":
        return functools.partial(make, int(version))
    if family == "expert":
        return functools.partial(make, network=f"pretrained-v{version}")
    return make
