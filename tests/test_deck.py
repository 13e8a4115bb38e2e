"""Jokers, high deuces, cut decks and the house rules that go with them, clause by clause."""

import json
import pickle
import random
from pathlib import Path

import pytest

import referee
import spades_agents
from positions import act, every_position, finish_hand, legal, on_lead, opening
from spades_agents.arena import evaluate
from spades_env import Game, IllegalAction, InputError, Rules, score_hand
from spades_env.actions import action_name, parse_action
from spades_env.cards import card_name, card_names, parse_card, parse_cards
from spades_env.records import Record, read_records
from spades_env.records.file import encode
from spades_env.render import render
from spades_env.text import parse_reply

JJDD = "joker-joker-deuce-deuce"
CLUBS_FIRST = Rules(first_trick="lowest_club")
SAMPLES = Path(__file__).parent / "samples"


@pytest.mark.parametrize(
    ("preset", "top", "lowest", "count", "missing"),
    [
        ("jokers", "BJ LJ A♠", "2♠", 15, {"2♦", "2♥"}),
        ("joker-joker-deuce", "BJ LJ 2♠ A♠", "3♠", 15, {"2♦", "2♥"}),
        (JJDD, "BJ LJ 2♦ 2♠ A♠", "3♠", 16, {"2♣", "2♥"}),
        ("deuces-high", "2♥ 2♣ 2♦ 2♠ A♠", "3♠", 16, set()),
    ],
)
def test_the_trumps_of_each_preset(preset, top, lowest, count, missing):
    rules = Rules.preset(preset)
    trumps = card_names(rules.pack.trumps, rules)
    assert trumps.startswith(top) and trumps.endswith(lowest) and len(rules.pack.trumps) == count
    assert set(referee.NAMES) - set(card_names(rules.deck, preset).split()) == missing
    assert (rules.deck, rules.num_actions) == (tuple(range(52)), 66)


def test_jokers_take_the_numbers_of_the_cards_left_out():
    assert parse_cards("bj, LJ 2s", "jokers") == [13, 26, 39]
    assert (parse_card(" Big  Joker", JJDD), card_name(0, JJDD), card_name(0)) == (0, "BJ", "2♣")
    assert parse_action(Rules.preset("jokers"), "lj") == 26


@pytest.mark.parametrize(
    ("text", "rules", "message"),
    [
        ("2d", "jokers", "a joker takes its place"),
        ("bj", None, "give the rules"),
        ("lj", "standard", "don't"),
    ],
)
def test_a_card_that_the_deck_lacks_is_never_read_as_another(text, rules, message):
    with pytest.raises(InputError, match=message):
        parse_card(text, rules)


def test_a_promoted_card_is_a_spade_for_following_suit():
    assert legal(act(on_lead("9d", "2d 5c", rules=JJDD), "9d")) == "5♣ 2♦"
    game = act(on_lead("9s", "2d 5c", rules=JJDD), "9s")
    assert legal(game) == "2♦"
    with pytest.raises(IllegalAction, match=r"the 2♦ is a spade"):
        act(on_lead("9d", "2d 5d", rules=JJDD), "9d 2d")


def test_the_little_joker_beats_the_ace_and_the_deuces():
    assert act(on_lead("as", "2s", "2d", "lj", rules=JJDD), "as 2s 2d lj").tricks == (0, 0, 0, 1)


def test_a_promoted_card_is_a_spade_for_breaking_and_for_counting():
    assert legal(on_lead("2h 9h", rules="deuces-high")) == "9♥"
    assert act(on_lead("9c", "2h", rules="deuces-high"), "9c 2h").spades_broken
    hearts = Rules.preset("deuces-high", spades_broken_by="heart_or_queen")
    assert not act(on_lead("9c", "2h", rules=hearts), "9c 2h").spades_broken
    mirrors = Rules.preset("deuces-high", bidding="mirrors", cap_team_bid=False)
    assert legal(opening(mirrors, deal=[range(13 * suit, 13 * suit + 13) for suit in range(4)])) == "1"


def test_a_joker_in_the_queens_place_does_not_break_as_the_queen():
    rules = Rules(high_trumps=["BJ"], left_out=["Q♠"], spades_broken_by="heart_or_queen")
    assert not act(on_lead("9c", "bj", rules=rules), "9c bj").spades_broken


def test_two_decks_double_the_jokers():
    rules = Rules.preset("jokers", players=8)
    assert card_names(rules.deck, rules).split().count("BJ") == 2


