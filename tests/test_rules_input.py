"""Making rules, from Python and from files as people save them."""

import codecs
import pickle
from pathlib import Path

import pytest
from pydantic import ValidationError

from spades_env import Game, InputError, Rules
from spades_env.errors import unknown
from spades_env.rules import PRESETS, as_rules

EXAMPLE = Path(__file__).parents[1] / "configs" / "house-rules.toml"
HOUSE = 'preset = "casual"\ntarget = 300\nbidding = "whiz"\n'


def test_the_presets_are_those_of_the_rule_book():
    small = {"max_hands": 1, "bag_penalty": 0, "nil_points": 10}
    assert {name: Rules.preset(name) for name in PRESETS} == {
        "standard": Rules(),
        "casual": Rules(
            bag_penalty=0, double_nil_bonus=400, failed_nil_helps_partner=True, cap_team_bid=False
        ),
        "solo": Rules(players=4, teams=4),
        "two-player": Rules(players=2, teams=2),
        "three-player": Rules(players=3, teams=3),
        "six-player": Rules(players=6, teams=3),
        "blind-nil": Rules(blind_nil=True, blind_nil_behind=100, blind_nil_pass=2),
        "whiz": Rules(bidding="whiz"),
        "mirrors": Rules(bidding="mirrors"),
        "suicide": Rules(bidding="suicide"),
        "jokers": Rules(high_trumps="BJ LJ", left_out="2d 2h"),
        "joker-joker-deuce": Rules(high_trumps="BJ LJ 2s", left_out="2d 2h"),
        "joker-joker-deuce-deuce": Rules(high_trumps="BJ LJ 2d 2s", left_out="2c 2h"),
        "deuces-high": Rules(high_trumps="2h 2c 2d 2s"),
        "tiny": Rules(players=2, draw=False, suits=3, ranks=3, hand_size=2, **small),
        "small": Rules(players=2, draw=False, suits=3, ranks=3, hand_size=3, **small),
        "medium": Rules(players=2, draw=False, suits=4, ranks=3, hand_size=3, **small),
        "tiny-pairs": Rules(suits=2, ranks=4, hand_size=2, **small),
    }


def test_rules_are_frozen_values():
    rules = Rules(target=1000)
    assert {rules, Rules(target=1000), pickle.loads(pickle.dumps(rules))} == {rules}
    with pytest.raises(ValidationError):
        rules.target = 1


def test_a_changed_copy_is_checked_like_any_rules():
    assert Rules().model_copy(update={"target": 300}) == Rules(target=300)
    with pytest.raises(InputError, match="teams=2 doesn't divide players=5"):
        Rules().model_copy(update={"players": 5})


def test_none_in_a_file_undoes_a_presets_value(tmp_path):
    (path := tmp_path / "house.toml").write_text('preset = "casual"\ndouble_nil_bonus = "None"')
    assert Rules.load(path) == Rules.preset("casual", double_nil_bonus=None)


def test_rules_are_named_by_preset_or_by_what_differs():
    assert str(Rules(bidding="whiz")) == "whiz"
    assert str(Rules(players=6, teams=2, floor=-200)) == "players=6, teams=2, floor=-200"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"taget": 300}, "'taget'.*Did you mean 'target'"),
        ({"bidding": "wiz"}, "'wiz'.*Did you mean 'whiz'"),
        ({"players": 9}, "players.*8"),
        ({"players": 1}, "players.*2"),
        ({"players": "four"}, "players"),
        ({"teams": 1}, "teams.*2"),
        ({"teams": 3}, "teams=3.*players=4.*2, 4"),
        ({"target": 0}, "target"),
        ({"target": 250.5}, "target"),
        ({"target": True}, "target must be a number"),
        ({"target": 10**30}, "target"),
        ({"floor": 500}, "floor=500.*target=500"),
        ({"bag_limit": 0}, "bag_limit"),
        ({"nil_points": -100}, "nil_points"),
        ({"blind_nil": "perhaps"}, "blind_nil"),
    ],
)
def test_a_bad_field_is_named(fields, message):
    with pytest.raises(InputError, match=message):
        Rules(**fields)


@pytest.mark.parametrize(
    ("rules", "message"),
    [("causal", "Did you mean 'casual'"), ("nowhere.toml", "Can't read nowhere.toml"), (4, "preset name")],
)
def test_unknown_rules_are_refused(rules, message):
    with pytest.raises(InputError, match=message):
        Game(rules)


def test_preset_names_ignore_letter_case_and_underscores():
    assert as_rules("Two_Player") == Rules(players=2)


@pytest.mark.parametrize(
    "content",
    [
        HOUSE.encode(),
        codecs.BOM_UTF8 + HOUSE.encode(),
        HOUSE.replace("\n", "\r\n").encode(),
        HOUSE.replace("\n", "  \n\n\t").encode(),
        HOUSE.upper().encode(),
        HOUSE.strip().encode(),
        f"format = 1\n{HOUSE}".encode(),
    ],
)
def test_a_file_reads_alike_however_it_was_saved(tmp_path, content):
    (path := tmp_path / "house.toml").write_bytes(content)
    assert as_rules(path) == as_rules(str(path)) == Rules.preset("casual", target=300, bidding="whiz")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HOUSE.encode("utf-16"), "not UTF-8"),
        (b"target: 300", "not valid TOML.*line 1"),
        (b"taget = 300", "Did you mean 'target'"),
        (b"", "sets no rules"),
        (b"format = 2", "newer"),
        (b"name = 'ours'", "Unknown key 'name'"),
        (b"target = 300\nTarget = 400", "twice"),
        pytest.param(b"target = " + b"[" * 5000, "nested", id="deep"),
        pytest.param(b"target = " + b"9" * 5000, "house.toml", id="long number"),
        pytest.param(b"#" * 1_000_001, "limit", id="huge"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, content, message):
    (path := tmp_path / "house.toml").write_bytes(content)
    with pytest.raises(InputError, match=message) as error:
        Rules.load(path)
    assert "house.toml" in str(error.value)


def test_the_example_house_rules_load_and_mention_every_option():
    assert Rules.load(EXAMPLE) != Rules()
    assert [name for name in Rules.model_fields if f"{name} = " not in EXAMPLE.read_text("utf-8")] == []


def test_a_name_that_is_far_from_any_gets_no_suggestion():
    assert "Did you mean" not in str(unknown("key", "jokers", ["players", "teams"]))
