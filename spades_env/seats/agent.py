"""What an agent is, and `adapt`, which gives any agent the one interface that the rest calls."""

import functools
import inspect
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from types import MethodType
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from spades_env.actions import action_number, refusal
from spades_env.engine import waiting
from spades_env.engine.jit import CompileError
from spades_env.engine.table import MAX_SEATS, ONLY_ROW, PLAY, TABLE, Ints, Tables, rulebook
from spades_env.errors import WRONG_ANSWERS, IllegalAction, InputError
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats import awaiting
from spades_env.seats.answers import (
    NO_ACTION,
    Answers,
    Culprit,
    Scores,
    UnfitPlayer,
    accuse,
    as_scores,
    culprit_of,
    fault_in_chances,
    one_for_each,
)
from spades_env.seats.sitting import Conduct, Sitting, new_games
from spades_env.seats.turns import Turns

_WAYS_TO_ACT = ("act_many", "act_batch", "act")
"""If one class defines several, the first is used."""
_MEMBERS = {
    *(*_WAYS_TO_ACT, "values", "probabilities", "scores_batch", "probabilities_batch"),
    *("fresh", "hand_ended", "close", "skip_forced", "thread_safe"),
}
_UNGUARDED: dict[Any, Callable[..., Ints]] = {}


@runtime_checkable
class Agent(Protocol):
    """Any object with a method `act(view)` that returns a legal action. It need not inherit from this.

    An agent may also have:

    - `fresh()`, which returns a new player for each seat of each game, so that it can keep a memory.
    - `hand_ended(view)`, which is called with its seat's view of each scored hand.
    - `act_many(turns)`, which answers a whole batch of `Turns` in one call.
    - `values(view)` or `probabilities(view)`, which return a number for each legal action.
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


class BatchedAgent:
    """The base of the built-in agents, which decide at many tables in one call.

    They are handed the engine's own tables, hidden cards included. A user's batched agent should define
    `act_many` instead, whose `Turns` hold no hidden cards.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if inspect.isfunction(own := vars(cls).get("act_batch")):
            cls.act_batch = _guarded(own)  # type: ignore[method-assign]

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) legal actions at `tables[rows]`. They depend on no hidden card and no other row."""
        raise NotImplementedError

    def act(self, view: View) -> int:
        """Return a legal action for the view's seat. Raises `InputError` if it isn't that seat's turn."""
        return int(self.act_batch(view.rules, deciding_table(view), ONLY_ROW)[0])

    def act_many(self, turns: Turns) -> Ints:
        """Return (N,) actions for a batch of `Turns`, with -1 where a hand is over."""
        actions, rows = np.full(len(turns), NO_ACTION), np.flatnonzero(turns.tables["phase"] <= PLAY)
        if len(rows):
            actions[rows] = self.act_batch(turns.rules, turns.tables, rows)
        return actions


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
        if (index := waiting.first_idle(tables, rows)) >= 0:
            raise InputError(
                f"Row {rows[index]} is not one of the {len(tables):,} tables, or has no decision to make. "
                "Pass the tables whole: act_batch(rules, tables, rows)."
            )
        return act_batch(self, rules, tables, rows, *more, **options)

    _UNGUARDED[checked] = act_batch
    return checked


class Team(BatchedAgent):
    """Different agents as partners. The first takes the team's lowest seat, the second the next, and so on.

    The driver seats each member separately, with its own memory. A team that is called directly has none.

    Args:
        members: The agents. With more seats than members, they repeat.
        names: The members' names. By default, from their `repr`.
        owned: What `close` closes. By default, the members.
    """

    thread_safe = True

    def __init__(
        self, members: Sequence[Agent], names: Sequence[str] = (), owned: Sequence[object] | None = None
    ) -> None:
        self.members = tuple(members)
        self._owned = self.members if owned is None else tuple(owned)
        self.names = tuple(names or map(describe_agent, members))

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if there are more members than a team has seats, or one can't play."""
        if len(self.members) > rules.team_size:
            raise InputError(
                f"A team of {len(self.members)} agents doesn't fit: a team has {rules.team_size} here."
            )
        for member in self.members:
            check_agent(member, rules)

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        """Return (n,) actions at `tables[rows]`, each from the member whose seat is to act."""
        actions = np.empty(len(rows), np.int64)
        places = tables["turn"][rows] // rules.teams % len(self.members)
        for place in np.unique(places).tolist():
            actions[places == place] = adapt(self.members[place]).decide(rules, tables, rows[places == place])
        return actions

    def close(self) -> None:
        """Close the members that were loaded for it."""
        close_agents(*self._owned)

    def __repr__(self) -> str:
        return "+".join(self.names)


