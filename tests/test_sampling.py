"""`View.sample_game`: games that agree with all a seat knows, each as likely as any other."""

import itertools
import random
from collections import Counter

import pytest
from scipy.stats import chisquare

import referee
from positions import act, every_position, finish_hand, opening, play_randomly
from random_rules import random_rules
from spades_env import Game, Rules
from spades_env.cards import parse_cards
from spades_env.rules import PRESETS
from test_rules import ONE_SUIT_EACH, THREE_SPADES


def check_sample(view, seed):
    """The referee must accept the invented deal and past, and they must lead to this very view."""
    sample = view.sample_game(seed)
    assert sample.view(view.seat) == view
    hand = finish_hand(sample.copy()).history[-1]
    judge = referee.Referee(view.rules, view.dealer, view.scores, view.bags)
    judge.deal(hand.deal)
    assert judge.cards_accounted_for()
    replay = Game(view.rules, 0, deal=hand.deal, dealer=view.dealer, scores=view.scores, bags=view.bags)
    actions = iter(hand.actions)
    while (replay.phase, replay.turn, replay.hands) != (sample.phase, sample.turn, sample.hands) or (
        replay.view(view.seat) != view
    ):
        judge.step(action := next(actions))
        replay.step(action)


def holdings(view, seat, samples=200):
    return [view.sample_game(seed).hands[seat] for seed in range(samples)]


