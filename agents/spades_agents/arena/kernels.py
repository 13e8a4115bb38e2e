"""Dealing a batch of duplicate games, and counting what each side did.

Row `r` holds deal `r // teams`. Side 0 plays as team `r % teams`, and side 1 as all the others.
"""

import numpy as np
from numpy.typing import NDArray

from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel
from spades_env.engine.score import charged_points, team_progress, team_result
from spades_env.engine.table import OVER, Ints, Rulebook, Rulebooks, Table, Tables

Flags = NDArray[np.bool_]
TEAM_HANDS, CONTRACTS, CONTRACTS_MADE, BAGS, BAG_PENALTIES, POINTS = range(6)
COUNTS = 6


@kernel
def deal_games(tables: Tables, books: Rulebooks, seed: int, first_deal: int) -> None:
    for row in range(len(tables)):
        new_game(tables[row], books[0], seed, first_deal + row // books[0].teams, 0)


@kernel
def log_hands(
    tables: Tables, books: Rulebooks, rows: Ints, log: Tables, places: Ints, logged: Ints, going: Flags
) -> None:
    """Copy the hands just scored to `log[logged[0]:]`, note where in `places[row, hand]`, and deal again.

    A game stops when its row of `places` is full. `going` gets whether each goes on.
    """
    for index in range(len(rows)):
        table = tables[rows[index]]
        log[logged[0]] = table
        places[rows[index], table.hands - 1] = logged[0]
        logged[0] += 1
        going[index] = table.phase != OVER and table.hands < places.shape[1]
        if going[index]:
            next_hand(table, books[0])


@kernel
def tally(
    tables: Tables,
    books: Rulebooks,
    log: Tables,
    places: Ints,
    charged: bool,
    counts: Ints,
    bids: Ints,
    points: Ints,
) -> None:
    """Add every logged hand to `counts[side, COUNTS]` and `bids[side, member, bid, tricks]`.

    `points[row, hand, team]` gets the points; if `charged`, with bags charged and times `bag_limit`.
    """
    rules = books[0]
    for row in range(len(tables)):
        for number in range(tables[row].hands):
            hand = log[places[row, number]]
            for team in range(rules.teams):
                side = 0 if team == row % rules.teams else 1
                points[row, number, team] = hand.points[team]
                if charged:
                    points[row, number, team] = np.rint(charged_points(hand, rules, team) * rules.bag_limit)
                counts[side, POINTS] += points[row, number, team]
                _count_team(hand, rules, team, side, counts)
                for member in range(rules.team_size):
                    seat = team + member * rules.teams
                    bids[side, member, hand.bids[seat], hand.tricks[seat]] += 1


@inner
def _count_team(hand: Table, rules: Rulebook, team: int, side: int, counts: Ints) -> None:
    contract, counted, _ = team_progress(hand, rules, team)
    bags = team_result(hand, rules, team)[1]
    counts[side, TEAM_HANDS] += 1
    counts[side, CONTRACTS] += contract > 0
    counts[side, CONTRACTS_MADE] += 0 < contract <= counted
    counts[side, BAGS] += bags
    counts[side, BAG_PENALTIES] += (
        (hand.bags_before[team] + bags) // rules.bag_limit * (rules.bag_penalty > 0)
    )
