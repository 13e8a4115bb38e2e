"""The rule book, clause by clause: scoring a hand and ending the game."""

import pytest

from positions import act, finish_hand, opening
from spades_env import InputError, Rules, score_hand
from test_rules import ONE_SUIT_EACH

CASES = {
    "made contract": ("standard", (0, 0), (3, 4), (3, 4), (70, 0)),
    "set": ("standard", (0, 0), (3, 4), (3, 3), (-70, 0)),
    "nil made beside a set": ("standard", (0, 0), (0, 4), (0, 3), (60, 0)),
    "failed nil's tricks are bags": ("standard", (0, 0), (0, 3), (4, 3), (-66, 4)),
    "failed nil doesn't help the partner": ("standard", (0, 0), (0, 4), (1, 3), (-139, 1)),
    "two failed nils": ("standard", (0, 0), (0, 0), (1, 1), (-198, 2)),
    "tenth bag": ("standard", (337, 7), (2, 3), (4, 4), (290, 0)),
    "two penalties at once": ("standard", (209, 9), (1, 1), (7, 6), (40, 0)),
    "bags are not the last digit": ("standard", (-47, 3), (1, 1), (5, 4), (-120, 0)),
    "casual set": ("casual", (0, 0), (4, 4), (4, 3), (-80, 0)),
    "double nil made": ("casual", (0, 0), (0, 0), (0, 0), (400, 0)),
    "double nil failed": ("casual", (0, 0), (0, 0), (0, 2), (2, 0)),
    "failed nil helps the partner": ("casual", (0, 0), (0, 4), (1, 3), (-60, 0)),
    "bags carry on": ("standard", (8, 8), (2, 2), (4, 3), (-49, 1)),
    "nil_points": (Rules(nil_points=50), (0, 0), (0, 4), (0, 4), (90, 0)),
    "no set penalty": (Rules(set_penalty=False), (0, 0), (3, 4), (3, 3), (0, 0)),
    "bag_limit and bag_penalty": (Rules(bag_limit=5, bag_penalty=50), (0, 4), (3, 4), (4, 4), (21, 0)),
    "overtricks score with bags off": (Rules(bag_penalty=0), (0, 0), (1, 1), (7, 6), (31, 0)),
    "ten for 200 made": (Rules(ten_for_200=True), (0, 0), (5, 6), (6, 6), (201, 1)),
    "ten for 200 set": (Rules(ten_for_200=True), (0, 0), (5, 5), (5, 4), (-200, 0)),
    "nine is not ten for 200": (Rules(ten_for_200=True), (0, 0), (5, 4), (5, 5), (91, 1)),
}


def team_result(rules, bids, tricks, bags=0, blind=()):
    """Team 0's hand, against opponents who bid 1 each."""
    others = 13 - sum(tricks)
    return score_hand(rules, (bids[0], 1, bids[1], 1), (tricks[0], others, tricks[1], 0), (bags, 0), blind)


@pytest.mark.parametrize(("rules", "before", "bids", "tricks", "after"), CASES.values(), ids=CASES)
def test_one_teams_hand(rules, before, bids, tricks, after):
    result = team_result(rules, bids, tricks, before[1])
    assert (before[0] + result.points[0], result.bags[0]) == after
    parts = (result.contract_points, result.overtricks, result.nil_points, result.bag_penalties)
    assert tuple(map(sum, zip(*parts, strict=True))) == result.points


def test_the_breakdown_shows_both_penalties():
    result = team_result("standard", (1, 1), (7, 6), bags=9)
    assert (result.contract_points[0], result.overtricks[0], result.bag_penalties[0]) == (20, 11, -200)


def test_both_teams_are_scored_at_once():
    result = score_hand("standard", bids=(0, 3, 4, 5), tricks=(0, 4, 3, 6), bags=(0, 9))
    assert (result.points, result.bags) == ((60, -18), (0, 1))


def test_every_other_team_pays_when_the_bag_penalty_goes_to_opponents():
    result = score_hand(Rules(players=3, bag_penalty_to="opponents"), (4, 6, 6), (5, 6, 6), (9, 0, 0))
    assert (result.points, result.bags) == ((41, -40, -40), (0, 0, 0))


@pytest.mark.parametrize(("won", "points"), [(0, 200), (1, -200)])
def test_blind_nil_is_worth_double(won, points):
    assert team_result("blind-nil", (0, 4), (won, 4), blind=[0]).nil_points[0] == points


def test_a_blind_nil_is_never_half_of_a_double_nil():
    rules = Rules(blind_nil=True, double_nil_bonus=400)
    assert team_result(rules, (0, 0), (0, 0), blind=[0]).nil_points[0] == 300
    assert team_result(rules, (0, 0), (0, 1), blind=[0]).nil_points[0] == 100


@pytest.mark.parametrize(
    ("rules", "before", "over", "winner"),
    [
        pytest.param(Rules(), (369, 0), False, None, id="a point short"),
        pytest.param(Rules(), (370, 0), True, 0, id="exactly at the target"),
        pytest.param(Rules(), (400, 560), True, 1, id="both over: the higher wins"),
        pytest.param(Rules(), (400, 550), False, None, id="a tie for first plays on"),
        pytest.param(Rules(target=1000), (400, 0), False, None, id="another target"),
        pytest.param(Rules(floor=-200), (0, -179), False, None, id="above the floor"),
        pytest.param(Rules(floor=-200), (0, -180), True, 0, id="at the floor"),
        pytest.param(Rules(max_hands=1), (0, 200), True, 1, id="the leader wins a timed game"),
        pytest.param(Rules(max_hands=1), (0, 150), True, None, id="a tied timed game is a draw"),
    ],
)
def test_how_a_game_ends(rules, before, over, winner):
    game = finish_hand(act(opening(rules, deal=ONE_SUIT_EACH, scores=before), "12 1 1 1"))
    assert game.scores == (before[0] + 130, before[1] - 20)
    assert (game.is_over, game.winner) == (over, winner)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bids": (1, 2, 3)}, "bids needs 4 numbers"),
        ({"bids": (1, 2, 3, 14)}, r"bids\[3\].* 0 to 13"),
        ({"bids": (1, 2, 3, None)}, r"bids\[3\]"),
        ({"tricks": (4, 4, 4, 4)}, "add up to 16"),
        ({"tricks": (4, 4, 4, 0.5)}, r"tricks\[3\]"),
        ({"bags": (10, 0)}, r"bags\[0\].* 0 to 9"),
        ({"blind": [0]}, "blind_nil"),
    ],
)
def test_an_impossible_hand_is_refused(changes, message):
    with pytest.raises(InputError, match=message):
        score_hand("standard", **{"bids": (0, 3, 4, 5), "tricks": (0, 4, 3, 6)} | changes)
