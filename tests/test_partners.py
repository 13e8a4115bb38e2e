"""The synthetic partners: frozen, honest, as their names say, and the same in compiled playouts."""

import functools
import pickle
import random
import zlib
from pathlib import Path

import numpy as np
import pytest

import spades_agents
from positions import act, every_position, opening
from random_rules import random_rules
from spades_agents.arena import evaluate
from spades_agents.partners import HELD_OUT, TRAINING, ScriptedPartner, partner
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.cards import NIL, card_name, parse_cards
from spades_env.rules import PRESETS
from spades_training import Recipe, rollout_values, train

NAMES = (*TRAINING, *HELD_OUT)
SCRIPTED = [name for name in NAMES if isinstance(partner(name), ScriptedPartner)]
HEURISTIC = spades_agents.load("heuristic")
CHECKSUMS = {
    "partner-underbidder": 1872122007,
    "partner-nil-seeker": 2527720912,
    "partner-bag-dodger": 2808613987,
    "partner-signaller": 2211420159,
    "partner-ambitious": 956397036,
    "partner-trick-hog": 694171191,
    "partner-overbidder": 1224453716,
    "partner-sandbagger": 1389842781,
    "partner-spade-counter": 3176007778,
    "partner-novice": 424105627,
    "partner-cautious": 2792055978,
    "partner-gambler": 926491893,
    "heuristic": 4074274230,
    "greedy": 1707027784,
}


def played(agent, seed, **start):
    """One hand with the agent in every seat: the game before each action, and that action."""
    game = Game(seed=seed, **start)
    while not game.hands_played:
        action = agent.act(game.view(game.turn))
        yield game, action
        game.step(action)


def checksum(agent, hands):
    moves = [
        action
        for seed in range(hands)
        for _, action in played(agent, seed, scores=(150 * (seed % 4), 110 * (seed % 5)), bags=(seed % 10, 8))
    ]
    return zlib.crc32(bytes(moves))


@functools.cache
def style(name):
    agent = HEURISTIC if name == "heuristic" else partner(f"partner-{name}")
    return evaluate(agent, "heuristic", games=1000, seed=1, episode="hand").matches[0].styles[0]


def test_half_are_held_out():
    assert len(TRAINING) == len(HELD_OUT) == len(set(NAMES)) / 2 >= 6
    assert all(name.startswith("partner-") for name in NAMES)


@pytest.mark.parametrize("name", [*NAMES, "heuristic", "greedy"])
def test_moves_never_change(name):
    agent = partner(name) if name in NAMES else spades_agents.load(name)
    hands = 10 if name in NAMES and name not in SCRIPTED else 40
    assert checksum(pickle.loads(pickle.dumps(agent)), hands) == CHECKSUMS[name]


@pytest.mark.parametrize("name", NAMES)
def test_moves_ignore_unseen_cards(name):
    agent = partner(name)
    for seed in range(3):
        for game, action in played(agent, seed):
            assert agent.act(game.view(game.turn).sample_game(seed).view(game.turn)) == action


@pytest.mark.parametrize("name", SCRIPTED)
def test_under_any_rules_it_plays_legally_or_says_why_not(name):
    agent, playable = partner(name), 0
    tables = [*map(Rules.preset, PRESETS), *(random_rules(random.Random(seed)) for seed in range(14))]
    for seed, rules in enumerate(tables):
        try:
            agent.check_rules(rules)
        except InputError as error:
            assert name in str(error) and "needs" in str(error)
            continue
        playable += 1
        for game in every_position(rules, seed):
            assert agent.act(game.view(game.turn)) in game.legal_actions
    assert playable >= 8


@pytest.mark.parametrize(
    ("name", "rules", "message"),
    [
        ("partner-underbidder", "solo", "each seat plays alone"),
        ("partner-overbidder", "whiz", "bidding='free'"),
        ("partner-nil-seeker", Rules(nil=False), "nil=True"),
        ("partner-signaller", "six-player", "one deck"),
        ("partner-signaller", "suicide", "forced nil"),
        ("partner-cautious", "three-player", "built for players=4"),
    ],
)
def test_rules_that_it_cannot_play_are_refused(name, rules, message):
    with pytest.raises(InputError, match=message):
        evaluate(partner(name), "heuristic", games=2, rules=rules)
    with pytest.raises(InputError, match=message):
        partner(name).act(opening(rules).view(0))


@pytest.mark.parametrize("name", ["partner-overbider", "overbidder"])
def test_a_wrong_name_gets_the_nearest(name):
    with pytest.raises(InputError, match="Did you mean 'partner-overbidder'"):
        partner(name)


@pytest.mark.parametrize(
    ("name", "figure", "low", "high"),
    [
        ("underbidder", "mean_bid", -1.5, -1),
        ("overbidder", "mean_bid", 0.5, 1),
        ("nil-seeker", "nil_bid_rate", 0.1, 0.2),
        ("bag-dodger", "bags_per_hand", -1.3, -0.4),
        ("sandbagger", "bags_per_hand", 2, 3.5),
        ("novice", "contract_rate", -0.3, -0.1),
        ("ambitious", "mean_bid", 0.5, 1.5),
        ("cautious", "contract_rate", 0.02, 0.1),
        ("gambler", "nil_bid_rate", 0.1, 0.3),
        ("trick-hog", "mean_tricks", 0.1, 0.5),
    ],
)
def test_it_differs_from_heuristic_as_its_name_says(name, figure, low, high):
    assert low < getattr(style(name), figure) - getattr(style("heuristic"), figure) < high


