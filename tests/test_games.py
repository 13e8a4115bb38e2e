"""`Games` does what each `Game` would do alone, and a call that fails changes none."""

import copy
import pickle

import numpy as np
import pytest

from positions import every_position, play_randomly
from spades_agents import load, sample_games
from spades_agents.belief import beliefs
from spades_env import Game, Games, IllegalAction, InputError, Rules


def mixed(rules="standard"):
    """Games at all stages of a hand."""
    return [game.copy() for game in every_position(rules, 3)][::5]


def state(game):
    return game.hands, game.scores, game.bags, game.view(0)


@pytest.mark.parametrize("preset", ["standard", "two-player", "blind-nil", "solo"])
def test_stepping_in_part_matches_single_games_and_waits_at_the_end_of_the_hand(preset):
    singles, rng = mixed(preset), np.random.default_rng(0)
    games = Games.of(singles)
    while not games.hand_over.all():
        masks, where = games.turns().encode()[1], rng.random(len(games)) < 0.7
        actions = (masks * (1 + rng.random(masks.shape))).argmax(axis=1)
        for single, mask, seat, action, moves in zip(
            singles, masks, games.seats, actions, where, strict=True
        ):
            assert tuple(mask.nonzero()[0]) == (() if single.history else single.legal_actions)
            assert seat == (-1 if single.history else single.turn)
            if moves and not single.history:
                single.step(action)
        assert np.isnan(games.margins[~games.hand_over]).all()
        games.step(actions, where)
    assert list(map(state, games)) == list(map(state, singles))
    assert [game.history[0].actions for game in games] == [game.history[0].actions for game in singles]
    rules, hands = games.rules, [game.history[0] for game in singles]
    points = np.array([hand.points for hand in hands], float)
    points -= [
        np.subtract(hand.bags, hand.bags_before) * rules.bag_penalty / rules.bag_limit for hand in hands
    ]
    assert games.margins == pytest.approx(
        points - (points.sum(1, keepdims=True) - points) / (rules.teams - 1)
    )
    games.next_hand()
    assert list(map(state, games)) == list(map(state, singles))
    assert list(games.hand_over) == [game.is_over for game in singles]


def test_copies_are_independent_and_may_be_written_back():
    singles = mixed()
    games, states = Games.of(singles), list(map(state, singles))
    for rows in [2, 0, 2], slice(1, None, 3), np.arange(len(games)) % 2 == 0, 4, []:
        some = games[rows]
        assert list(map(state, some)) == [states[n] for n in np.atleast_1d(np.arange(len(games))[rows])]
        some.play_out("greedy")
    for twin in copy.copy(games), copy.deepcopy(games), pickle.loads(pickle.dumps(games)):
        twin.play_out("greedy")
    assert list(map(state, games)) == states
    games[::-1] = games
    assert list(map(state, games)) == states[::-1]
    games[[0, 1]] = singles[3]
    assert list(map(state, Games.of([games[:2], singles[0]]))) == [states[3], states[3], states[0]]


class Plain:
    def act(self, view):
        return view.legal_actions[-1]


def test_any_agents_play_out_as_they_would_one_move_at_a_time():
    lineup, singles = [load("pretrained"), Plain(), load("heuristic"), load("greedy")], mixed()
    games = Games.of(singles)
    for agent in lineup:
        assert list(games.ask(agent)) == [agent.act(game.view(game.turn)) for game in singles]
    assert list(lineup[0].act_many(games.turns())) == list(games.ask("pretrained"))
    assert (games.scores("pretrained")[np.arange(len(games)), games.ask("pretrained")] == 0).all()
    games.play_out(lineup)
    for game in singles:
        while not game.history:
            game.step(lineup[game.turn].act(game.view(game.turn)))
    assert list(map(state, games)) == list(map(state, singles))
    assert (games.ask("greedy") == -1).all() and (lineup[3].act_many(games.turns()) == -1).all()


def test_a_seed_makes_copies_differ():
    ends = []
    for seed in None, 1, 1:
        games = Games.of([Game(seed=0)])[[0] * 8]
        games.play_out("random", seed)
        ends.append([game.history[0].actions for game in games])
    assert len(set(ends[0])) == 1 and len(set(ends[1])) == 8 and ends[1] == ends[2]


def test_win_chances_are_exact_at_the_end_and_follow_the_lead_before_it():
    games = Games.of([Game(seed=seed, scores=(490, 300)) for seed in range(20)])
    assert (games.win_chances[:, 0] > 0.8).all() and games.win_chances.sum(axis=1) == pytest.approx(1)
    games.play_out("heuristic")
    ended = [(game.winner, chances) for game, chances in zip(games, games.win_chances, strict=True)]
    assert {chances[winner] for winner, chances in ended if winner is not None} == {1}


