"""Playing hands, and taking views of them with the answers: who held each unseen card."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from spades_agents.belief.features import LIST_LENGTH, LISTS, SETS, Features, describe
from spades_agents.belief.unseen import LAYOUT, lay_out
from spades_agents.compiled.choices import distinct_choices, representative
from spades_env.engine.bits import count, nth
from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel, stack
from spades_env.engine.knowledge import agent_bits, run_of
from spades_env.engine.legal import legal_cards
from spades_env.engine.past import action_taken
from spades_env.engine.rng import derive, draw, uniform
from spades_env.engine.step import step
from spades_env.engine.table import (
    PLAY,
    SCORED,
    TABLE,
    Ints,
    Rulebook,
    Rulebooks,
    Table,
    Tables,
    copy_tables,
    new_tables,
    rulebook,
    seat_after,
)
from spades_env.rules import Rules
from spades_env.seats.agent import Agent, BatchedAgent, adapt
from spades_env.seats.driver import Driver
from spades_training.recipe import Recipe

_MOST_HANDS = 20
# Far beyond the benchmarks' episodes, so that no seed trains on their deals.
_FIRST_EPISODE = 1 << 59


class Examples(NamedTuple):
    """N views. Seats are by steps to the left of the viewer."""

    features: Features  # (N, LISTS, LIST_LENGTH)
    sets: Ints  # (N, players, SETS)
    possible: Ints  # (N, players): the cards that each may hold
    held: Ints  # (N, players): the cards that each does hold


class Careless(BatchedAgent):
    """An agent that plays any one of equivalent cards, and a random card in a share of its plays.

    The networks always play the lowest of equivalent cards, which gives away more than a stranger does.
    """

    def __init__(self, agent: Agent, mistakes: float) -> None:
        self._player, self._mistakes = adapt(agent), mistakes

    def act_batch(self, rules: Rules, tables: Tables, rows: Ints) -> Ints:
        actions = np.array(self._player.decide(rules, tables, rows), np.int64)
        _blur(tables, rulebook(rules), rows, self._mistakes, actions)
        return actions


class Lessons:
    """Tables that play on, hand after hand, with the recipe's agents drawn anew for each hand."""

    def __init__(self, recipe: Recipe, agents: Mapping[str, Agent]) -> None:
        self._recipe, config = recipe, recipe.beliefs
        self.tables = new_tables(config.tables)
        self._driver = Driver(recipe.rules, len(self.tables))
        others = [agents[name] for name in config.others]
        seated = [*others, *(Careless(agent, config.mistakes) for agent in others), agents[config.agent]]
        self._numbers = np.array([self._driver.enrol(agent) for agent in seated])
        shares = np.array(list(config.others.values())) / sum(config.others.values())
        self._shares = np.outer([1 - config.careless, config.careless], shares).ravel()

    def play(self, number: int, rng: np.random.Generator) -> Examples:
        """Play one hand at every table, as this round of the run, and return its views in a random order."""
        recipe, config, tables = self._recipe, self._recipe.beliefs, self.tables
        book, players, rows = rulebook(recipe.rules), recipe.rules.players, np.arange(len(tables))
        _deal(tables, book, recipe.seed, _FIRST_EPISODE + number)
        starts = copy_tables(tables)
        drawn = rng.choice(len(self._shares), (len(rows), players), p=self._shares)
        drawn[rng.random(len(rows)) < config.self_play] = -1
        self._driver.seated[:] = self._numbers[drawn, np.arange(players)]
        self._driver.begin(rows)
        self._driver.play(tables, rows, lambda ended: False)
        size = len(rows) * config.views_per_hand
        examples = Examples(
            np.empty((size, LISTS, LIST_LENGTH), np.int16),
            np.empty((size, players, SETS), np.int64),
            *np.zeros((2, size, players), np.int64),
        )
        _take_views(starts, tables, book, rng.permutation(size), int(rng.integers(2**62)), examples)
        return examples


@kernel
def _blur(tables: Tables, books: Rulebooks, rows: Ints, mistakes: float, actions: Ints) -> None:
    rules, stream = books[0], stack(1, np.int64)
    for index in range(len(rows)):
        table = tables[rows[index]]
        if table.phase == PLAY:
            stream[0], cards = derive(agent_bits(table), 1), legal_cards(table, rules)
            if uniform(stream) >= mistakes:
                chosen = representative(table, rules, actions[index])
                cards = run_of(rules, cards, distinct_choices(table, rules)[1], chosen)
            actions[index] = nth(cards, draw(stream, count(cards)))


@kernel
def _deal(tables: Tables, books: Rulebooks, seed: int, episode: int) -> None:
    for row in range(len(tables)):
        if tables[row].phase == SCORED and tables[row].hands < _MOST_HANDS:
            next_hand(tables[row], books[0])
        else:
            new_game(tables[row], books[0], seed, row, episode)


@kernel
def _take_views(
    starts: Tables, ends: Tables, books: Rulebooks, order: Ints, seed: int, out: Examples
) -> None:
    """Step through each hand again, and take a view at evenly spaced moments, from a random first."""
    rules, stream, layout = books[0], stack(1, np.int64), stack(1, LAYOUT)[0]
    seen = stack(1, TABLE)
    stream[0], views = seed, len(order) // len(starts)
    for row in range(len(starts)):
        table, end, done, offset = starts[row], ends[row], 0, uniform(stream)
        moments = rules.players * rules.hand_size  # the bids, and all tricks but the last
        for view in range(views):
            while done < int((view + offset) * moments / views):
                step(table, rules, action_taken(table, end))
                done += 1
            at, viewer = (
                order[row * views + view],
                table.turn if draw(stream, 4) else draw(stream, rules.players),
            )
            lay_out(table, rules, viewer, stream[0], layout)
            seen[0] = layout.known
            describe(seen[0], rules, viewer, out.features[at], out.sets[at])
            _write_answer(table, rules, viewer, layout, out.possible[at], out.held[at])


@inner
def _write_answer(
    table: Table, rules: Rulebook, viewer: int, layout: Table, possible: Ints, held: Ints
) -> None:
    for steps in range(1, rules.players):
        seat = seat_after(rules, viewer, steps)
        possible[steps] = held[steps] = table.hand[seat]
        for group in range(layout.groups):
            possible[steps] |= layout.possible[group] if layout.holder[group] == seat else 0