@pytest.mark.parametrize("name", ["sandbagger", "signaller", "novice"])
def test_some_never_bid_nil(name):
    assert style(name).nils_bid == 0
    game = opening("blind-nil", scores=(100, 460))
    assert partner(f"partner-{name}").act(game.view(0)) != HEURISTIC.act(game.view(0))


@pytest.mark.parametrize("name", ["partner-signaller", "partner-novice", "partner-bag-dodger"])
def test_some_let_their_partners_nil_fail(name):
    def nils_made(mate):
        pair = spades_agents.team(HEURISTIC, mate)
        result = evaluate(pair, "heuristic", games=2000, seed=1, episode="hand")
        return result.matches[0].styles[0].members[0].nil_success_rate

    assert nils_made(partner(name)) < nils_made(spades_agents.load("heuristic")) - 0.1


def test_the_bag_dodger_ducks_once_it_has_its_own_tricks_though_its_partner_is_short():
    game = after_the_top_two_hearts("2H", "8H", bids="2 4 5 2")[1]
    assert card_name(HEURISTIC.act(game.view(0)))[0] == "A"
    assert card_name(partner("partner-bag-dodger").act(game.view(0))) == "3♥"


def test_the_spade_counter_shows_its_spades_and_corrects_its_partners_bid():
    agent, corrections = partner("partner-spade-counter"), {1: [], 6: []}
    for episode in range(40):
        game = opening(episode=episode)
        spades = sum("♠" in card_name(card) for card in game.hands[0])
        assert agent.act(game.view(0)) - NIL in (0, max(spades, 1))
        for shown, changes in corrections.items():
            view = act(game.copy(), f"{shown} 3").view(2)
            changes.append(agent.act(view) - HEURISTIC.act(view))
    assert max(corrections[6]) <= 0 <= min(corrections[1])
    assert np.mean(corrections[6]) < -0.5 and np.mean(corrections[1]) > 0.3


def after_the_top_two_hearts(first, second, bids="4 4 1 2"):
    """Seat 0 has led them, its partner has played these two cards, and seat 0 is on lead again."""
    hands = [
        "AH KH 4H 3H AD 7D 6D AC 7C 6C 7S 6S 5S",
        "QH 10H 6H KD QD 5D KC QC 5C AS KS 9S 8S",
        "8H 2H JD 10D 4D 3D JC 10C 4C 3C 4S 3S 2S",
        "JH 9H 7H 5H 9D 8D 2D 9C 8C 2C QS JS 10S",
    ]
    game = act(opening(deal=[list(parse_cards(hand)) for hand in hands]), f"{bids} AH 6H")
    return game.copy(), act(game, f"{first} 5H KH 10H {second} 7H")


def test_the_signaller_echoes_with_a_doubleton_and_answers_an_echo_with_a_ruff():
    agent = partner("partner-signaller")
    following, echoed = after_the_top_two_hearts("8H", "2H")
    assert [card_name(each.act(following.view(2))) for each in (agent, HEURISTIC)] == ["8♥", "2♥"]
    assert card_name(agent.act(echoed.view(0))) == "3♥"
    assert "♥" not in card_name(HEURISTIC.act(echoed.view(0)))
    assert "♥" not in card_name(agent.act(after_the_top_two_hearts("2H", "8H")[1].view(0)))


def test_the_signallers_echo_is_always_true():
    """When its first card in a side suit loses, any lower one that it still holds is its last there."""
    agent, echoes = partner("partner-signaller"), 0
    for seed in range(30):
        started, trick = set(), []
        for game, card in played(agent, seed):
            if game.phase != "play":
                continue
            trick, suit = trick if len(trick) < 4 else [], card // 13
            is_first = (game.turn, suit) not in started and suit != 3
            loses = any(other // 13 == 3 or (other // 13 == suit and other > card) for other in trick)
            rest = [other for other in game.hands[game.turn] if other // 13 == suit and other != card]
            if is_first and loses and trick[0] // 13 == suit and min(rest, default=card) < card:
                assert len(rest) == 1 and any(other // 13 == 3 for other in game.hands[game.turn])
                echoes += 1
            started.add((game.turn, suit))
            trick.append(card)
    assert echoes >= 10


@pytest.mark.parametrize("name", NAMES)
def test_it_plays_the_same_inside_compiled_playouts(name):
    agent, batch = partner(name), BatchEnv(12, seed=3, episode="hand", reward="margin", stagger=False)
    seats = batch.reset().seat
    values = rollout_values(batch, agent)[np.arange(12), batch.actions_of(agent)]
    for _ in range(56):
        rewards = batch.step(batch.actions_of(agent)).rewards
    assert values == pytest.approx(100 * rewards[np.arange(12), seats], abs=1e-3)


def test_the_playout_learner_seats_them(tmp_path):
    def weights(folder, partners, opponents):
        changes = ["threads=1", "steps=2048", "playout.round_size=1024", "playout.scripted=0"]
        changes += ["playout.trunk=[64]", f"pool.partners={partners}", f"pool.opponents={opponents}"]
        train(Recipe.load("playout", changes), tmp_path / folder, quiet=True)
        return (tmp_path / folder / "weights.safetensors").read_bytes()

    seatings = [
        ("heuristic", "heuristic"),
        ("partner-overbidder", "heuristic"),
        ("heuristic", "partner-overbidder"),
        ("partner-cautious", "heuristic"),
    ]
    assert len({weights(str(index), *seating) for index, seating in enumerate(seatings)}) == len(seatings)


def test_each_learned_partner_has_a_recipe_with_shaped_rewards():
    recipes = Path(__file__).parent.parent.glob("configs/partners/*.toml")
    shaped = {f"partner-{path.stem}" for path in recipes if Recipe.load(path).playout.shaping}
    assert shaped == set(NAMES) - set(SCRIPTED)