class FailsLate(Plain):
    def act(self, view):
        return 99 if len(view.plays) == 51 else super().act(view)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda games: games[[0, 3]], "Row 3 is out of range"),
        (lambda games: games[-1], "Row -1 is out of range"),
        (lambda games: games[[0.5]], "Select games by"),
        (lambda games: games[[True, False]], "mask of 3"),
        (lambda games: games[[[0], [1, 2]]], "Select games by"),
        (lambda games: games.game(3), "from 0 to 2"),
        (lambda games: games.__setitem__([0, 7], games[[1, 2]]), "Row 7"),
        (lambda games: games.__setitem__(slice(None), games[[1, 2]]), "3 rows need as many"),
        (lambda games: games.__setitem__(0, Game("solo")), "same rules"),
        (lambda games: Games.of([games, Game(Rules(target=300))]), "same rules"),
        (lambda games: Games.of([]), "at least one"),
        (lambda games: Games.of([games.game(0).view(0)]), "sample_games"),
        (lambda games: Games.of(3), "whole games"),
        (lambda games: games.step([53, 53, 4]), "row 2: .*bid"),
        (lambda games: games.step([53, 53, 2**63 - 1]), "row 2"),
        (lambda games: games.step([53, 53]), "each of the 3 games"),
        (lambda games: games.step([53.5] * 3), "whole number"),
        (lambda games: games.step([53, 53], [1, 1]), "twice"),
        (lambda games: games.play_out(FailsLate()), "99"),
        (lambda games: games.play_out("heuristc"), "Did you mean"),
        (lambda games: games.play_out(["greedy"] * 3), "not 3"),
        (lambda games: games.scores("greedy"), r"values\(view\) or probabilities\(view\)"),
        (lambda games: sample_games(games.game(0), 4), "takes a View"),
        (lambda games: sample_games(games.turns(), 0), "n must be"),
        (lambda games: sample_games(games.turns(), 10**9), "n must be"),
        (
            lambda games: sample_games(games.turns(), 2, beliefs=lambda view: np.ones((4, 52))),
            "rules that out",
        ),
    ],
)
def test_bad_input_is_refused_and_changes_no_game(call, words):
    games = Games.of([Game(seed=seed) for seed in range(3)])
    before = games.tables.tobytes()
    with pytest.raises(IllegalAction if "row 2" in words else InputError, match=words):
        call(games)
    assert games.tables.tobytes() == before


def held(games):
    return (games.tables["hand"][:, :4, None] >> np.arange(52) & 1).mean(axis=0)


def test_samples_follow_each_decisions_beliefs_and_ignore_its_true_cards():
    singles = [play_randomly(Game(seed=seed), 11 * seed) for seed in range(1, 4)]
    games, n = sample_games(Games.of(singles).turns(), 3000, seed=1), 3000
    for place, single in enumerate(singles):
        view = single.view(single.turn)
        assert held(games[place * n : (place + 1) * n]) == pytest.approx(beliefs(view), abs=0.04)
    redealt = Games.of([game.view(game.turn).sample_game(5) for game in singles])
    assert (held(sample_games(redealt.turns(), n, seed=1)) == held(games)).all()
    assert (held(sample_games(redealt.turns(), n, seed=2)) != held(games)).any()


@pytest.mark.parametrize("preset", ["standard", "two-player", "blind-nil", "six-player"])
def test_a_sample_is_a_whole_game_whose_hand_can_be_replayed(preset):
    views = [game.view(game.turn) for game in mixed(preset)]
    games = sample_games(views, 2, beliefs="uniform")
    assert [game.view(game.turn) for game in games[::2]] == views
    games.play_out("greedy")
    for game in games:
        hand = game.history[0]
        start = np.subtract(hand.scores, hand.points).tolist()
        again = Game(game.rules, deal=hand.deal, dealer=hand.dealer, scores=start)
        for action in hand.actions:
            again.step(action)
        assert again.scores == game.scores
    assert len({game.hands for game in games if not game.is_over}) > 1 or games.rules.has_draw


def test_under_other_rules_the_default_beliefs_are_uniform_with_a_warning():
    with pytest.warns(UserWarning, match="uniform"):
        assert len(sample_games(Game("solo", 1).view(0), 3)) == 3


def test_actions_that_could_be_meant_in_two_orders_are_refused():
    with pytest.raises(InputError, match="out of order"):
        Games.of([Game(seed=1)] * 3).step([54, 57, 55], where=[1, 0, 2])
