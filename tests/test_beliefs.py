"""Beliefs: exact where the seat knows, from its view alone, and better than counting."""

import itertools
import pickle
import random
import runpy
from pathlib import Path

import numpy as np
import pytest

from positions import act, every_position, opening, play_randomly
from random_rules import random_rules
from spades_agents import beliefs, load, sample_games
from spades_agents.arena.fingerprints import fingerprint
from spades_agents.belief import BeliefNetwork, load_beliefs, uniform_beliefs
from spades_agents.belief import network as belief_network
from spades_agents.loading.weights import read_weights
from spades_agents.search import Expert, Search
from spades_env import Game, InputError, Rules
from spades_env.rules import PRESETS

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "tests/samples/beliefs-v1.safetensors"
RULES = [
    *map(Rules.preset, PRESETS),
    Rules.preset("mirrors", nil_pass=2),
    *(random_rules(random.Random(seed)) for seed in range(8)),
]


def copies(game):
    return np.array([np.bincount(np.array(hand, int), minlength=52) for hand in game.hands])


def drawn(view, model, count):
    return list(sample_games(view, count, view.seed, model))


def every_deal(game, seat):
    """(deals, 4, 52): each way to share out the unseen cards that respects the voids."""
    others = [other for other in range(4) if other != seat]
    cards = [card for other in others for card in game.hands[other]]
    for holders in set(itertools.permutations(other for other in others for _ in game.hands[other])):
        if not any(card // 13 in game.voids[holder] for card, holder in zip(cards, holders, strict=True)):
            deal = np.zeros((4, 52))
            deal[seat, list(game.hands[seat])] = deal[holders, cards] = 1
            yield deal


def test_they_are_0_or_1_exactly_where_every_consistent_deal_agrees():
    deduced = 0
    for seed in range(30):
        game = play_randomly(Game(seed=seed), 4 + 43 + seed % 4, seed)
        view, counted = game.view(seed % 4), np.mean(list(every_deal(game, seed % 4)), axis=0)
        believed = beliefs(view)
        assert ((believed == 0) == (counted == 0)).all() and ((believed == 1) == (counted == 1)).all()
        deduced += (counted == 1).sum() > len(view.hand)
    assert deduced > 5


def test_they_agree_with_the_hands_sizes_and_ignore_the_unseen_cards():
    for game in every_position("standard", 5):
        for seat in (game.turn, (game.turn + 1) % 4):
            believed = beliefs(view := game.view(seat))
            assert believed.sum(axis=1) == pytest.approx(copies(game).sum(axis=1), abs=1e-6)
            assert believed.sum(axis=0) == pytest.approx(copies(game).sum(axis=0), abs=1e-6)
            assert (beliefs(view.sample_game(1).view(seat)) == believed).all()


def test_a_finished_game_has_no_cards_to_place():
    game, agent = Game(seed=1, scores=(490, 490)), load("heuristic")
    while not game.is_over:
        game.step(agent.act(game.view(game.turn)))
    assert not beliefs(game.view(0)).any()


def test_they_read_the_bids():
    game = act(opening(), "nil 7 2")
    believed, top = beliefs(game.view(3)), max(set(range(39, 52)) - set(game.hands[3]))
    assert believed[0, top] < 0.1 and believed[1, top] > 0.5


def test_they_beat_uniform_deals_on_fresh_games():
    benchmark = runpy.run_path(str(ROOT / "benchmarks/beliefs.py"))
    ours, uniform, _ = benchmark["losses"](load("pretrained"), beliefs, 1000)
    assert ours < 0.93 * uniform
    game = play_randomly(Game(seed=2), 4 + 43)
    counted = np.mean(list(every_deal(game, game.turn)), axis=0)
    assert benchmark["uniform_loss"](game) == pytest.approx(-np.log(counted[copies(game) > 0]).sum())


@pytest.mark.parametrize("index", range(len(RULES)))
def test_under_any_rules_uniform_beliefs_allow_the_truth_and_their_deals_could_have_happened(index):
    for game in itertools.islice(every_position(RULES[index], index), index % 3, None, 3):
        believed = uniform_beliefs(view := game.view(game.turn))
        assert believed.sum(axis=1) == pytest.approx(copies(game).sum(axis=1), abs=1e-6)
        assert believed[copies(game) > 0].all()
        deal = drawn(view, uniform_beliefs, 1)[0]
        assert (copies(deal).sum(axis=1) == copies(game).sum(axis=1)).all()
        assert deal.view(view.seat) == view
        view.sample_game(0, hands=deal.hands)  # plays the hand again, and raises if it breaks a rule


@pytest.mark.parametrize("steps", [3, 25, 46])
def test_each_card_is_dealt_to_each_seat_as_often_as_believed(steps):
    game = play_randomly(Game(seed=steps), steps)
    believed = beliefs(view := game.view(game.turn))
    held = sample_games(view, 5000).tables["hand"][:, :4, None] >> np.arange(52) & 1
    assert (held.sum(axis=2) == copies(game).sum(axis=1)).all()
    assert (abs(held.mean(axis=0) - believed) <= 4.5 * np.sqrt(believed * (1 - believed) / 5000) + 1e-3).all()


@pytest.mark.parametrize(("preset", "why"), [("whiz", "bidding=free"), ("jokers", "deck"), ("solo", "teams")])
def test_rules_that_the_network_cannot_read_get_uniform_beliefs_and_a_warning(preset, why):
    view = play_randomly(Game(preset, 0), 9).view(0)
    with pytest.warns(UserWarning, match=f"{why}.*uniform"):
        assert (beliefs(view) == uniform_beliefs(view)).all()
    with pytest.raises(InputError, match=why):
        load_beliefs("learned")(view)


def test_other_scoring_gets_the_network_and_a_warning():
    view = play_randomly(Game(Rules(bag_penalty=0), 0), 9).view(0)
    with pytest.warns(UserWarning, match="bag_penalty=100"):
        assert (beliefs(view) != uniform_beliefs(view)).any()


def test_a_game_is_no_view():
    with pytest.raises(InputError, match=r"game\.view"):
        beliefs(Game(seed=0))


def test_the_shipped_network_is_under_a_megabyte():
    assert Path(belief_network.__file__).with_name("beliefs.safetensors").stat().st_size < 1e6


def test_stored_weights_believe_what_they_did():
    network = pickle.loads(pickle.dumps(load_beliefs(SAMPLE)))
    views = [game.view(game.turn) for game in every_position("standard", 2)]
    assert sum(np.square(network(view)).sum() for view in views) == pytest.approx(957.102, rel=1e-5)


def test_weights_that_are_not_a_belief_networks_are_refused():
    tensors, header = read_weights(SAMPLE)
    with pytest.raises(InputError, match="first should have shape"):
        BeliefNetwork(tensors | {"first": tensors["first"][1:]}, header)
    with pytest.raises(InputError, match="embedding should have shape"):
        BeliefNetwork({}, header)
    with pytest.raises(InputError, match="not an agent"):
        load(SAMPLE)
    with pytest.raises(InputError, match=r"values-v1.*not a belief network"):
        load_beliefs(SAMPLE.with_name("values-v1.safetensors"))


def scaled_beliefs(factor):
    tensors, header = read_weights(SAMPLE)
    return BeliefNetwork(
        {name: factor * tensor.astype(np.float32) for name, tensor in tensors.items()}, header
    )


def test_weights_that_overflow_are_refused():
    with pytest.raises(InputError, match="too large"):
        scaled_beliefs(1e20)(Game(seed=0).view(0))


@pytest.mark.parametrize("search", [Search, Expert])
def test_a_search_with_other_belief_weights_is_another_agent(search):
    first, same, other = (fingerprint(search(beliefs=scaled_beliefs(factor)), None) for factor in (1, 1, 2))
    assert first == same != other
