"""Drawing, one after another, the weighted deals that a search plays out."""

import math

import numpy as np

from spades_agents.network.forward import Packed
from spades_agents.scripted.counting import Tuning
from spades_agents.search._beliefs import play_likelihood, rewind, stir
from spades_env.engine.jit import inner
from spades_env.engine.past import invent_past
from spades_env.engine.rng import Stream, uniform
from spades_env.engine.sample import Places, deal_unseen
from spades_env.engine.table import MAX_SEATS, Rulebook, Table, Tables, take

KNOWN, _START, WORLD, SPARE = range(4)
"""A search's tables: the redacted position, a deal before its first card, that deal now, and a spare."""
TABLES = 4

CHAIN = np.dtype([("drawn", "i8"), ("unseen", "i8"), ("likelihood", "f8")])
"""How many deals have been drawn, how many cards they differ in, and the sum of their likelihoods."""

_CHAIN_LENGTH = 64
"""Deals taken from one chain of exchanges, before starting afresh."""
_SETTLING, _BETWEEN = 6.0, 0.5
"""Exchanges tried for each unseen card, before a chain's first deal and before each later one."""
_WORTH_PLAYING = 2.0
"""Of the mean likelihood. Lighter deals are dropped at random, and those that stay weigh this much."""


@inner
def draw_world(
    tables: Tables, rules: Rulebook, tuning: Tuning, chain: Table, places: Places, stream: Stream
) -> None:
    """Make `tables[WORLD]` another whole position that agrees with `tables[KNOWN]`."""
    known, start, world, tries = tables[KNOWN], tables[_START], tables[WORLD], _BETWEEN
    if chain.drawn % _CHAIN_LENGTH == 0:
        tables[_START] = known
        chain.unseen, tries = deal_unseen(start, rules, known.turn, stream, places), _SETTLING
        rewind(start, rules)
    stir(start, rules, tuning, places, chain.unseen, math.ceil(tries * chain.unseen), stream)
    chain.drawn += 1
    tables[WORLD] = known
    for seat in range(MAX_SEATS):
        world.hand[seat], world.twins[seat] = start.hand[seat], start.twins[seat]
    for play in range(world.plays):
        take(world, world.play_seats[play], world.play_cards[play])
    if rules.has_draw or world.blind or rules.nil_pass:
        invent_past(world, rules, world.turn, stream)


@inner
def weigh(world: Table, rules: Rulebook, nets: Packed, chain: Table, stream: Stream) -> float:
    """A world's weight by how well it explains the plays so far: 0 if it is not to be played out."""
    # Drawing the bar first lets most poor deals be dropped after a few plays.
    unit = _WORTH_PLAYING * chain.likelihood / max(chain.drawn - 1, 1)
    bar = uniform(stream) * unit
    likelihood = play_likelihood(world, rules, nets, bar)
    weight = max(likelihood, unit) if likelihood else 0.0
    chain.likelihood += weight
    return weight
