"""A search's rounds: weigh new deals, play each action out in them, and add the returns to each decision.

All the decisions of a batch go through a round together, so that every agent is asked about many tables.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from spades_agents.compiled.rollouts import points_for_a_win, worth
from spades_agents.faults import blaming
from spades_agents.search._allocation import Posterior
from spades_agents.search._deals import Deals
from spades_agents.search._evidence import log_likelihoods
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints, Rulebooks, Tables, join_tables, rulebook
from spades_env.errors import InputError
from spades_env.game.games import Games
from spades_env.game.state import View
from spades_env.seats.agent import Player

Floats = NDArray[np.float64]
Critic = Callable[[Games], ArrayLike]
"""From N games to their (N, teams) values in points."""


class Model(NamedTuple):
    """A guess at who plays some seats."""

    player: Player
    share: float = 1.0
    """Its probability before any card is played."""
    doubt: float = 0.1
    """The share of those seats' decisions that it can't explain."""
    power: float = 0.5
    """Of its likelihood, in a deal's weight. At 0 it is never asked about the past."""
    with_bids: bool = False
    """Whether it explains the bids too."""


class Company(NamedTuple):
    """Who a search takes the table to be, and what it plays for."""

    own: Model
    """It plays the seat's whole team."""
    opponents: tuple[Model, ...]
    """One of these plays all the other seats. Each deal has its own draw."""
    winning: float
    """A return blends the chance to win, as points, with the hand's margin. This weighs the first."""
    critic: Critic | None = None


class Inquiry:
    """One view's search so far.

    Args:
        view: The decision.
        choices: Its distinct actions.
        posterior: What is known of their values.
        make_deals: Gives the source of its deals. It is called only if any are drawn.
        by_critic: The critic's share in a return. The rest is a rollout's.
    """

    def __init__(
        self,
        view: View,
        choices: Ints,
        posterior: Posterior,
        make_deals: Callable[[], Deals],
        by_critic: float = 0.0,
    ) -> None:
        self.by_critic = by_critic
        self.view, self.choices, self.posterior, self._make_deals = view, choices, posterior, make_deals
        self._deals: Deals | None = None
        self._drawn, self._total, self._unit = 0, 0.0, np.nan

    def draw(self, count: int) -> Tables:
        """Return more deals."""
        if self._deals is None:
            self._deals, self._rng = self._make_deals(), np.random.default_rng(self.view.seed)
        return self._deals.draw(count)

    def thin(self, log_weights: Floats) -> tuple[Ints, Ints, Floats]:
        """From (deals, models) log weights: the deals to play, each one's model, and their weights.

        A deal under the mean weight is dropped at random, or else raised to the mean (rejection control).
        """
        self._unit = log_weights.max() if np.isnan(self._unit) else self._unit
        by_model = np.exp((log_weights - self._unit).clip(-200, 200)).cumsum(axis=1)
        weights, (keep, pick) = by_model[:, -1], self._rng.random((2, len(by_model)))
        self._drawn, self._total = self._drawn + len(weights), self._total + weights.sum()
        mean = self._total / self._drawn
        kept = np.flatnonzero(weights >= keep * mean)
        models = (by_model[kept, :-1] < (pick * weights)[kept, None]).sum(axis=1)
        return kept, models, np.maximum(weights[kept], mean)


