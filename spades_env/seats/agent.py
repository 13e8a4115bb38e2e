"""The agent protocols, and finding out which of their optional methods an object has."""

import functools
import inspect
from collections.abc import Callable
from types import MethodType
from typing import Any, Protocol, runtime_checkable

import numpy as np

from spades_env.engine.table import ONLY_ROW, TABLE, Ints, Tables
from spades_env.engine.waiting import first_idle
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.rules import Rules

_UNGUARDED: dict[Any, Callable[..., Ints]] = {}
_ACT_METHODS = ("act_many", "act_batch", "act")
"""The methods by which an agent can be asked. If one class defines several, the first is used."""


@runtime_checkable
class Agent(Protocol):
    """Any object with a method `act(view)` that returns a legal action. It need not inherit from this.

    An agent may also have:

    - `fresh()`, which returns a new player for each seat of each game, so that it can keep a memory.
    - `hand_ended(view)`, which is called with its seat's view of each scored hand.
    - `act_many(turns)`, which answers a whole batch of `Turns` in one call.
    - `skip_forced = True`, so as not to be asked when there is only one legal action.
    - `check_rules(rules)`, which raises `InputError` for rules that it can't play.
    - `close()`, which releases its resources.
    """

    def act(self, view: View) -> int:
        """Choose an action. This may be an `async def`.

        Args:
            view: What the seat to act knows.

        Returns:
            One of `view.legal_actions`, which are in the game's numbering and not in an encoding's.
        """
        ...


@runtime_checkable
class BatchAgent(Agent, Protocol):
    """An agent that decides at many tables in one call, as the built-in agents do.

    It is handed the engine's own tables, hidden cards included. A user's batched agent should define
    `act_many` instead, whose `Turns` hold no hidden cards.
    """

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Choose an action for the seat to act at each of `tables[rows]`.

        The answers must not depend on hidden cards, or on the other rows.

        Args:
            rules: The rules of all the tables.
            tables: The engine's table records. Their layout is internal.
            rows: (n,) indices of the tables that wait for a decision.

        Returns:
            (n,) int64 legal actions, in the game's numbering.
        """
        ...


class BatchedAgent:
    """A base class that gives a subclass `act` from its `act_batch`, and checks that one's arguments."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(own := vars(cls).get("act_batch")):
            cls.act_batch = _guarded(own)  # type: ignore[method-assign]

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) legal actions for the seats to act at `tables[rows]`. See `BatchAgent`."""
        raise NotImplementedError

    def act(self, view: View) -> int:
        """Return a legal action for the view's seat. Raises `InputError` if it isn't that seat's turn."""
        return int(self.act_batch(view.rules, deciding_table(view), ONLY_ROW)[0])


def _guarded(act_batch: Callable[..., Ints]) -> Callable[..., Ints]:
    """Wrap `act_batch` so that it validates its arguments, because kernels check no bounds."""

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
    """Call `agent.act_batch` without validation, for arguments that are known to be valid."""
    method = agent.act_batch
    if type(method) is MethodType and (plain := _UNGUARDED.get(method.__func__)):
        return plain(method.__self__, rules, tables, rows)
    return method(rules, tables, rows)


def deciding_table(view: View) -> Tables:
    """Return the (1,) table behind a view. Raises `InputError` if it isn't that seat's turn."""
    if view.turn != view.seat:
        raise InputError(f"Seat {view.seat} has no decision to make: it isn't its turn.")
    return view.tables


def first_defined(agent: object, *names: str) -> str | None:
    """Return whichever of `names` is defined nearest to the object: on itself, then up its classes.

    The result is None if it has none of them. What only `__getattr__` finds doesn't count.
    """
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
    """Return the name of the method to call for an agent's decisions."""
    return first_defined(agent, *_ACT_METHODS) or "act"


def is_async(agent: object) -> bool:
    """Whether the method that gives the agent's decisions is an `async def`."""
    return inspect.iscoroutinefunction(getattr(agent, way_to_ask(agent), None))


def gives_probabilities(agent: object) -> bool:
    """Whether the agent has a `probabilities(view)` that describes how it plays.

    That is not so for an agent with a memory, or for a subclass of a built-in agent that overrides how it
    acts.
    """
    if not has_method(agent, "probabilities") or has_method(agent, "fresh"):
        return False
    latest = first_defined(agent, "probabilities", "probabilities_batch", *_ACT_METHODS)
    return latest not in _ACT_METHODS or not has_method(agent, "probabilities_batch")


def has_method(agent: object, name: str) -> bool:
    """Whether the agent defines this method. One that `__getattr__` forwards would bypass a wrapper."""
    return first_defined(agent, name) is not None and callable(getattr(agent, name))


def has_values(agent: object) -> bool:
    """Whether the agent has `values(view)`, other than from a base class whose `act` it overrides."""
    replaced = isinstance(agent, BatchedAgent) and first_defined(agent, "values", *_ACT_METHODS) in (
        "act",
        "act_many",
    )
    return hasattr(agent, "values") and not replaced


def is_agent(found: object) -> bool:
    """Whether this is an instance with `act`, `act_many` or `fresh`."""
    return not isinstance(found, type) and (
        callable(getattr(found, "act", None)) or has_method(found, "act_many") or has_method(found, "fresh")
    )


def check_agent(agent: Agent, rules: Rules) -> None:
    """Raise `InputError` if this is no agent, or one that can't play by these rules."""
    if not is_agent(agent):
        hint = " For an agent by name, use spades_agents.load(name)." if isinstance(agent, str) else ""
        raise InputError(f"{agent!r:.80} is not an agent: an agent is an object with act(view).{hint}")
    if hasattr(agent, "check_rules"):
        agent.check_rules(rules)


def describe_agent(agent: object) -> str:
    """Return a name for an agent object: its `repr` if that is short and stable, or else its class's."""
    text = repr(agent)
    return type(agent).__name__ if " at 0x" in text or len(text) > 60 else text