@pytest.mark.parametrize(
    ("fields", "bids", "tricks", "points", "bags"),
    [
        ({"nil": False}, (0, 4), (1, 3), 40, 0),
        ({"failed_nil_bags": False}, (0, 3), (4, 3), -70, 0),
        ({"overtrick_points": -1}, (3, 2), (4, 3), 48, 2),
        ({"overtrick_points": -10}, (0, 3), (2, 3), -90, 2),
        ({"boston": 200}, (5, 4), (7, 6), 200, 0),
        ({"boston": 300, "ten_for_200": True}, (5, 5), (7, 6), 300, 0),
        ({"boston": 200, "failed_nil_bags": False}, (0, 4), (1, 12), 100, 0),
        ({"boston": 200}, (0, 4), (0, 13), 300, 0),
    ],
)
def test_house_scoring(fields, bids, tricks, points, bags):
    score = score_hand(Rules(**fields), [bids[0], 1, bids[1], 1], [tricks[0], 13 - sum(tricks), tricks[1], 0])
    assert (score.points[0], score.bags[0]) == (points, bags)
    assert points == score.contract_points[0] + score.overtricks[0] + score.nil_points[0]


def test_without_nil_a_bid_of_0_is_never_called_or_counted_as_one():
    rules = Rules(nil=False)
    assert action_name(rules, 52) == "bid 0"
    with pytest.raises(InputError, match="0 to 13"):
        parse_action(rules, "nil")
    assert "nil" not in render(act(opening(rules), "0 0 3 3")).replace("nil=False", "")
    style = evaluate("random", "greedy", games=20, rules=rules, truncate_after=3).styles[0]
    assert sum(style.bids_against_tricks[0]) > style.nils_bid == 0


@pytest.mark.parametrize(
    ("bids", "passers"),
    [
        ("look nil 3 look 3 3", [0, 2]),
        ("look nil 3 look nil 3", []),
        ("look nil 3 blind 3", [2, 2, 0, 0]),
        ("look 3 nil look nil 3", [1, 3, 2, 0]),
    ],
)
def test_a_team_exchanges_once_and_by_the_blind_nils_count(bids, passers):
    game, found = act(opening(Rules(nil_pass=1, blind_nil=True), scores=(0, 100)), bids), []
    while game.phase == "pass":
        found.append(game.turn)
        game.step(game.legal_actions[0])
    assert found == passers


def test_to_the_first_trick_everyone_plays_their_lowest_club():
    game = on_lead("9c kc 4h", "3d 5h as", "ks", "2c ac", rules=CLUBS_FIRST)
    assert [legal(game), legal(act(game, "9c")), legal(act(game, "3d"))] == ["9♣", "3♦ 5♥", "K♠"]
    assert act(game, "ks 2c").tricks == (0, 0, 1, 0)
    with pytest.raises(IllegalAction, match="lowest club"):
        act(on_lead("9c kc", rules=CLUBS_FIRST), "kc")


@pytest.mark.parametrize(("cards", "winner"), [("ah 2c kh ad", 1), ("5h ad 9h 3h", 2)])
def test_clubs_count_as_led_and_without_any_the_first_suit_wins(cards, winner):
    assert act(on_lead(*cards.split(), rules=CLUBS_FIRST), cards).tricks[winner] == 1


@pytest.mark.parametrize(
    ("preset", "deck"),
    [("tiny", "Q♦ K♦ A♦ Q♥ K♥ A♥ Q♠ K♠ A♠"), ("tiny-pairs", "J♥ Q♥ K♥ A♥ J♠ Q♠ K♠ A♠")],
)
def test_a_cut_deck_keeps_its_cards_names_and_is_one_hand(preset, deck):
    assert card_names(Rules.preset(preset).deck) == deck
    assert finish_hand(Game(preset, 1)).is_over


def test_cards_that_are_not_dealt_stay_unseen():
    one, other = (opening("tiny", deal=["as kh", theirs]) for theirs in ("qd ks", "ad ah"))
    assert one.view(0).tables.tobytes() == other.view(0).tables.tobytes()
    assert len({one.view(0).sample_game(seed).hands[1] for seed in range(300)}) == 21
    with pytest.raises(InputError, match=r"too many of 2♣\.$"):
        Game("tiny", deal=["as kh", "2c ks"])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"high_trumps": "2s 2♠"}, "high_trumps: 2♠ is named twice"),
        ({"left_out": ["2d", "2D"]}, "left_out: 2♦ is named twice"),
        ({"left_out": ["BJ"]}, "left_out: a joker"),
        ({"left_out": [13]}, "left_out: give a list of names"),
        ({"high_trumps": ["1s"]}, "high_trumps: '1s' is not a card"),
        ({"high_trumps": referee.NAMES[:14]}, "high_trumps: the limit is 13"),
        ({"high_trumps": ["2d"], "left_out": ["2d"]}, "2♦ is in both high_trumps and left_out"),
        ({"high_trumps": ["BJ"]}, "joker in high_trumps.*left_out"),
        ({"left_out": ["2d"]}, "left_out.*51 cards.*players=4"),
        ({"players": 3, "high_trumps": ["2c"]}, "52 cards.*players=3"),
        ({"players": 2, "hand_size": 14}, "hand_size=14 takes 56 cards.*draw=true"),
        ({"suits": 0}, "^suits"),
        ({"hand_size": 0}, "^hand_size"),
        ({"hand_size": True}, "hand_size must be a number"),
    ],
)
def test_a_deck_that_cannot_work_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        Rules(**fields)