@pytest.mark.parametrize(
    "seeds", [range(30), pytest.param(range(30, 1500), marks=pytest.mark.slow)], ids=["brief", "long"]
)
def test_a_sample_replays_legally_from_its_invented_deal_under_random_rules(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        rules = Rules.preset(list(PRESETS)[seed]) if seed < len(PRESETS) else random_rules(rng)
        for game in every_position(rules, seed):
            if rng.random() < (0.1 if game.phase in ("play", "draw") else 0.3):
                check_sample(game.view(rng.randrange(rules.players)), seed)


def test_a_sample_depends_on_the_seed_and_not_on_the_true_hidden_cards():
    for preset in PRESETS:
        for game in itertools.islice(every_position(preset), 0, None, 5):
            view = game.view(1)
            other_world = view.sample_game(1)
            assert other_world.view(1).sample_game(2).tables.tobytes() == view.sample_game(2).tables.tobytes()
    view = Game(seed=1).view(0)
    assert len({view.sample_game(seed).hands for seed in (1, 2, None, None)}) == 4


def test_a_sample_has_its_own_deals_to_come():
    game = Game(seed=1)
    games = [game.view(0).sample_game(1), game.view(0).sample_game(2), game]
    assert len({finish_hand(each).hands for each in games}) == 3


def test_a_finished_game_samples_as_itself():
    game = finish_hand(Game(Rules(max_hands=1), 1))
    sample = game.view(0).sample_game(0)
    assert (sample.is_over, sample.winner, sample.scores) == (True, game.winner, game.scores)


def test_a_seat_is_never_dealt_a_suit_it_has_shown_out_of():
    view = act(opening(deal=THREE_SPADES), "1 1 1 1 2c ac 2d 2h").view(0)
    assert all(parse_cards("qc kc") == list(hand[:2]) for hand in holdings(view, 1))


def test_a_seat_that_led_an_unbroken_spade_is_dealt_only_spades():
    view = act(opening(deal=ONE_SUIT_EACH), "1 1 1 1 2s").view(1)
    assert set(holdings(view, 0)) == {tuple(range(40, 52))}


@pytest.mark.parametrize("rules", ["whiz", "mirrors"])
def test_a_bid_that_counts_spades_is_respected(rules):
    view = act(opening(rules, deal=THREE_SPADES), "3").view(2)
    assert {sum(card >= 39 for card in hand) for hand in holdings(view, 0)} == {3}


def test_a_nil_in_whiz_says_nothing_about_spades():
    view = act(opening("whiz", deal=THREE_SPADES), "nil").view(2)
    assert len({sum(card >= 39 for card in hand) for hand in holdings(view, 0)}) > 4


def test_passed_cards_stay_with_the_partner_and_opponents_do_not_know_it():
    game = act(opening("blind-nil", scores=(0, 100), deal=ONE_SUIT_EACH), "blind 1 1 1 as ks 2d ks")
    assert all(51 in hand for hand in holdings(game.view(0), 2))
    assert all({13, 50} <= set(hand) for hand in holdings(game.view(2), 0))
    assert 40 < sum(51 in hand for hand in holdings(game.view(1), 2)) < 100


def test_a_seat_that_may_go_blind_is_dealt_any_cards():
    view = opening("blind-nil", scores=(0, 100), deal=ONE_SUIT_EACH).view(0)
    assert set().union(*holdings(view, 0)) == set(range(52))


def test_the_opponent_may_hold_any_card_but_those_seen_in_the_draw():
    view = act(opening("two-player", deal=range(52)), "keep keep discard keep").view(0)
    assert set().union(*holdings(view, 1, 400)) == set(range(52)) - {0, 1, 4, 5, 8}


@pytest.mark.parametrize(
    "fields",
    [
        {"bidding": "whiz", "nil_pass": 2},
        {"bidding": "mirrors", "nil_pass": 3, "ranks": 4, "first_trick": "lowest_club"},
        {"bidding": "whiz", "nil_pass": 4, "players": 8, "ranks": 4, "cap_team_bid": False},
        {"bidding": "suicide", "nil_pass": 1, "first_trick": "lowest_club", "high_trumps": "2c"},
    ],
    ids=str,
)
def test_samples_respect_lowest_clubs_and_bids_made_before_an_exchange(fields):
    passes = 0
    for seed in range(5):
        for step, game in enumerate(every_position(Rules(**fields), seed)):
            passes += game.phase == "pass"
            if step % 4 == seed % 4:
                check_sample(game.view(step // 4 % game.rules.players), seed)
    assert passes


def possible_deals(game, seat):
    """By brute force: each way to share out the unseen cards that the referee finds consistent."""
    others = [other for other in range(game.rules.players) if other != seat]
    unseen = [card for other in others for card in game.hands[other]]
    holders = [other for other in others for _ in game.hands[other]]
    ways = Counter()
    for order in set(itertools.permutations(holders)):
        held = [list(game.hands[each]) if each == seat else [] for each in range(game.rules.players)]
        for holder, card in zip(order, unseen, strict=True):
            held[holder].append(card)
        ways[tuple(tuple(sorted(hand)) for hand in held)] += 1
    return {hands: count for hands, count in ways.items() if is_consistent(game, hands)}


def is_consistent(game, hands):
    judge = referee.Referee(game.rules, game.dealer, game.scores, game.bags)
    judge.deal([[*hand, *(c for s, c in game.plays if s == seat)] for seat, hand in enumerate(hands)])
    bids = [52 + game.bids[(game.dealer + 1 + place) % len(hands)] for place in range(len(hands))]
    for action in bids + [card for _, card in game.plays]:
        if action not in judge.legal:
            return False
        judge.step(action)
    return True


@pytest.mark.parametrize(
    ("rules", "seed", "cards_left"),
    [
        ("standard", 1, 10),
        ("standard", 5, 10),
        ("standard", 9, 10),
        ("mirrors", 2, 10),
        ("six-player", 3, 7),
        ("deuces-high", 1, 10),
        (Rules(ranks=3, first_trick="lowest_club"), 2, 9),
    ],
)
def test_samples_are_uniform_over_what_brute_force_finds_possible(rules, seed, cards_left):
    game = Game(rules, seed)
    play_randomly(game, game.rules.players + len(game.rules.deck) - cards_left, seed)
    view, ways = game.view(game.turn), possible_deals(game, game.turn)
    seen = Counter(view.sample_game(seed).hands for seed in range(4000))
    assert len(ways) > 3
    assert set(seen) == set(ways)
    expected = [4000 * count / sum(ways.values()) for count in ways.values()]
    assert chisquare([seen[hands] for hands in ways], expected).pvalue > 0.001