def search(decisions: Sequence[Inquiry], company: Company) -> None:
    """Play rounds until no decision's posterior wants more deals."""
    explained: dict[tuple[int, ...], Floats] = {}  # late in a hand, the same hands keep coming up
    while wanted := {n: count for n, each in enumerate(decisions) if (count := each.posterior.wanted())}:
        active = [decisions[n] for n in wanted]
        deals = Games(active[0].view.rules, join_tables(decisions[n].draw(wanted[n]) for n in wanted))
        owners = np.repeat(list(wanted), list(wanted.values()))
        log_weights = _explain(deals, owners, company, explained)

        starts = np.cumsum([0, *wanted.values()])
        rows, actions, models, weights = [], [], [], []
        for each, start, end in zip(active, starts, starts[1:], strict=False):
            kept, drawn_models, kept_weights = each.thin(log_weights[start:end])
            tried = each.choices[each.posterior.running]
            rows.append(np.repeat(start + kept, len(tried)))
            actions.append(np.tile(tried, len(kept)))
            models.append(np.repeat(drawn_models, len(tried)))
            weights.append(kept_weights)

        sizes, every = list(map(len, rows)), np.hstack(rows)
        after, teams = deals[every], deals.seats[every] % deals.rules.teams
        after.step(np.hstack(actions))
        shares, returns = np.repeat([1 - each.by_critic for each in active], sizes), np.zeros(len(every))
        played = np.flatnonzero(shares)
        ends = _played_out(after[played], teams[played], np.hstack(models)[played], company)
        _value_ends(deals.tables, rulebook(deals.rules), every, played, ends.tables, company.winning, returns)
        returns *= shares

        for each, end, size, kept_weights in zip(active, np.cumsum(sizes), sizes, weights, strict=True):
            own = slice(end - size, end)
            if each.by_critic and size:  # one decision at a time, as a network's sums vary with its batch
                returns[own] += each.by_critic * _judged(after[own], company)[:, each.view.team]
            each.posterior.add(returns[own].reshape(-1, len(each.posterior.running)), kept_weights)


def _explain(deals: Games, owners: Ints, company: Company, known: dict[tuple[int, ...], Floats]) -> Floats:
    """(deals, models): the log probability of each model of the opponents, and of what all have done."""
    rules, tables = deals.rules, deals.tables
    total = np.tile(np.log([model.share for model in company.opponents]), (len(deals), 1))
    others = np.arange(1, rules.players)
    for models, steps in (
        ((company.own,), others % rules.teams == 0),
        (company.opponents, others % rules.teams > 0),
    ):
        if not (steps.any() and any(model.power for model in models)):
            continue
        rows = np.repeat(np.arange(len(deals)), steps.sum())
        seats = (tables["turn"][:, None] + others[steps]).ravel() % rules.players
        columns = owners[rows], seats, tables["hand"][rows, seats], tables["twins"][rows, seats]
        keys = list(zip(*(column.tolist() for column in columns), strict=True))
        new = {key: place for place, key in enumerate(keys) if key not in known}
        places = np.fromiter(new.values(), np.int64)
        found = [
            model.power
            * log_likelihoods(
                model.player, rules, tables, rows[places], seats[places], model.doubt, model.with_bids
            )
            for model in models
        ]
        known.update(zip(new, np.transpose(found), strict=True))
        total += np.reshape([known[key] for key in keys], (len(deals), -1, len(models))).sum(axis=1)
    return total


def _played_out(ends: Games, teams: Ints, models: Ints, company: Company) -> Games:
    """Finish each game's hand, with the searching team of `teams` against the opponents of `models`."""
    own, everyone = company.own.player.agent, range(ends.rules.teams)
    for number, model in enumerate(company.opponents):
        theirs = model.player.agent
        for team in [None] if theirs is own else everyone:
            if len(rows := np.flatnonzero((models == number) & ((teams == team) | (team is None)))):
                games = ends[rows]
                games.play_out([own if each == team else theirs for each in everyone])
                ends[rows] = games
    return ends


def _judged(games: Games, company: Company) -> Floats:
    assert company.critic
    with blaming("The critic"):
        values, shape = np.asarray(company.critic(games), np.float64), (len(games), games.rules.teams)
    if values.shape != shape or not np.isfinite(values).all():
        raise InputError(f"The critic must give finite values of shape {shape}, not {values!r:.80}.")
    return values


@kernel
def _value_ends(
    deals: Tables, books: Rulebooks, rows: Ints, played: Ints, ends: Tables, winning: float, returns: Floats
) -> None:
    """For each `played` index, the worth of its hand's end to the team that is to act at `deals[rows]`."""
    rules = books[0]
    for place, index in enumerate(played):
        start = deals[rows[index]]
        team = rules.team[start.turn]
        returns[index] = worth(ends[place], rules, team, points_for_a_win(start, rules, team), winning)