def test_cards_in_a_file_read_as_people_type_them(tmp_path):
    (path := tmp_path / "house.toml").write_text(
        'High_Trumps = ["Big Joker", "lj", "♠2"]\nleft_out = "2H, 2d"\nhand_size = "none"', "utf-8-sig"
    )
    assert (
        Rules.load(path) == Rules.preset("joker-joker-deuce") == pickle.loads(pickle.dumps(Rules.load(path)))
    )


def test_the_hand_size_follows_the_table_unless_it_was_chosen():
    assert Rules().model_copy(update={"players": 6}).hand_size == 17
    assert Rules(hand_size=5).model_copy(update={"players": 6}).hand_size == 5
    assert Rules(players=2, draw=False).hand_size == 13


def test_all_rules_write_every_field_and_stored_rules_that_lack_some_are_the_same_rules():
    assert (
        Rules().model_dump().keys() == Rules.preset("tiny").model_dump().keys() == Rules.model_fields.keys()
    )
    stored = json.loads((SAMPLES / "results-v1.json").read_text("utf-8"))["rules"]
    assert "hand_size" not in stored
    written = Rules(**stored).model_dump()
    assert stored.items() < written.items() and Rules(**written) == Rules(**stored)


def test_jokers_are_named_in_words_tables_records_and_replies():
    game = on_lead("bj 2d as 3s", rules=JJDD)
    assert "spades: BJ 2♦ A♠ 3♠" in str(game.view(0))
    assert "♠ BJ 2♦ A 3" in render(game.view(0))
    replies = ("BJ", "I'll lead the Big Joker.", "Move: the deuce of diamonds")
    assert [parse_reply(game.view(0), reply) for reply in replies] == [0, 0, 13]
    assert b"LJ" in encode(Record.of(finish_hand(Game(JJDD, 1))))


def test_the_sample_of_records_with_other_decks():
    path = SAMPLES / "record-v1-decks.jsonl"
    records = list(read_records(path))
    assert [record.rules.hand_size for record in records] == [13, 2]
    assert b"".join(map(encode, records)) == path.read_bytes()


def test_heuristic_counts_high_trumps_when_it_bids_and_plays():
    heuristic, own = spades_agents.load("heuristic"), parse_cards("2h 2c 2d 2s 3c 4c 5c 3d 4d 5d 3h 4h 5h")
    rest = [card for card in range(52) if card not in own]
    deal = [own, rest[0::3], rest[1::3], rest[2::3]]
    plain, high = (
        heuristic.act(opening(rules, deal=deal).view(0)) - 52 for rules in ("standard", "deuces-high")
    )
    assert (plain, high) == (0, 4)
    overruff = act(on_lead("9h", "5h", "as", "lj 2d 3s", rules=JJDD), "9h 5h as")
    assert card_name(heuristic.act(overruff.view(3)), JJDD) == "2♦"


@pytest.mark.parametrize("name", ["heuristic", "greedy", "pretrained"])
@pytest.mark.filterwarnings("ignore:This network was trained")
def test_play_depends_on_the_order_of_the_trumps_and_not_on_their_numbers(name):
    """With the 2♠ and 3♠ on top, the spades are the standard game's, renamed."""
    rules, agent = Rules(high_trumps=["3♠", "2♠"]), spades_agents.load(name)
    renamed = dict(zip(range(39, 52), reversed(rules.pack.trumps), strict=True))
    for seed in range(6):
        rng = random.Random(seed)
        game = opening(episode=seed)
        twin = opening(rules, deal=[[renamed.get(card, card) for card in hand] for hand in game.hands])
        while not game.hands_played:
            choice = agent.act(game.view(game.turn))
            assert agent.act(twin.view(twin.turn)) == renamed.get(choice, choice)
            action = choice if rng.random() < 0.6 else rng.choice(game.legal_actions)
            game.step(action)
            twin.step(renamed.get(action, action))


def test_equivalent_high_trumps_share_a_value():
    agent = spades_agents.load("search,samples=4")
    for game in every_position(JJDD, 2):
        view = game.view(game.turn)
        values = agent.values(view)
        assert tuple(values) == view.legal_actions and values[agent.act(view)] == 0
    rest = [card for card in range(52) if card not in Rules.preset(JJDD).pack.trumps[:13]]
    deal = [Rules.preset(JJDD).pack.trumps[:13], rest[0::3], rest[1::3], rest[2::3]]
    assert set(agent.values(act(opening(JJDD, deal=deal), "9 1 1 1").view(0)).values()) == {0}