class Pace(NamedTuple):
    """What an agent needs of the batches that it plays in."""

    slow: bool
    """Hundreds of its games are too many to wait for, or to lose in an interruption."""
    is_async: bool
    """Its moves at many tables can be awaited together."""
    serial: bool
    """It has only `act`, and may well keep notes on the game, so it is shown one game after another."""

    @staticmethod
    def together(paces: "Sequence[Pace]") -> "Pace":
        """Return the pace of agents that play in one game: each one's needs hold for all."""
        return Pace(*map(any, zip(*paces, strict=True)))


def adapt(agent: object) -> "Player":
    """Return the `Player` for any agent. Raises `InputError` if this is no agent."""
    if isinstance(agent, Player):
        return agent
    if not is_agent(agent):
        hint = " For an agent by name, use spades_agents.load(name)." if isinstance(agent, str) else ""
        raise InputError(f"{agent!r:.80} is not an agent: an agent is an object with act(view).{hint}")
    return Player(agent)


class Player:
    """An agent behind one interface, whichever methods it has. It keeps no state: see `Sitting`.

    Args:
        agent: The object.
        is_fresh: Whether it came from another's `fresh()`, to play one seat of one game.
    """

    def __init__(self, agent: Any, is_fresh: bool = False) -> None:
        self.agent = agent
        depths = _defined(agent)

        def nearest(*names: str) -> str | None:
            return min((name for name in names if name in depths), key=depths.__getitem__, default=None)

        self.way = nearest(*_WAYS_TO_ACT) or "act"
        """The name of the method that gives its decisions."""
        self.is_async = inspect.iscoroutinefunction(getattr(agent, self.way, None))
        self.makes_players = "fresh" in depths and not is_fresh
        self.listens = self.makes_players or "hand_ended" in depths
        """Whether it must be shown each scored hand."""
        self.remembers = self.listens or is_fresh or self.way == "act_many"
        """Whether its answers may depend on what it was asked earlier in the game."""
        self.skips_forced = "skip_forced" in depths and bool(agent.skip_forced)
        self.closes = "close" in depths
        self.is_thread_safe = self.is_async or (
            nearest("thread_safe", *_WAYS_TO_ACT) == "thread_safe" and bool(agent.thread_safe)
        )
        # A subclass that changes how a built-in agent acts isn't described by the numbers that it inherits.
        self.has_values = callable(getattr(agent, "values", None)) and not (
            isinstance(agent, BatchedAgent) and nearest("values", *_WAYS_TO_ACT) in ("act", "act_many")
        )
        self.has_probabilities = (
            "probabilities" in depths
            and not self.makes_players
            and not (
                "probabilities_batch" in depths
                and nearest("probabilities", "probabilities_batch", *_WAYS_TO_ACT) in _WAYS_TO_ACT
            )
        )
        self._scores_many = (
            self.has_values and nearest("scores_batch", "values", "probabilities") == "scores_batch"
        )
        self._weighs_many = nearest("probabilities_batch", "probabilities") == "probabilities_batch"
        self.samples = self.has_probabilities and not self._scores_many
        """Whether it acts by its probabilities. A built-in network takes the likeliest action instead."""
        self._hears, self._is_fresh = "hand_ended" in depths, is_fresh

    def decide(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting | None = None) -> Ints:
        """Return (n,) actions at `tables[rows]`, which are not checked for legality.

        Without a `sitting` the agent has no memory of earlier turns. `culprit_of` knows any exception.
        """
        sitting = sitting or Sitting(new_games(len(tables)))
        if not self.skips_forced:
            return self._decide(rules, tables, rows, sitting)
        actions = np.empty(len(rows), np.int64)
        waiting.forced_actions(tables, rulebook(rules), rows, actions)
        if len(free := np.flatnonzero(actions < 0)):
            actions[free] = self._decide(rules, tables, rows[free], sitting)
        return actions

    def choice(self, view: View) -> int:
        """Return the action for one view, with no memory. An illegal one raises `IllegalAction`."""
        return self.legal_actions(view.rules, deciding_table(view), ONLY_ROW).item()

    def legal_actions(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting | None = None) -> Ints:
        """Like `decide`, but an illegal action raises `IllegalAction`."""
        actions = self.decide(rules, tables, rows, sitting)
        if (index := waiting.first_illegal(tables, rulebook(rules), rows, actions)) >= 0:
            raise self.refusal(rules, tables, rows.item(index), actions.item(index))
        return actions

    def scores(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting | None = None) -> Scores:
        """Return (n, actions) log-probabilities if the agent has them, and otherwise its values.

        Illegal actions, and those that it never takes, get minus infinity.
        """
        if self._scores_many:
            return self.agent.scores_batch(rules, tables, rows)
        if not self.has_scores:
            raise InputError(f"The agent {self!r:.80} needs values(view) or probabilities(view) for this.")
        with np.errstate(divide="ignore"):
            if self.has_probabilities and self._weighs_many:
                return np.log(self.agent.probabilities_batch(rules, tables, rows))
        scores = np.full((len(rows), rules.num_actions), -np.inf)
        for row, (view, given) in zip(scores, self._opinions(rules, tables, rows, sitting), strict=True):
            row[list(view.legal_actions)] = as_scores(given, view.legal_actions, self.has_probabilities, self)
        return scores

    def probabilities_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Scores:
        """Return the (n, actions) probabilities, checked, of an agent that `has_probabilities`."""
        if self._weighs_many:
            return self.agent.probabilities_batch(rules, tables, rows)
        found = np.zeros((len(rows), rules.num_actions))
        for row, (view, given) in zip(found, self._opinions(rules, tables, rows), strict=True):
            if fault := fault_in_chances(given, view.legal_actions):
                raise InputError(
                    f"probabilities(view) {fault}. It gave {given!r:.200} for this view:\n{view}"
                )
            row[list(view.legal_actions)] = [given.get(action, 0) for action in view.legal_actions]
        return found / found.sum(axis=1, keepdims=True)

    def probabilities(self, view: View) -> dict[int, float]:
        """Return each legal action's probability. An agent that has none is sure of its `choice`."""
        if not self.has_probabilities:
            return dict.fromkeys(view.legal_actions, 0.0) | {self.choice(view): 1.0}
        row = self.probabilities_batch(view.rules, deciding_table(view), ONLY_ROW)[0]
        return {action: float(row[action]) for action in view.legal_actions}

    def values(self, view: View) -> dict[int, float]:
        """Return the finite values of legal actions, in `unit`. There are none unless it `has_values`."""
        given = awaiting.resolved(self.agent.values(view)) if self.has_values else {}
        if not isinstance(given, Mapping):
            raise InputError(f"values(view) must give a dict of actions and numbers, not {given!r:.200}.")
        return {a: float(given[a]) for a in view.legal_actions if math.isfinite(given.get(a, math.nan))}

    @property
    def has_scores(self) -> bool:
        """Whether it can give `scores`."""
        return self.has_probabilities or self.has_values

    @property
    def unit(self) -> str:
        """What its values are measured in."""
        return str(getattr(self.agent, "values_unit", "points"))

    def fresh(self) -> "Player":
        """Return the player for one seat of one game, which is this one unless it `makes_players`."""
        if not self.makes_players:
            return self
        made = awaiting.resolved(self.agent.fresh())
        player = made if isinstance(made, Player) else Player(made, is_fresh=True)
        if isinstance(made, type) or not player.can_act:
            raise UnfitPlayer(f"gave {made!r:.80} from fresh(), which must return a player with act(view).")
        kind, own = type(made), getattr(type(self.agent), self.way, None)
        if isinstance(self.agent, kind) and getattr(kind, self.way, None) is not own:
            raise UnfitPlayer(
                f"gave a {kind.__name__} from fresh(), so its own {self.way}() would never be asked. "
                "Return type(self)() there."
            )
        return player

    def hand_ended(self, view: View) -> None:
        """Show it a seat's view of a scored hand."""
        if self._hears:
            awaiting.resolved(self.agent.hand_ended(view))

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if it can't play by these rules."""
        if hasattr(self.agent, "check_rules"):
            self.agent.check_rules(rules)

    def close(self) -> None:
        """Release the agent's resources."""
        close_agents(self.agent)

    @property
    def can_act(self) -> bool:
        """False for an agent that has only `fresh`."""
        return callable(getattr(self.agent, self.way, None))

    @property
    def pace(self) -> Pace:
        """Its `Pace`. Of an agent that has only `fresh`, it takes one of its players to tell."""
        if type(self.agent) is Team:
            return Pace.together([adapt(member).pace for member in self.agent.members])
        player = self if self.can_act else self.fresh()
        # An agent that answers for whole tables may do so by asking one that it holds.
        asked = map(adapt, parts_of(player.agent)) if player.way == "act_batch" else [player]
        by_view = [each for each in asked if each.way == "act"]
        return Pace(
            slow=bool(by_view) or any(getattr(part, "slow", False) for part in parts_of(self.agent)),
            is_async=player.is_async,
            serial=any(not (each.is_async or each.makes_players or each._is_fresh) for each in by_view),
        )

    @property
    def held(self) -> list[Any]:
        """The agents that this one is directly made of."""
        if isinstance(self.agent, Team):
            return list(self.agent.members)
        found = getattr(self.agent, "__dict__", {}).values()
        return [each.agent if isinstance(each, Player) else each for each in found if is_agent(each)]

    def __repr__(self) -> str:
        return describe_agent(self.agent)

    def ask(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting) -> Answers:
        """The step of `decide` that calls the object itself. A wrapper overrides this."""
        if self.way == "act_batch":
            return self._ask_batch(rules, tables, rows)
        if self.way == "act_many":
            return self._ask_many(rules, tables, rows, sitting)
        return self._ask_views(self.agent.act, rules, tables, rows, sitting, sitting.conduct)[1]

    def refusal(self, rules: Rules, tables: Tables, row: int, answer: Any) -> BaseException:
        """Build the `IllegalAction` for this agent's `answer` at a table."""
        seat = tables["turn"].item(row)
        error = refusal(View(rules, tables[row : row + 1], seat), answer)
        return accuse(error, Culprit(self.agent, row, seat))

    def _decide(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting) -> Ints:
        try:
            answers = (self._ask_players if self.makes_players else self.ask)(rules, tables, rows, sitting)
        except (Exception, SystemExit) as error:
            accuse(error, (culprit_of(error) or self._culprit(tables, rows))._replace(agent=self.agent))
            raise
        if self.remembers:
            sitting.asked[rows, tables["turn"][rows]] = sitting.games[rows]
        if isinstance(answers, np.ndarray):
            return answers
        actions = np.empty(len(rows), np.int64)
        for index, answer in enumerate(self._awaited(answers, tables, rows, sitting.conduct)):
            try:
                actions[index] = action_number(answer)
            except (IllegalAction, OverflowError):
                if not sitting.conduct.forgives:
                    raise self.refusal(rules, tables, rows.item(index), answer) from None
                actions[index] = NO_ACTION
        return actions

    def _ask_players(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting) -> Answers:
        """Ask each seat's own player. `fresh` may give one object many seats, which it answers together."""
        answers: list[Any] = [NO_ACTION] * len(rows)
        together: dict[int, tuple[Player, list[int]]] = {}
        for index, (row, seat) in enumerate(zip(rows.tolist(), tables["turn"][rows].tolist(), strict=True)):
            try:
                player = sitting.player(self, row, seat)
            except (Exception, SystemExit) as error:
                accuse(error, Culprit(self.agent, row, seat))
                raise
            if (
                player.skips_forced
                and len(legal := sitting.view(rules, tables, row, seat).legal_actions) == 1
            ):
                answers[index] = legal[0]
            else:
                together.setdefault(id(player.agent), (player, []))[1].append(index)
        try:
            for player, indexes in together.values():
                theirs = player.ask(rules, tables, rows.take(indexes), sitting)
                for index, answer in zip(indexes, theirs, strict=True):
                    answers[index] = answer
        except BaseException:
            awaiting.abandon(answers)
            raise
        return answers

    def _ask_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Answers:
        try:
            method = self.agent.act_batch
            plain = _UNGUARDED.get(method.__func__) if type(method) is MethodType else None
            given = plain(method.__self__, rules, tables, rows) if plain else method(rules, tables, rows)
            if type(given) is np.ndarray and given.dtype == np.int64 and given.shape == rows.shape:
                return np.ascontiguousarray(given)
            answers = one_for_each("act_batch", given, len(rows))
        except (Exception, SystemExit) as error:
            # Find the table at fault, unless the agent didn't compile: that is slow, and no table's doing.
            if len(rows) > 1 and not isinstance(error, CompileError):
                for row in rows[:, None]:
                    self._ask_batch(rules, tables, row)
            accuse(error, self._culprit(tables, rows))
            raise
        return [int(each) if isinstance(each, float) and each.is_integer() else each for each in answers]

    def _ask_many(self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting) -> Answers:
        seats, games = tables["turn"][rows], sitting.games[rows]
        turns = Turns(rules, tables, rows, games * MAX_SEATS + seats, sitting.asked[rows, seats] != games)
        seconds = sitting.conduct.time_limit and sitting.conduct.time_limit * len(rows)
        try:
            given = awaiting.resolved(awaiting.within(seconds, self.agent.act_many, turns), seconds)
            return one_for_each("act_many", given, len(rows))
        except (Exception, SystemExit) as error:
            accuse(error, self._culprit(tables, rows))
            raise

    def _ask_views(
        self, method: Any, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting, conduct: Conduct
    ) -> tuple[list[View], list[Any]]:
        """The views of the seats to act, and what `method` returns for each."""
        views, answers, turns = [], [], tables["turn"]
        for row in rows.tolist():
            views.append(view := sitting.view(rules, tables, row, turns.item(row)))
            try:
                answers.append(awaiting.within(conduct.time_limit, method, view))
            except BaseException as error:
                if not (conduct.forgives and isinstance(error, WRONG_ANSWERS)):
                    awaiting.abandon(answers)
                    accuse(error, Culprit(self.agent, row, view.seat))
                    raise
                answers.append(NO_ACTION)
        return views, answers

    def _awaited(self, answers: list[Any], tables: Tables, rows: Ints, conduct: Conduct) -> list[Any]:
        later = [i for i, each in enumerate(answers) if type(each) is not int and inspect.isawaitable(each)]
        outcomes = awaiting.outcomes([answers[i] for i in later], *conduct) if later else {}
        for place, outcome in outcomes.items():
            is_forgiven = conduct.forgives and isinstance(outcome, WRONG_ANSWERS)
            if isinstance(outcome, BaseException) and not is_forgiven:
                raise accuse(outcome, self._culprit(tables, rows[later[place] :][:1]))
            answers[later[place]] = outcome
        return answers

    def _opinions(
        self, rules: Rules, tables: Tables, rows: Ints, sitting: Sitting | None = None
    ) -> Iterator[tuple[View, Any]]:
        """Each view, with the agent's probabilities for it or else its values."""
        sitting = sitting or Sitting(new_games(len(tables)))
        conduct = sitting.conduct._replace(forgives=False)
        method = self.agent.probabilities if self.has_probabilities else self.agent.values
        views, answers = self._ask_views(method, rules, tables, rows, sitting, conduct)
        return zip(views, self._awaited(answers, tables, rows, conduct), strict=True)

    def _culprit(self, tables: Tables, rows: Ints) -> Culprit:
        return Culprit(self.agent, rows.item(0), tables["turn"].item(rows.item(0)), len(rows))


