"""Playing a batch of duplicate games, and counting what each side did.

Row `r` holds deal `r // teams`. Side 0 plays as team `r % teams`, and side 1 as all the others.
"""

from spades_env.engine.deal import new_game, next_hand
from spades_env.engine.jit import inner, kernel
from spades_env.engine.legal import is_legal
from spades_env.engine.score import team_progress, team_result
from spades_env.engine.step import step
from spades_env.engine.table import OVER, PLAY, Ints, Rulebook, Rulebooks, Table, Tables

ALL_LEGAL = -1
TEAM_HANDS, CONTRACTS, CONTRACTS_MADE, BAGS, BAG_PENALTIES, POINTS = range(6)
COUNTS = 6


@kernel
def deal_games(tables: Tables, books: Rulebooks, seed: int, first_deal: int) -> None:
    for row in range(len(tables)):
        new_game(tables[row], books[0], seed, first_deal + row // books[0].teams, 0)


@kernel
def play_actions(
    tables: Tables, books: Rulebooks, rows: Ints, actions: Ints, log: Tables, places: Ints, logged: Ints
) -> int:
    """Take an action at each of `rows`, and return the index of the first that is illegal, or ALL_LEGAL.

    A finished hand is copied to `log[logged[0]]`, and that place noted in `places[row, hand]`.
    A game stops when its row of `places` is full.
    """
    rules = books[0]
    for index in range(len(rows)):
        row = rows[index]
        table = tables[row]
        if not is_legal(table, rules, actions[index]):
            return index
        if step(table, rules, actions[index]):
            log[logged[0]] = table
            places[row, table.hands - 1] = logged[0]
            logged[0] += 1
            if table.phase != OVER and table.hands < places.shape[1]:
                next_hand(table, rules)
    return ALL_LEGAL


@kernel
def find_turns(tables: Tables, books: Rulebooks, sides: Ints, side: int, rows: Ints) -> int:
    """Write to `rows` the tables at which it is this side's turn, and return how many there are."""
    found = 0
    for row in range(len(tables)):
        table = tables[row]
        rows[found] = row
        found += (table.phase <= PLAY) & (sides[row, table.turn] == side)
    return found


@kernel
def tally(
    tables: Tables, books: Rulebooks, log: Tables, places: Ints, counts: Ints, bids: Ints, margins: Ints
) -> None:
    """Add every logged hand to `counts[side, COUNTS]` and `bids[side, bid, tricks]`.

    `margins[row, hand]` gets side 0's lead in points over each other team, summed.
    """
    rules = books[0]
    for row in range(len(tables)):
        for number in range(tables[row].hands):
            hand = log[places[row, number]]
            for team in range(rules.teams):
                side = 0 if team == row % rules.teams else 1
                margins[row, number] += hand.points[row % rules.teams] - hand.points[team]
                _count_team(hand, rules, team, side, counts)
                for member in range(rules.team_size):
                    seat = team + member * rules.teams
                    bids[side, hand.bids[seat], hand.tricks[seat]] += 1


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
    counts[side, POINTS] += hand.points[team]
