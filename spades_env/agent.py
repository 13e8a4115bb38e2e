"""What it takes to sit at a table."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, Protocol, runtime_checkable

import numpy as np

from spades_env.engine.table import TABLE, Ints, Tables
from spades_env.engine.waiting import first_idle
from spades_env.errors import InputError
from spades_env.rules import Rules
from spades_env.view import View

_ONLY_ROW = np.zeros(1, np.int64)
_UNGUARDED: dict[Any, Callable[..., Ints]] = {}
_WAYS = ("act_many", "act_batch", "act")
"""The methods by which an agent can be asked. Within one class, the first wins."""


@runtime_checkable
class Agent(Protocol):
    """Anything that answers a view with a legal action, in the game's own numbering.

    docs/agents.md has the optional parts: `fresh`, `hand_ended`, `act_many`, `skip_forced`, `check_rules`
    and `close`.
    """

    def act(self, view: View) -> int: ...


@runtime_checkable
class BatchAgent(Agent, Protocol):
    """An agent that can answer for many tables at once."""

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """An action for the seat to act at each of `tables[rows]`.

        The tables hold hidden cards: the answers must not depend on them, or on the other rows.
        """
        ...


class BatchedAgent:
    """A base for agents that define `act_batch`. They get `act` from it, and its arguments are checked."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(own := vars(cls).get("act_batch")):
            cls.act_batch = _guarded(own)  # type: ignore[method-assign]

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        raise NotImplementedError

    def act(self, view: View) -> int:
        return int(self.act_batch(view.rules, deciding_table(view), _ONLY_ROW)[0])


def _guarded(act_batch: Callable[..., Ints]) -> Callable[..., Ints]:
    """Kernels check no bounds, so what they would index with is checked first."""

    @functools.wraps(act_batch)
    def checked(self: Any, rules: Rules, tables: Tables, rows: Ints, *more: Any, **options: Any) -> Ints:
        kind = tables.dtype if isinstance(tables, np.ndarray) and tables.ndim == 1 else None
        if kind is not TABLE and kind != TABLE:
            raise InputError("act_batch takes the tables that an agent is handed. For a view, call act.")
        rows = np.asarray(rows)
        if rows.ndim != 1 or (len(rows) and rows.dtype.kind not in "iu"):
            raise InputError(f"rows must be a list of whole numbers, not {rows!r:.80}.")
        rows = np.ascontiguousarray(rows, np.int64)
        if (index := first_idle(tables, rows)) >= 0:
            raise InputError(
                f"Row {rows[index]} is not one of the {len(tables):,} tables, or has no decision to make. "
                "Pass the tables whole: act_batch(rules, tables, rows)."
            )
        return act_batch(self, rules, tables, rows, *more, **options)

    _UNGUARDED[checked] = act_batch
    return checked


def unguarded_act_batch(agent: Any, rules: Rules, tables: Tables, rows: Ints) -> Any:
    """`agent.act_batch`, without the check of arguments that are known to be sound."""
    method = agent.act_batch
    if type(method) is MethodType and (plain := _UNGUARDED.get(method.__func__)):
        return plain(method.__self__, rules, tables, rows)
    return method(rules, tables, rows)


def deciding_table(view: View) -> Tables:
    """The (1,) table behind a view, for a seat that has a decision to make."""
    if view.turn != view.seat:
        raise InputError(f"Seat {view.seat} has no decision to make: it isn't its turn.")
    return view._tables


def first_defined(agent: object, *names: str) -> str | None:
    """Which of these the object itself defines, or else its most derived class. `__getattr__` is ignored."""
    for owner in (agent, *type(agent).__mro__):
        try:
            own = vars(owner)
        except TypeError:  # it has slots
            continue
        for name in names:
            if name in own and getattr(agent, name, None) is not None:
                return name
    return None


def way_to_ask(agent: object) -> str:
    """The name of the method that gets an agent's decisions."""
    return first_defined(agent, *_WAYS) or "act"


def is_async(agent: object) -> bool:
    return inspect.iscoroutinefunction(getattr(agent, way_to_ask(agent), None))


def gives_probabilities(agent: object) -> bool:
    """Whether `probabilities(view)` describes this agent.

    It doesn't for one with a memory, or for a built-in agent's subclass that has its own way to act.
    """
    if not has_method(agent, "probabilities") or has_method(agent, "fresh"):
        return False
    latest = first_defined(agent, "probabilities", "probabilities_batch", *_WAYS)
    return latest not in _WAYS or not has_method(agent, "probabilities_batch")


def has_method(agent: object, name: str) -> bool:
    """A wrapper doesn't have what its `__getattr__` finds: calling that would go round the wrapper."""
    return first_defined(agent, name) is not None and callable(getattr(agent, name))


def has_values(agent: object) -> bool:
    """Whether it has `values` that speak for its play: not those of a base whose `act` it replaces."""
    replaced = isinstance(agent, BatchedAgent) and first_defined(agent, "values", *_WAYS) in (
        "act",
        "act_many",
    )
    return hasattr(agent, "values") and not replaced


def is_agent(found: object) -> bool:
    return not isinstance(found, type) and (
        callable(getattr(found, "act", None)) or has_method(found, "act_many") or has_method(found, "fresh")
    )


def check_agent(agent: Agent, rules: Rules) -> None:
    """Raise if this is no agent, or one that can't play by these rules."""
    if not is_agent(agent):
        hint = " For an agent by name, use spades_agents.load(name)." if isinstance(agent, str) else ""
        raise InputError(f"{agent!r:.80} is not an agent: an agent is an object with act(view).{hint}")
    if hasattr(agent, "check_rules"):
        agent.check_rules(rules)


def describe_agent(agent: object) -> str:
    """A name for an agent that was given as an object."""
    text = repr(agent)
    return type(agent).__name__ if " at 0x" in text or len(text) > 60 else text