def _defined(agent: object) -> dict[str, int]:
    """Which of `_MEMBERS` the object has, and where: 0 is on itself, and then up its classes.

    What only `__getattr__` finds doesn't count: forwarding it would bypass a wrapper.
    """
    depths: dict[str, int] = {}
    for depth, owner in enumerate((agent, *type(agent).__mro__[:-1])):
        for name in getattr(owner, "__dict__", {}).keys() & _MEMBERS:
            depths.setdefault(name, depth)
    return {
        name: depth
        for name, depth in depths.items()
        if name in ("skip_forced", "thread_safe") or callable(getattr(agent, name, None))
    }


def is_agent(found: object) -> bool:
    """Whether this is an instance with `act`, `act_many` or `fresh`."""
    return not isinstance(found, type) and (
        callable(getattr(found, "act", None)) or not _defined(found).keys().isdisjoint(("act_many", "fresh"))
    )


def check_agent(agent: object, rules: Rules) -> None:
    """Raise `InputError` if this is no agent, or one that can't play by these rules."""
    adapt(agent).check_rules(rules)


def close_agents(*agents: Any) -> None:
    """Call `close` once on each that has it, even if another's raises."""
    with ExitStack() as stack:
        for agent in {id(each): each for each in agents}.values():
            if "close" in _defined(agent):
                stack.callback(lambda close: awaiting.resolved(close()), agent.close)


