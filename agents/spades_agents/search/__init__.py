"""Agents that draw deals for the unseen cards, and try each action in them."""

import functools
import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from spades_agents.bases import ValuingAgent
from spades_agents.belief.models import BeliefModel, BeliefsLike, ask, load_beliefs, uniform_beliefs
from spades_agents.belief.network import pretrained_beliefs
from spades_agents.belief.unseen import Unseen
from spades_agents.champion import SlotsNetwork, built_in
from spades_agents.critic import check_critic, critic_misfit, judged
from spades_agents.faults import blaming
from spades_agents.loading.loader import AgentLike, Loader, name_of
from spades_agents.loading.registry import NEWEST
from spades_agents.network import ValueNetwork, pretrained
from spades_agents.network.packing import Floats as Singles
from spades_agents.scripted import Heuristic
from spades_agents.search._allocation import Budget, Floats, Posterior
from spades_agents.search._deals import BeliefDeals, BidDeals, Deals
from spades_agents.search._priors import by_choice, certain_tricks, list_choices, own_actions, scores_of
from spades_agents.search._rollouts import Company, Critic, Inquiry, Model, search
from spades_env.cards import NIL
from spades_env.encodings import as_encoding
from spades_env.engine.score import TRICK_POINTS
from spades_env.engine.table import Ints, Tables, rulebook
from spades_env.errors import InputError, whole_number
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import Player, adapt

__all__ = ["Expert", "Search"]

MAX_SAMPLES = 100_000
WINNING = 0.75
"""A return blends the chance to win, converted to points, with the hand's margin. This weighs the first."""
_AT_ONCE = 32
"""Decisions that go through the rounds together."""
_SEARCH_PRICE, _EXPERT_PRICE = 0.05, 0.007
"""The points that one simulated play must be expected to gain, when `samples` is 1."""
_HEAD_START = 20.0
"""In points: `search`'s prior for the rollout policy's own choice."""
_LEAST_SCORE = -300.0
"""For an action that the network never takes."""

# These were set against players that the search doesn't model.
_POINTS_A_NAT = 2.0
"""What a policy is taken to lose by an action that it makes e times less often."""
_CHAMPION_POINTS_A_NAT, _SECOND_OPINION, _LOYALTY = 0.5, 0.5, 0.8
"""`champion`'s priors add a share of `pretrained`'s values, which know the stakes, and a head start."""
_UNTRIED_WEIGHT, _KNOWN_OPPONENTS_WEIGHT = 0.1, 0.3
"""Of the priors, for a network of unknown strength, and against opponents that it never met."""
_RELIANCE = 2.0
_SCRIPTED_SHARE, _SCRIPTED_DOUBT = 0.4, 0.25
_BLENDED_TRICKS, _PLAYED_TRICKS = 4, 2
"""With so few tricks left, the critic has half a say, and then none."""
_DEALS_FOR_ODD_HANDS = 48
_SCRIPTED = adapt(Heuristic())


