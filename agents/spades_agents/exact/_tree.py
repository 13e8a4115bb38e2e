"""A small game, enumerated: one hand from 0-0, in which seat 0 bids first."""

import functools
import itertools
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.exact._kernels import COUNTS, MAX_STEPS, STATE, Tree, replay, walk
from spades_env import Game, InputError, Rules
from spades_env.engine.table import PLAY, TABLE, Ints, Tables, new_tables, rulebook
from spades_env.rules import RulesLike, as_rules

MAX_HISTORIES = 30_000_000
"""The most terminal histories that a game may have, to be enumerated."""
_PROBES = 200
_DEALS_PER_CALL = 1000  # so that Ctrl-C is heard


@dataclass(frozen=True)
class GameSize:
    """The size of one hand's game tree, with the dealer fixed and equivalent cards kept apart."""

    deals: int
    """How many equally likely deals there are."""
    histories: int
    """How many terminal histories there are, which are the leaves of the tree."""
    nodes: int
    """How many positions there are after the deal, leaves included."""
    information_states: int
    """How many information states have more than one legal action."""
    information_states_in_play: int
    """How many of those call for a card to be played."""


def game_size(rules: RulesLike) -> GameSize:
    """Measure the tree of one hand by walking all of it.

    Args:
        rules: A small game, such as `"tiny"`, `"small"`, `"medium"` or `"tiny-pairs"`.

    Returns:
        The numbers of deals, histories and information states.

    Raises:
        InputError: The game is estimated to have more than `MAX_HISTORIES` histories.
    """
    return enumerated(as_rules(rules)).size


class SmallGame:
    """The whole tree of one hand, in sequence form. `enumerated` keeps the latest one for reuse."""

    def __init__(self, rules: Rules) -> None:
        check_size(rules)
        self.rules = rules
        cards = itertools.chain.from_iterable(_deals(rules))
        self._deals = np.array(rules.deck, np.uint8)[
            np.fromiter(cards, np.uint8).reshape(-1, rules.cards_dealt)
        ]
        bounds = self._walk(np.zeros(0, np.int32), self._allocate(np.zeros(1, COUNTS)[0]))
        # Most of this space is never touched, and so never takes memory.
        tree = self._allocate(bounds)
        found = self._walk(np.full(2 << int(bounds["choices"]).bit_length(), -1, np.int32), tree)
        states, paths = tree.states[: found["states"]], tree.paths[: found["states"]]
        self.tree = tree._replace(states=states, paths=paths, actions=tree.actions[: found["sequences"]])
        self.scale = 1 / (len(self._deals) * (rules.teams - 1))
        """Turns a sum over the leaves into a mean margin in points."""
        self.states_of = [np.flatnonzero(states["seat"] == seat) for seat in range(rules.players)]
        self.state_of_sequence = np.repeat(np.arange(len(states)), states["actions"])
        """(sequences - 1,): for each but the empty one."""
        in_play = int(np.count_nonzero(states["phase"] == PLAY))
        self.size = GameSize(
            len(self._deals), int(found["leaves"]), int(found["nodes"]), len(states), in_play
        )

    def normalised(self, weights: NDArray[np.float64]) -> NDArray[np.float64]:
        """Return the policy in proportion to (sequences,) `weights`, uniform where they are all 0."""
        counts = self.tree.states["actions"][self.state_of_sequence]
        totals = np.bincount(self.state_of_sequence, weights[1:])[self.state_of_sequence]
        return np.append(1.0, np.divide(weights[1:], totals, out=1 / counts, where=totals > 0))

    def tables(self, states: Ints, steps: Ints, seed: int) -> Tables:
        """Return a table for each of `states`, after the first `steps` of a history that leads to it."""
        out = np.empty(len(states), TABLE)
        start, book = _opening(self.rules, seed).tables, rulebook(self.rules)
        replay(start, book, self._deals, self.tree, states, steps.astype(np.int64), out)
        return out

    def _allocate(self, counts: Any) -> Tree:
        rules = self.rules
        steps = rules.cards_dealt + rules.players * (2 + rules.most_passed)
        return Tree(
            np.zeros(counts["choices"], STATE),
            np.zeros((counts["choices"], steps), np.uint8),
            np.zeros(counts["options"] + 1, np.uint8),
            np.zeros((rules.players, counts["leaves"]), np.uint32),
            np.zeros((rules.teams, counts["leaves"]), np.int32),
        )

    def _walk(self, index: NDArray[np.int32], tree: Tree) -> Any:
        tables, counts, deals = new_tables(MAX_STEPS), np.zeros(1, COUNTS), self._deals
        tables[0], counts["sequences"] = _opening(self.rules, 0).tables[0], 1
        for begin in range(0, len(deals), _DEALS_PER_CALL):
            end = min(begin + _DEALS_PER_CALL, len(deals))
            walk(tables, rulebook(self.rules), deals, begin, end, counts, index, tree)
        return counts[0]


enumerated = functools.lru_cache(maxsize=1)(SmallGame)


def check_size(rules: Rules) -> None:
    """Refuse a game that is too large, by Knuth's estimate of its tree from random hands."""
    deals = math.perm(len(rules.deck), rules.cards_dealt)
    deals //= 1 if rules.has_draw else math.factorial(rules.hand_size) ** rules.players
    rng, total = random.Random(0), 0
    for probe in range(_PROBES):
        game, ways = _opening(rules, probe), deals
        while not game.hands_played:
            ways *= len(legal := game.legal_actions)
            game.step(rng.choice(legal))
        total += ways
    if (histories := total / _PROBES) > MAX_HISTORIES:
        raise InputError(
            f"The game ({rules}) is too large to enumerate: it has {_rounded(deals)} deals and about "
            f"{_rounded(histories)} histories, and the limit is {MAX_HISTORIES:,} histories. "
            "Use tiny, small, medium or tiny-pairs, or lower suits, ranks and hand_size."
        )


def _rounded(number: float) -> str:
    return f"{number:,.0f}" if number < 1e10 else f"{number:.1e}"


def _opening(rules: Rules, seed: int) -> Game:
    return Game(rules, seed, dealer=rules.players - 1)


def _deals(rules: Rules) -> Iterator[tuple[int, ...]]:
    """Equally likely deals, as places in `rules.deck`."""

    def shares(left: tuple[int, ...], seats: int) -> Iterator[tuple[int, ...]]:
        for hand in itertools.combinations(left, rules.hand_size):
            if seats == 1:
                yield hand
            else:
                rest = tuple(place for place in left if place not in hand)
                yield from (hand + others for others in shares(rest, seats - 1))

    places = tuple(range(len(rules.deck)))
    return (
        itertools.permutations(places, rules.cards_dealt) if rules.has_draw else shares(places, rules.players)
    )
