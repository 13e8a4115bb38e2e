"""The engine against the plain referee, over random rule combinations."""

import random

import pytest

import referee
from random_rules import CHOICES, random_fields, random_rules
from spades_env import Game, IllegalAction, InputError, Rules, score_hand
from spades_env.cards import card_name
from spades_env.rules import PRESETS


def dealt(game):
    return (
        game.tables["deck"][0, : len(game.rules.deck)].tolist() if referee.draws(game.rules) else game.hands
    )


def choose(rng, judge):
    """Mostly modest bids, so that contracts are made as well as set."""
    modest = judge.phase == "bid" and rng.random() < 0.8
    return rng.choice(judge.legal[:4] if modest else judge.legal)


def check_position(game, judge):
    assert judge.legal
    assert (game.phase, game.turn, list(game.legal_actions)) == (judge.phase, judge.turn, judge.legal)
    assert [list(hand) for hand in game.hands] == [sorted(hand) for hand in judge.hands]
    assert (list(game.bids), list(game.tricks)) == (judge.bids, judge.tricks)
    assert (game.spades_broken, game.dealer) == (judge.broken, judge.dealer)


def check_view(view, judge):
    seat = view.seat
    assert list(view.hand) == ([] if judge.may_go_blind(seat) else sorted(judge.hands[seat]))
    assert list(view.legal_actions) == (judge.legal if seat == judge.turn else [])
    assert list(view.discards) == sorted(judge.discards[seat])
    assert (list(view.passed), list(view.received)) == (judge.passed[seat], judge.passed[judge.partner(seat)])
    assert view.offered == (judge.stock[0] if judge.phase == "draw" and seat == judge.turn else None)
    assert (list(view.plays), list(view.blind)) == (judge.plays, sorted(judge.blind))


def check_hand(game, judge, rng):
    rules, cards, actions = game.rules, dealt(game), []
    judge.deal(cards)
    while judge.turn is not None:
        check_position(game, judge)
        if judge.phase != "play" or rng.random() < 0.1:
            assert judge.cards_accounted_for()
            check_view(game.view(rng.randrange(rules.players)), judge)
            if (wrong := rng.randrange(rules.num_actions)) not in judge.legal:
                with pytest.raises(IllegalAction):
                    game.step(wrong)
        actions.append(choose(rng, judge))
        game.step(actions[-1])
        judge.step(actions[-1])
    hand = game.history[-1]
    assert (list(game.scores), list(game.bags)) == (judge.scores, judge.bags)
    assert (game.is_over, game.winner) == (judge.phase == "over", judge.winner)
    assert list(hand.points) == list(hand.score.points) == judge.points
    assert list(hand.actions) == actions
    assert list(hand.deal) == list(cards)
    assert game.hands_played == len(game.history) == judge.hands_played


def check_game(rules, rng):
    scores = [rng.choice((0, 0, -40, 20, 120)) for _ in range(rules.teams)]
    bags = [rng.randrange(rules.bag_limit) if rules.bag_penalty else 0 for _ in range(rules.teams)]
    game = Game(rules, rng.getrandbits(32), scores=scores, bags=bags)
    judge = referee.Referee(rules, game.dealer, scores, bags)
    while not game.is_over and game.hands_played < 3:
        check_hand(game, judge, rng)


@pytest.mark.parametrize("preset", PRESETS)
def test_presets_agree_with_the_referee(preset):
    rng = random.Random(preset)
    for _ in range(5):
        check_game(Rules.preset(preset), rng)


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 6000), marks=pytest.mark.slow)], ids=["brief", "long"]
)
def test_random_rules_agree_with_the_referee(seeds):
    for seed in seeds:
        rng = random.Random(seed)
        check_game(random_rules(rng), rng)


def test_scoring_agrees_with_the_referee_on_results_that_random_play_rarely_reaches():
    rng = random.Random(1)
    for _ in range(300):
        rules = random_rules(rng)
        for _ in range(10):
            winners = rng.choices(rng.choices(range(rules.players), k=3), k=rules.hand_size)
            tricks = [winners.count(seat) for seat in range(rules.players)]
            bids = [rng.choice((0, won, max(won - 3, 0), min(won + 1, rules.hand_size))) for won in tricks]
            bags = [rng.randrange(rules.bag_limit) * bool(rules.bag_penalty) for _ in range(rules.teams)]
            blind = [s for s in range(rules.teams) if rules.blind_nil and bids[s] == 0 and rng.random() < 0.5]
            result = score_hand(rules, bids, tricks, bags, blind)
            assert (list(result.points), list(result.bags)) == referee.score(rules, bids, tricks, bags, blind)


def test_exactly_the_unworkable_combinations_are_refused_with_both_fields_named():
    rng, refused = random.Random(2), set()
    for _ in range(3000):
        fields = random_fields(rng) | ({"teams": rng.randint(2, 8)} if rng.random() < 0.1 else {})
        if not (conflicts := referee.conflicts(fields)):
            rules = Rules(**fields)
            assert (list(rules.deck), rules.hand_size) == (referee.deck(rules), referee.hand_size(fields))
            assert {card: card_name(card, rules) for card in rules.deck} == referee.names(rules)
            assert Rules(**rules.model_dump()) == rules
            continue
        with pytest.raises(InputError) as error:
            Rules(**fields)
        named = [names for names in conflicts if all(name in str(error.value) for name in names)]
        assert named, (fields, error.value)
        refused.update(named)
    assert len(refused) == 21


def test_the_random_combinations_vary_every_option():
    assert {"players", "teams", *CHOICES} == set(Rules.model_fields)
