"""What best responses gain against an agent."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.exact._kernels import BySequence, add_payoffs, choose_best, find_reach
from spades_agents.exact._tree import GameSize, SmallGame, enumerated
from spades_agents.loading.loader import AgentLike, Loader
from spades_env import Rules
from spades_env.engine.rng import as_seed
from spades_env.engine.table import Ints
from spades_env.errors import whole_number
from spades_env.rules import RulesLike, as_rules
from spades_env.seats.agent import Player, adapt, check_agent, member_at
from spades_env.seats.driver import Driver

FORMAT, VERSION = "spades-exploitability", 1
MAX_SAMPLES = 10_000
_SAMPLES = 8
_RESTARTS = 20
_STATES_PER_CALL = 4096
_NO_GAIN = 1e-9


@dataclass(frozen=True)
class Exploitability:
    """How an agent that plays every seat fares against best responses. All figures are in points a hand."""

    rules: Rules
    """The `Rules` of the game."""
    exploitability: float
    """The mean of `gains`, or NashConv over the number of seats. It is 0 only at an equilibrium."""
    values: tuple[float, ...]
    """The expected margin of each seat's team in self-play, starting with the first seat to bid."""
    gains: tuple[float, ...]
    """What each seat adds to its team's margin by a best response, while no other seat deviates."""
    team_gain_lower_bounds: tuple[float, ...] | None
    """For each team, a lower bound on what partners gain by deviating together. None with no partners."""
    method: str
    """`"probabilities"` if the agent gave them, `"actions"` if it was asked to act, or both for a team."""
    size: GameSize
    """The size of the game tree."""
    samples: int = 1
    """How many seeds the policy is the mean of."""

    def to_dict(self) -> dict[str, Any]:
        """Return the figures as JSON values, as `spades exploit --json` prints them."""
        fields = vars(self) | {"rules": self.rules.model_dump(), "size": vars(self.size)}
        return {"format": FORMAT, "version": VERSION, "rules_name": str(self.rules)} | fields


def exploit(
    agent: AgentLike,
    rules: RulesLike = "tiny",
    *,
    as_played: bool = False,
    samples: int | None = None,
    seed: int = 0,
    trust: bool = False,
) -> Exploitability:
    """Compute an agent's exact exploitability in one hand of a small game.

    It is that of the agent as it plays in a match. If it acts by its `probabilities(view)`, they are the
    policy. Otherwise it is asked to act in each information state, and the policy is how often it took each
    action. A trained policy plays its likeliest action: for the one that samples, add `,temperature=1`.

    Args:
        agent: An agent, or a name that `spades_agents.load` takes.
        rules: A small game, such as `"tiny"`, `"small"`, `"medium"` or `"tiny-pairs"`.
        as_played: Whether to ask for actions even if the agent has `probabilities`.
        samples: How many seeds to average over. By default 8, unless the first two give the same policy.
        seed: The first of those seeds.
        trust: Whether to allow agent files that run code when they are loaded.

    Returns:
        The exploitability, with each seat's value and the gain of its best response.

    Raises:
        InputError: The game has more than `MAX_HISTORIES` histories, or the agent can't play it.
    """
    most, seed = (
        whole_number("samples", _SAMPLES if samples is None else samples, 1, MAX_SAMPLES),
        as_seed(seed),
    )
    game = enumerated(as_rules(rules))
    with Loader(trust) as loader:
        check_agent(loaded := loader.load(agent), game.rules)
        seats = [adapt(member_at(loaded, game.rules, seat)) for seat in range(game.rules.players)]
        mixed = [player.samples and not as_played for player in seats]
        policy, used = _policy_of(seats, mixed, game, range(seed, seed + most), may_stop=samples is None)
    method = " and ".join(sorted({"probabilities" if each else "actions" for each in mixed}, reverse=True))
    rules, (values, gains) = game.rules, values_and_gains(game, policy)
    bounds = None
    if rules.team_size > 1:
        bounds = tuple(
            max(_joint_response(game, policy, team) - values[team], 0) for team in range(rules.teams)
        )
    return Exploitability(rules, sum(gains) / len(gains), values, gains, bounds, method, game.size, used)


def _policy_of(
    seats: list[Player], mixed: list[bool], game: SmallGame, seeds: range, may_stop: bool
) -> tuple[BySequence, int]:
    """Return the seats' mean policy over the seeds, and how many seeds that took.

    States that its own actions never lead to can't affect the result, and are left uniform.
    """
    weights = np.zeros(len(game.tree.actions))
    for seed in seeds:  # probabilities can depend on it too, as a weakened search's do
        reach = sum(_seat_reach(player, game, seat, seed, mixed[seat]) for seat, player in enumerate(seats))
        if may_stop and seed == seeds[1] and np.array_equal(reach, weights):
            return game.normalised(weights), 1
        weights += reach
    return game.normalised(weights), len(seeds)