class _Searcher(ValuingAgent):
    """Subclasses say where the priors come from, and who is taken to play."""

    slow = True
    """Tells the arena to play few games at a time."""

    def __init__(
        self, beliefs: BeliefsLike | None, opponents: AgentLike | None, winning: float, loader: Loader
    ) -> None:
        if isinstance(winning, bool) or not (isinstance(winning, numbers.Real) and 0 <= winning <= 1):
            raise InputError(f"winning must be a number from 0 to 1, not {winning!r:.40}.")
        self._loader: Loader = loader
        self._winning: float = float(winning)
        self._who: list[str] = []
        self._beliefs: BeliefModel | None = None if beliefs is None else load_beliefs(beliefs)
        self._opponents: Player | None = self._part("model of the opponents", opponents)
        self._options: dict[str, Any] = {"beliefs": beliefs, "opponents": opponents, "winning": winning}

    def _part(self, role: str, given: AgentLike | None) -> Player | None:
        """Load one of the agents that it was given, which its faults are then blamed on."""
        if given is None:
            return None
        agent = self._loader.load(given)
        self._who.append(f"{role} {name_of(given, agent)!r}")
        return adapt(agent)

    def __reduce__(self) -> tuple[Any, ...]:
        kind: Callable[..., Any] = type(self)
        return functools.partial(kind, **self._options, trust=self._loader.trust), ()

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if one of its networks or its other parts can't play by these rules."""
        company = self._company(rules)
        for model in company.own, *company.opponents:
            model.player.check_rules(rules)
        getattr(self._beliefs, "check_rules", lambda rules: None)(rules)

    def close(self) -> None:
        """Close the agents that were given by name."""
        self._loader.close()

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Singles) -> None:
        self.check_rules(rules)
        list_choices(tables, rulebook(rules), rows, actions)
        counts, company = (actions < rules.num_actions).sum(axis=1), self._company(rules)
        values[counts == 1, 0], free = 0, np.flatnonzero(counts > 1)
        who = f"The {' or the '.join(self._who) or 'search'}"
        for first in range(0, len(free), _AT_ONCE):
            some, decisions = free[first : first + _AT_ONCE], []
            with blaming(who):
                priors = self._priors(rules, tables, rows[some])
            for index, own_priors in zip(some.tolist(), priors, strict=True):
                row, count = rows.item(index), counts.item(index)
                view = View(rules, np.ascontiguousarray(tables[row : row + 1]), tables["turn"].item(row))
                # A user's model is asked even if no deal will be drawn, so that its faults show at once.
                believed = None if self._beliefs is None else ask(self._beliefs, view)
                deals = functools.partial(self._deals, view, believed)
                decisions.append(self._decision(view, actions[index, :count], own_priors[:count], deals))
            with blaming(who):
                search(decisions, company)
            for index, decision in zip(some, decisions, strict=True):
                values[index, : counts[index]] = decision.posterior.values

    def _deals(self, view: View, believed: Unseen | None) -> Deals:
        """`believed` is the answer of the belief model that it was given."""
        if believed is None and self._opponents is None:
            return BidDeals(view)
        return BeliefDeals(view, believed or ask(uniform_beliefs, view))

    def _known(self) -> tuple[Model, ...]:
        """The opponents, if it was told who they are."""
        if self._opponents is None:
            return ()
        return (Model(self._opponents, doubt=0.04, power=0.7, with_bids=True),)

    def _company(self, rules: Rules) -> Company:
        raise NotImplementedError

    def _priors(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        """(n, MAX_CHOICES): a first estimate of each distinct choice's value, in points."""
        raise NotImplementedError

    def _decision(self, view: View, choices: Ints, priors: Floats, deals: Callable[[], Deals]) -> Inquiry:
        raise NotImplementedError


class Search(_Searcher):
    """Plays every action out with a rollout policy, for as long as that may change its choice.

    Args:
        samples: The most deals for one decision.
        rollout: Any agent, or its name. It plays every seat, and its own choice wins a near tie.
        beliefs: A belief model or its name, to draw the deals from. By default they explain the bids.
        opponents: Any agent, or its name, if the other teams are known to be that agent. It then plays their
            seats in the rollouts, and deals count by how well it explains what they have done.
        winning: From 0, to play for the hand's margin, to 1, to play for the game alone.
        trust: As for `load`, for any of those agents that is a file.
    """

    def __init__(
        self,
        samples: int = 400,
        rollout: AgentLike = "heuristic",
        beliefs: BeliefsLike | None = None,
        *,
        opponents: AgentLike | None = None,
        winning: float = WINNING,
        trust: bool = False,
    ) -> None:
        samples = whole_number("samples", samples, 1, MAX_SAMPLES)
        self._budget = Budget(samples, _SEARCH_PRICE / samples)
        with Loader(trust).unless_failed() as loader:
            super().__init__(beliefs, opponents, winning, loader)
            self._policy = adapt(self._part("rollout policy", rollout))
        self._options |= {"samples": samples, "rollout": rollout}

    def _company(self, rules: Rules) -> Company:
        own = Model(self._policy, power=0 if self._opponents is None else 0.5, with_bids=True)
        return Company(own, self._known() or (own,), self._winning)

    def _priors(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        own = by_choice(own_actions(self._policy, rules, tables, rows), rules, tables, rows)
        return _HEAD_START * (own == 0)

    def _decision(self, view: View, choices: Ints, priors: Floats, deals: Callable[[], Deals]) -> Inquiry:
        return Inquiry(view, choices, Posterior(view, priors, self._budget), deals)


class Expert(_Searcher):
    """A search that improves on a network, in deals drawn from beliefs.

    It spends its time where that is most likely to change the network's choice for the better: on late
    tricks, close choices and high stakes.

    Args:
        samples: The budget. The time that a move takes on average grows with it.
        network: Any agent with `values` or `probabilities`, or its name. They are the search's priors. By
            default `champion`, or `pretrained` under rules that it can't read.
        rollout: Any agent, or its name, to play every seat in the rollouts. By default `network` does, or
            `pretrained` for `champion`, and in some deals the opponents are `heuristic` instead.
        beliefs: A belief model or its name. By default the belief network, or under rules that it can't
            read, deals that explain the bids.
        reweight: Also weigh each deal by how likely the rollouts' players would be to play as the other
            seats have.
        opponents: Any agent, or its name, if the other teams are known to be that agent. It then plays their
            seats in the rollouts, and deals count by how well it explains their bids too.
        critic: Whether `champion`'s critic judges cards in place of rollouts, until the last tricks; or your
            own, as a function like `leaf_values`. By default it does in the standard game, for a network of
            the playout learner or of `champion`'s kind, unless `rollout` or `opponents` is given.
        winning: From 0, to play for the hand's margin, to 1, to play for the game alone.
        trust: As for `load`, for any of those agents that is a file.
    """

    def __init__(
        self,
        samples: int = 200,
        network: AgentLike | None = None,
        rollout: AgentLike | None = None,
        beliefs: BeliefsLike | None = None,
        reweight: bool = True,
        *,
        opponents: AgentLike | None = None,
        critic: bool | Critic | None = None,
        winning: float = WINNING,
        trust: bool = False,
    ) -> None:
        if not isinstance(reweight, bool):
            raise InputError(f"reweight must be true or false, not {reweight!r:.80}.")
        if not (isinstance(critic, bool | None) or callable(critic)):
            raise InputError(f"critic must be true, false or a function of Games, not {critic!r:.80}.")
        self._samples = whole_number("samples", samples, 1, MAX_SAMPLES)
        with Loader(trust).unless_failed() as loader:
            super().__init__(beliefs, opponents, winning, loader)
            self._network = self._part("network", network) or adapt(built_in(NEWEST["champion"]))
            if not self._network.has_scores:
                raise InputError(
                    f"The expert starts from scores, and the {self._who[-1]:.100} has none. Give it "
                    "values(view) or probabilities(view), or wrap its logits in FunctionAgent. "
                    "search,rollout=... takes any agent."
                )
            self._rollout = self._part("rollout policy", rollout)
        self._is_ours = isinstance(self._network.agent, ValueNetwork | SlotsNetwork)
        self._may_fall_back, self._reweight, self._critic = network is None, reweight, critic
        network = self._network.agent if self._is_ours and network else network  # a file may change
        self._options |= {"samples": samples, "network": network, "rollout": rollout}
        self._options |= {"reweight": reweight, "critic": critic}

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if one of its networks or its other parts can't play by these rules."""
        self._network_for(rules).check_rules(rules)
        super().check_rules(rules)
        if self._critic is True:
            check_critic(rules)

    def _network_for(self, rules: Rules) -> Player:
        return _quick() if self._may_fall_back and not _has_slots(rules) else self._network

    def _company(self, rules: Rules) -> Company:
        network, power = self._network_for(rules), 0.5 * self._reweight
        quick = _quick() if isinstance(network.agent, SlotsNetwork) else network
        own = Model(self._rollout or quick, power=power)
        scripted = Model(_SCRIPTED, _SCRIPTED_SHARE, _SCRIPTED_DOUBT, power)
        guesses = (own,) if self._rollout else (own._replace(share=1 - _SCRIPTED_SHARE), scripted)
        return Company(own, self._known() or guesses, self._winning, self._critic_for(rules))

    def _critic_for(self, rules: Rules) -> Critic | None:
        if callable(self._critic):
            return self._critic
        suits = self._is_ours and not (self._rollout or self._opponents or critic_misfit(rules))
        wanted = suits if self._critic is None else self._critic
        return functools.partial(judged, for_winning=self._winning > 0.5) if wanted else None

    def _priors(self, rules: Rules, tables: Tables, rows: Ints) -> Floats:
        def scores(player: Player) -> Floats:
            return by_choice(scores_of(player, rules, tables, rows), rules, tables, rows).clip(_LEAST_SCORE)

        network = self._network_for(rules)
        own = scores(network)
        if isinstance(network.agent, SlotsNetwork):
            second = _SECOND_OPINION * scores(_quick())
            return _CHAMPION_POINTS_A_NAT * own + second + _LOYALTY * (own == 0)
        return own if network.unit == "points" and not network.has_probabilities else _POINTS_A_NAT * own

    def _decision(self, view: View, choices: Ints, priors: Floats, deals: Callable[[], Deals]) -> Inquiry:
        rules, samples = view.rules, self._samples
        weight = (1 if self._is_ours else _UNTRIED_WEIGHT) * (
            _KNOWN_OPPONENTS_WEIGHT if self._opponents else 1
        )
        reliance = _RELIANCE if self._is_ours and not self._opponents else math.inf
        budget, by_critic = (
            Budget(min(9 * samples, 5 * samples + 40), _EXPERT_PRICE / samples, weight, reliance),
            0.0,
        )
        if view.phase == "bid" and (least := _least_bid_of_odd_hand(view, choices, priors)) is not None:
            too_low = (NIL + least - choices).clip(0)
            budget = Budget(max(samples, _DEALS_FOR_ODD_HANDS), budget.price)
            posterior = Posterior(view, -1.0 * TRICK_POINTS * too_low, budget)
            posterior.running = np.flatnonzero(too_low == 0)
            return Inquiry(view, choices, posterior, deals)
        if view.phase == "play" and self._critic_for(rules):
            left = rules.hand_size - sum(view.tricks)
            by_critic = (left > _PLAYED_TRICKS) / 2 + (left > _BLENDED_TRICKS) / 2
        return Inquiry(view, choices, Posterior(view, priors, budget, by_critic), deals, by_critic)

    def _deals(self, view: View, believed: Unseen | None) -> Deals:
        if believed is None and not pretrained_beliefs().misfit(view.rules):
            believed = ask(pretrained_beliefs(), view)
        return super()._deals(view, believed)


def expert_can_play(rules: Rules) -> bool:
    """Whether `expert` can play by these rules with its own networks."""
    try:
        with warnings.catch_warnings(action="ignore"):
            Expert().check_rules(rules)
    except InputError:
        return False
    return True


@functools.cache
def _quick() -> Player:
    return adapt(pretrained())


@functools.lru_cache(maxsize=64)
def _has_slots(rules: Rules) -> bool:
    try:
        as_encoding("slots", rules)
    except InputError:
        return False
    return True


def _least_bid_of_odd_hand(view: View, choices: Ints, priors: Floats) -> int | None:
    """If the network bids far too little, as for a hand stronger than any that it met: the least to bid.

    That claims the certain tricks, and rollouts alone then choose. None for any other hand.
    """
    rules, bids = view.rules, choices - NIL
    partners = sum(bid or 0 for bid in view.bids[view.team :: rules.teams])
    own, counted = bids[priors.argmax()], _SCRIPTED.choice(view) - NIL
    least = min(certain_tricks(view) - partners, bids.max()) if own or not rules.nil_pass else 0
    if rules.bidding != "free" or (own >= least and counted < max(own + 2, rules.hand_size / 2)):
        return None
    return int(max(least, own))