def describe_agent(agent: object) -> str:
    """Return a name for an agent object: its `repr` if that is short and stable, or else its class's."""
    text = repr(agent)
    return type(agent).__name__ if " at 0x" in text or len(text) > 60 else text


def parts_of(agent: Agent, depth: int = 4) -> Iterator[Any]:
    """Yield an agent, and those that it is made of: through teams, noise, searches and users' wrappers."""
    yield agent
    for part in adapt(agent).held if depth else ():
        yield from parts_of(part, depth - 1)


def members_of(agent: Agent) -> Iterator[Agent]:
    """Yield the individual agents of a team, or else `agent` itself."""
    if type(agent) is Team:
        for member in agent.members:
            yield from members_of(member)
    else:
        yield agent


def member_at(agent: Agent, rules: Rules, seat: int) -> Agent:
    """Return the agent that takes `seat`: the team's member for it, or else `agent` itself."""
    while type(agent) is Team:
        agent = agent.members[seat // rules.teams % len(agent.members)]
    return agent


def deciding_table(view: View) -> Tables:
    """Return the (1,) table behind a view. Raises `InputError` if it isn't that seat's turn."""
    if view.turn != view.seat:
        raise InputError(f"Seat {view.seat} has no decision to make: it isn't its turn.")
    return view.tables
