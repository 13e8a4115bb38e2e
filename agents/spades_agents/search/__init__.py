"""Agents that draw deals for the unseen cards, and play each action out in them."""

import functools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.bases import ValuingAgent
from spades_agents.belief.models import BeliefsLike, load_beliefs
from spades_agents.belief.network import pretrained_beliefs
from spades_agents.compiled.choices import distinct_choices, representative
from spades_agents.loading.loader import AgentLike, Loader, name_of
from spades_agents.network import ValueNetwork
from spades_agents.network.packing import Floats
from spades_agents.search._allocation import allocate
from spades_agents.search._deals import BeliefDeals, BidDeals, Deals
from spades_agents.search._elimination import eliminate
from spades_agents.search._reweighting import ReweightedDeals
from spades_agents.search._rollouts import Rollouts
from spades_env.engine.bits import members
from spades_env.engine.jit import kernel
from spades_env.engine.table import Ints, Rulebooks, Tables
from spades_env.errors import InputError, whole_number
from spades_env.game.state import View
from spades_env.rules import Rules
from spades_env.seats.agent import check_agent

__all__ = ["Expert", "Search"]

MAX_SAMPLES = 100_000
_HEAD_START = 20.0
"""In points: `search`'s prior for the rollout policy's own choice."""


class _Searcher(ValuingAgent):
    slow = True
    """Tells the arena to play few games at a time."""

    def __init__(self, samples: int, rollout: AgentLike, beliefs: BeliefsLike | None, loader: Loader) -> None:
        self._samples = whole_number("samples", samples, 1, MAX_SAMPLES)
        self._beliefs = None if beliefs is None else load_beliefs(beliefs)
        self._policy, self._loader = loader.load(rollout), loader
        self._rollouts = Rollouts(self._policy, name_of(rollout, self._policy))
        self._arguments: tuple[Any, ...] = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), trust=self._loader.trust), self._arguments

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if one of its networks or its rollout policy can't play by these rules."""
        check_agent(self._policy, rules)
        if hasattr(self._beliefs, "check_rules"):
            self._beliefs.check_rules(rules)  # type: ignore[union-attr]

    def close(self) -> None:
        """Close a rollout policy that was given by name."""
        self._loader.close()

    def _value(self, rules: Rules, tables: Tables, rows: Ints, actions: Ints, values: Floats) -> None:
        self.check_rules(rules)
        for index, row in enumerate(rows.tolist()):
            view = View(rules, np.ascontiguousarray(tables[row : row + 1]), tables["turn"].item(row))
            choices, priors = self._priors(view)
            actions[index, : len(choices)] = choices
            values[index, : len(choices)] = self._search(view, choices, priors) if len(choices) > 1 else 0

    def _priors(self, view: View) -> tuple[Ints, Floats]:
        """The distinct choices, and a first estimate of their values."""
        raise NotImplementedError

    def _search(self, view: View, choices: Ints, priors: Floats) -> NDArray[np.float64]:
        """The choices' values after rollouts."""
        raise NotImplementedError


class Search(_Searcher):
    """Plays every action out with a rollout policy, and drops each once it is clearly behind.

    With the default options its moves never change.

    Args:
        samples: The most deals for one decision.
        rollout: Any agent, or its name. It plays every seat, and its own choice wins a near tie.
        beliefs: A belief model or its name, to draw the deals from. By default they explain the bids.
    """

    def __init__(
        self,
        samples: int = 400,
        rollout: AgentLike = "heuristic",
        beliefs: BeliefsLike | None = None,
        *,
        trust: bool = False,
    ) -> None:
        super().__init__(samples, rollout, beliefs, Loader(trust))
        self._arguments = samples, rollout, beliefs

    def _priors(self, view: View) -> tuple[Ints, Floats]:
        first, distinct, own = _choices(view.tables, view.book, self._rollouts.action(view))
        choices = first + np.array(members(distinct))
        return choices, (_HEAD_START * (choices == own)).astype(np.float32)

    def _search(self, view: View, choices: Ints, priors: Floats) -> NDArray[np.float64]:
        deals = BidDeals(view, self._samples) if self._beliefs is None else BeliefDeals(view, self._beliefs)
        return eliminate(
            view, choices, priors, deals, self._rollouts, samples=self._samples, prior_deals=2.0, reach=np.inf
        )


class _NetworkSearcher(_Searcher):
    """A search whose priors are a value network's."""

    def __init__(
        self,
        samples: int,
        network: AgentLike,
        rollout: AgentLike | None,
        beliefs: BeliefsLike | None,
        trust: bool,
    ) -> None:
        with Loader(trust).unless_failed() as loader:
            found = loader.load(network)
            if not isinstance(found, ValueNetwork):
                raise InputError(
                    f"The expert needs a network of the playout learner, and {network} is not one."
                )
            self._network = found
            super().__init__(samples, found if rollout is None else rollout, beliefs, loader)

    def check_rules(self, rules: Rules) -> None:
        """Raise `InputError` if one of its networks or its rollout policy can't play by these rules."""
        self._network.check_rules(rules)
        super().check_rules(rules)

    def _priors(self, view: View) -> tuple[Ints, Floats]:
        actions, values = self._network.valued(view.rules, view.tables, np.zeros(1, np.int64))
        is_choice = actions < view.rules.num_actions
        return actions[is_choice], values[is_choice]


class Expert(_NetworkSearcher):
    """A search that improves on a network, in deals drawn from beliefs.

    It spends its rollouts where they are most likely to change the network's choice for the better: on late
    tricks, close choices and high stakes.

    Args:
        samples: The budget. The time that a move takes on average is about proportional to it.
        network: A network of the playout learner, or its name. Its values are the search's priors.
        rollout: Any agent, or its name, to play every seat in the rollouts. By default, `network`.
        beliefs: A belief model or its name. By default the belief network, or under rules that it can't
            read, deals that explain the bids and plays.
        reweight: Also weigh each deal from the beliefs by how well it explains the bids, and by how likely
            `network` would be to play as the other seats have.
    """

    def __init__(
        self,
        samples: int = 200,
        network: AgentLike = "pretrained",
        rollout: AgentLike | None = None,
        beliefs: BeliefsLike | None = None,
        reweight: bool = True,
        *,
        trust: bool = False,
    ) -> None:
        if not isinstance(reweight, bool):
            raise InputError(f"reweight must be true or false, not {reweight!r:.80}.")
        super().__init__(samples, network, rollout, beliefs, trust)
        self._own_beliefs = pretrained_beliefs() if beliefs is None else None
        self._reweight, self._arguments = reweight, (samples, self._network, rollout, beliefs, reweight)

    def _search(self, view: View, choices: Ints, priors: Floats) -> NDArray[np.float64]:
        # A user's model is asked even if no deal will be drawn, so that its faults show at once.
        asked = None if self._beliefs is None else self._deals(view, self._samples)
        return allocate(
            view,
            choices,
            priors,
            lambda most: asked or self._deals(view, most),
            self._rollouts,
            self._samples,
        )

    def _deals(self, view: View, most: int) -> Deals:
        model, network = self._own_beliefs or self._beliefs, self._network.packed
        if model is None or (self._own_beliefs and self._own_beliefs.misfit(view.rules)):
            return BidDeals(view, most, network)
        return ReweightedDeals(view, model, network) if self._reweight else BeliefDeals(view, model)


@kernel
def _choices(tables: Tables, books: Rulebooks, action: int) -> tuple[int, int, int]:
    """`distinct_choices`, and the one of them that is equivalent to `action`."""
    first, choices = distinct_choices(tables[0], books[0])
    return first, choices, representative(tables[0], books[0], action)