def _seat_reach(player: Player, game: SmallGame, seat: int, seed: int, is_mixed: bool) -> BySequence:
    """For each of a seat's sequences, the chance that the agent takes all its actions."""
    states, actions = game.tree.states, game.tree.actions
    reach, waiting = np.zeros(len(actions)), game.states_of[seat]
    reach[0] = 1
    while (ready := reach[states["parent"][waiting]] > 0).any():
        for some in _batches(waiting[ready]):
            answers = (_probabilities if is_mixed else _choices)(player, game, some, seed)
            counts = states["actions"][some].astype(np.int64)
            rows = np.repeat(np.arange(len(some)), counts)
            sequences = np.arange(len(rows)) + (states["first"][some] - (counts.cumsum() - counts))[rows]
            reach[sequences] = reach[states["parent"][some]][rows] * answers[rows, actions[sequences]]
        waiting = waiting[~ready]
    return reach


def _batches(states: Ints) -> Iterator[Ints]:
    return (states[start : start + _STATES_PER_CALL] for start in range(0, len(states), _STATES_PER_CALL))


def _choices(player: Player, game: SmallGame, states: Ints, seed: int) -> NDArray[Any]:
    """(n, actions), one-hot: the action in each state. An agent with memory first sees its earlier turns."""
    steps, seats = (game.tree.states[field][states] for field in ("steps", "seat"))
    rows, driver = np.arange(len(states)), Driver(game.rules, len(states))
    driver.begin(rows)
    for step in range(steps.max() if player.remembers else 0):
        tables = game.tables(states, np.minimum(step, steps), seed)
        driver.ask(player.agent, tables, rows[(step < steps) & (tables["turn"] == seats)])
    return np.eye(game.rules.num_actions)[driver.ask(player.agent, game.tables(states, steps, seed), rows)]


def _probabilities(player: Player, game: SmallGame, states: Ints, seed: int) -> NDArray[Any]:
    """(n, actions): the agent's probabilities in each state."""
    tables = game.tables(states, game.tree.states["steps"][states], seed)
    return player.probabilities_batch(game.rules, tables, np.arange(len(states)))


def values_and_gains(game: SmallGame, policy: BySequence) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return each seat's margin under `policy`, and what its best response adds to that."""
    reach, values, gains = _reach(game, policy), [], []
    for seat, own in enumerate(game.states_of):
        payoffs = _payoffs(game, seat, reach)
        values.append(float(payoffs @ reach) * game.scale)
        choose_best(game.tree, own, payoffs, np.empty_like(policy))
        gains.append(max(float(payoffs[0]) * game.scale - values[-1], 0.0))  # never below 0 but by rounding
    return tuple(values), tuple(gains)


def _reach(game: SmallGame, policy: BySequence) -> BySequence:
    reach = np.empty_like(policy)
    for own in game.states_of:
        find_reach(game.tree, own, policy, reach)
    return reach


def _payoffs(game: SmallGame, seat: int, reach: BySequence) -> BySequence:
    payoffs = np.zeros_like(reach)
    add_payoffs(game.tree, seat, reach, payoffs)
    return payoffs


def _joint_response(game: SmallGame, policy: BySequence, team: int) -> float:
    """The best margin found for a team whose seats take turns to respond to all the rest.

    The true best is NP-hard, as partners don't share their cards. The first tries start from the agent's
    own play, each with another seat; the later ones start from random play, which finds new conventions.
    """
    seats = list(range(team, game.rules.players, game.rules.teams))
    theirs = np.isin(game.tree.states["seat"], seats)[game.state_of_sequence]
    rng, best = np.random.default_rng(0), -np.inf
    for attempt in range(len(seats) + _RESTARTS):
        trial, seats = policy.copy(), seats[1:] + seats[:1]
        if attempt >= len(seats):
            trial[1:][theirs] = game.normalised(rng.exponential(size=len(policy)) ** 2)[1:][theirs]
        reach, margin, before = _reach(game, trial), -np.inf, None
        while before is None or margin > before + _NO_GAIN:
            before = margin
            for seat in seats:
                payoffs = _payoffs(game, seat, reach)
                choose_best(game.tree, game.states_of[seat], payoffs, trial)
                find_reach(game.tree, game.states_of[seat], trial, reach)
                margin = float(payoffs[0]) * game.scale
        best = max(best, margin)
    return best
