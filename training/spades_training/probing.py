"""A lower bound on any agent's exploitability: what the better of two prepared opponents gains from it."""

import copy
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any

from spades_agents.arena import evaluate
from spades_agents.faults import blaming_seated
from spades_agents.loading.loader import AgentLike, Loader, name_of
from spades_agents.search import Expert, Search, expert_can_play
from spades_env import Agent, Game, Games, Rules
from spades_env.errors import real_number, whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seats.agent import adapt, describe_agent

FORMAT, VERSION = "spades-probe", 1
_TRAINING, _MEASURING_TRAINED = 0.35, 0.1
"""Shares of the time. The search has the rest."""
_SLOWEST = 0.05
"""Seconds for a hand. No rollouts can be played with an agent that is slower than this."""
_BUSIEST = 20
_BUDGETS = (2, 8, 32, 128)
_ENOUGH_HANDS, _MOST_HANDS, _FEWEST_DEALS = 2000, 200_000, 8
_FEW_HANDS, _OVERTIME = 300, 60.0
"""A bound from fewer hands than these says little, so a response may take this many seconds to play them."""
_TRIAL = 0.02
"""The share of a response's time that is enough to tell its speed."""


@dataclass(frozen=True)
class Response:
    """How one prepared opponent did against the agent, in points a hand."""

    method: str
    """`trained`; `search`, which knows the agent's policy; or `blind search`, if it is too slow to model."""
    margin: float
    margin_ci: tuple[float, float]
    """A 95% interval over deals."""
    hands: int


@dataclass(frozen=True)
class Probe:
    """What `probe` found. All figures are points a hand, in single hands from 0-0 with bags charged."""

    agent: str
    rules: Rules
    lower_bound: float
    """The best of the responses' margins, or 0, which the agent gets against itself."""
    lower_bound_ci: tuple[float, float]
    """A 95% interval. It is wider than that response's own, to allow for its being picked."""
    responses: tuple[Response, ...]
    notes: tuple[str, ...]
    """Why any response was left out."""
    minutes: float
    seed: int

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, as `spades probe --json` prints them."""
        plain = {"rules": self.rules.model_dump(), "responses": list(map(asdict, self.responses))}
        return {"format": FORMAT, "version": VERSION, "rules_name": str(self.rules)} | vars(self) | plain


def probe(
    agent: AgentLike,
    rules: RulesLike = "standard",
    minutes: float = 5,
    seed: int = 0,
    *,
    trust: bool = False,
    progress: Callable[[str], None] = lambda stage: None,
) -> Probe:
    """Find how many points a hand a team gains, at least, if it is prepared for this agent.

    One response is trained against it, which needs the `train` extra. The other is a search that plays the
    agent itself in its rollouts. Neither sees a hidden card, and both are measured on evaluation's own deals.

    Args:
        agent: Any agent, or its name. It is probed as it plays: a policy takes its likeliest action.
        rules: A `Rules`, a preset's name or a TOML path.
        minutes: About how long to take, apart from compiling. More gives a higher and narrower bound.
        seed: Decides the training and the deals. How many are played depends on the machine's speed.
        trust: As for `spades_agents.load`.
        progress: Called with a few words as each stage begins.
    """
    rules, seconds = as_rules(rules), 60 * real_number("minutes", minutes, zero=False)
    seed, responses, notes, trained = whole_number("seed", seed, 0, 2**32 - 1), [], [], None
    with Loader(trust) as loader:
        target = loader.load(agent, rules)
        model = _twin(target, loader.load(agent))
        is_quick = _seconds_a_hand(target, rules) < _SLOWEST
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "This network was trained with")  # any opponent gives a bound
            try:
                from spades_training.response import train_response
            except ModuleNotFoundError:
                notes.append("A trained response needs the train extra, and may find more.")
            else:
                if is_quick:
                    progress("Training a response")
                    trained = train_response(agent, rules, _TRAINING * minutes, seed, trust=trust)
            if trained is not None:
                progress("Measuring it")
                match = _Match(target, rules, seed, _MEASURING_TRAINED * seconds)
                responses.append(match.play("trained", trained, match.seconds_a_hand(trained)))
                seconds *= 1 - _TRAINING - _MEASURING_TRAINED
            if not is_quick:
                notes.append("The agent is too slow to train against or to play in rollouts.")
            elif model is None:
                notes.append("The agent can't be copied, so the search can't ask it without disturbing it.")
            progress("Searching")
            match, model = _Match(target, rules, seed, seconds), model if is_quick else None
            search, pace = _best_search(match, model)
            if model is not None and pace * _FEW_HANDS > max(match.left, _OVERTIME):
                notes.append("A search that knows its policy needs more minutes.")
                model, (search, pace) = None, _best_search(match, None)
            responses.append(match.play("blind search" if model is None else "search", search, pace))
        return Probe(
            name_of(agent, target), rules, *_best_of(responses), tuple(responses), tuple(notes), minutes, seed
        )


class _Match:
    """Duplicate hands against the agent, as many as fit in some time."""

    def __init__(self, target: Agent, rules: Rules, seed: int, seconds: float) -> None:
        self.target, self.rules, self._seed, self._seconds, self.left = target, rules, seed, seconds, seconds

    def seconds_a_hand(self, response: Agent) -> float:
        """Time ever larger trials, after one that may wait for the compiler."""
        hands, took = self.rules.teams, 0.0
        self._evaluate(response, hands)
        while took < _TRIAL * self._seconds and hands < _MOST_HANDS / 8:
            hands, began = 4 * hands, time.perf_counter()
            self._evaluate(response, hands)
            took = time.perf_counter() - began
            self.left -= took
        return took / hands

    def play(self, method: str, response: Agent, seconds_a_hand: float) -> Response:
        least = max(min(_FEW_HANDS, _OVERTIME / seconds_a_hand), _FEWEST_DEALS * self.rules.teams)
        result = self._evaluate(response, int(min(max(self.left / seconds_a_hand, least), _MOST_HANDS)))
        return Response(method, result.margin_per_hand, result.margin_per_hand_ci, result.games)

    def _evaluate(self, response: Agent, hands: int) -> Any:
        return evaluate(response, self.target, hands, self._seed, self.rules, episode="hand")


def _best_search(match: _Match, model: Agent | None) -> tuple[Agent, float]:
    """The search with the largest budget that leaves time for enough hands, and its seconds a hand."""
    found: tuple[Agent, float] | None = None
    for samples in _BUDGETS:
        kind, budget = (Expert, samples) if expert_can_play(match.rules) else (Search, 32 * samples)
        search = kind(budget, opponents=model, winning=0)
        search.slow = False  # nothing is saved on the way, and large batches are faster
        pace = match.seconds_a_hand(search)
        if found is None or pace * _ENOUGH_HANDS < match.left:
            found = search, pace
        if 2 * pace * _ENOUGH_HANDS > match.left:
            break
    assert found
    return found


def _twin(target: Agent, again: Agent) -> Agent | None:
    """The same agent for a search to question. One that may keep notes on itself must be another object."""
    if not adapt(target).pace.serial:
        return again
    try:
        return copy.deepcopy(again) if again is target else again
    except Exception:
        return None


def _seconds_a_hand(agent: Agent, rules: Rules) -> float:
    for trial, hands in enumerate((1, 1, 16)):  # the first may wait for the compiler
        games = Games.of(Game(rules, seed) for seed in range(hands))
        began, used = time.perf_counter(), time.thread_time()
        with blaming_seated({describe_agent(agent): agent}):
            games.play_out(agent)
        # By CPU time, so that a busy machine doesn't change the method. The clock catches agents that wait.
        seconds = max(time.thread_time() - used, (time.perf_counter() - began) / _BUSIEST) / hands
        if seconds > 16 * _SLOWEST and trial:
            break
    return seconds


def _best_of(responses: list[Response]) -> tuple[float, tuple[float, float]]:
    """The highest margin, with an interval from intervals that all hold at once (Bonferroni)."""
    widening = NormalDist().inv_cdf(1 - 0.025 / len(responses)) / NormalDist().inv_cdf(0.975)
    low, high = (
        max(0.0, *(each.margin + widening * (each.margin_ci[end] - each.margin) for each in responses))
        for end in (0, 1)
    )
    return max(0.0, *(each.margin for each in responses)), (low, high)
