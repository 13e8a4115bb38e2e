"""Saving, replaying and refusing game records."""

import itertools
import json
import random
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from random_rules import random_rules
from spades_env import Game, InputError, env
from spades_env.records import Record, read_records, write_records
from spades_env.records.file import MAX_LINE_BYTES, decode, encode

SAMPLE = Path(__file__).parent / "samples" / "record-v1.jsonl"
LINES = SAMPLE.read_bytes().splitlines(keepends=True)


def play(game, rng, steps):
    for _ in range(steps):
        if not game.is_over:
            game.step(rng.choice(game.legal_actions))
    return game


def state(game):
    views = [game.view(seat) for seat in range(game.rules.players)]
    seed = None if game.is_over else views[game.turn].seed
    return views, seed, game.hands, game.winner, [hand.actions for hand in game.history]


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "games.jsonl").write_bytes(content)
        return list(read_records(tmp_path / "games.jsonl"))

    return read


@pytest.mark.parametrize("seed", range(40))
def test_any_position_is_saved_replayed_and_continued(seed):
    rng = random.Random(seed)
    rules = random_rules(rng)
    game = Game(rules, seed, table=3, scores=[rng.randint(-40, 25) * 3 for _ in range(rules.teams)])
    stops = [game.copy()] + [play(game, rng, steps).copy() for steps in (1, 2, 3, 5, 25, 150, 100)]
    whole = decode(encode(Record.of(game)))
    for stop in stops:
        record = Record.of(stop, notes={"é": [1]})
        assert decode(encode(record)) == record
        resumed = whole.game(len(record.hands) - 1, len(record.hands[-1].actions))
        assert state(record.game()) == state(resumed) == state(stop)
        assert state(play(resumed, random.Random(1), 120)) == state(play(stop, random.Random(1), 120))


def test_a_game_that_began_in_a_later_hand():
    game = play(Game(seed=1), random.Random(0), 130).view(0).sample_game(2)
    record = decode(encode(Record.of(play(game, random.Random(0), 60))))
    assert state(record.game()) == state(game)
    assert record.game(0).hands_played == 2


def test_the_version_1_sample():
    finished, drawing, blind = read_records(SAMPLE)
    assert (finished.agents, finished.is_over) == (("heuristic", "greedy") * 2, True)
    assert list(finished.game().scores) == json.loads(LINES[0])["hands"][-1]["scores"]
    assert (drawing.game().phase, drawing.rules.players) == ("draw", 2)
    assert blind.game().blind and blind.game().plays
    assert list(map(encode, (finished, drawing, blind))) == LINES


def test_replay_does_not_depend_on_the_shuffle():
    other_keys = json.loads(LINES[0]) | {"keys": ["0" * 16] * 2}
    assert state(decode(json.dumps(other_keys).encode()).game()) == state(decode(LINES[0]).game())


@pytest.mark.parametrize(("place", "words"), [((2,), "hand must be"), ((-1,), "hand"), ((0, 57), "0 to 56")])
def test_a_position_outside_the_record_is_refused(place, words):
    with pytest.raises(InputError, match=words):
        decode(LINES[0]).game(*place)


def test_files_as_editors_save_them(read):
    clean = read(b"".join(LINES))
    assert read(b"\xef\xbb\xbf" + b"\r\n  \r\n".join(line.strip() for line in LINES)) == clean
    assert read(b"".join(LINES).decode().replace("♠", "s").replace("bid ", "BID ").encode()) == clean


def test_a_last_line_cut_anywhere_costs_only_that_game(read):
    endings = itertools.cycle([b"", b"\n", b"\r\n\n", b"\0" * 50, b""])
    for length, ending in zip(range(1, len(LINES[1]) - 1), endings, strict=False):
        with pytest.warns(UserWarning, match="line 2 is cut short"):
            assert len(read(LINES[1] + LINES[1][:length] + ending)) == 1


@pytest.mark.parametrize("notes", [{"when": object()}, {"value": float("nan")}, "text"])
def test_notes_that_json_cant_hold_are_refused(notes):
    with pytest.raises(InputError, match="notes must be"):
        Record.of(Game(), notes=notes)


def test_a_recorded_position_starts_an_episode():
    game, table = decode(LINES[0]).game(1, 20), env(rules=decode(LINES[0]).rules)
    table.reset(options={"game": game})
    for action in decode(LINES[0]).hands[1].actions[20:]:
        table.step(action)
    assert list(table.unwrapped.game.scores) == json.loads(LINES[0])["hands"][1]["scores"]


def swap_first_plays(line):
    first, second, *rest = line["hands"][1]["tricks"][0].split()
    line["hands"][1]["tricks"][0] = " ".join([second, first, *rest])


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (swap_first_plays, "Hand 2: Action .* is illegal: you don't hold"),
        (lambda line: line.update(version=2), "Version 2 is newer"),
        (lambda line: line.pop("format"), "This is not a game record"),
        (lambda line: line.pop("start"), "start: a value is required"),
        (lambda line: line.update(agents=["one"]), "agents needs 4 names"),
        (lambda line: line.update(winner=1 - line["winner"]), "The hands lead to"),
        (lambda line: line["rules"].update(targt=1), "Unknown key 'targt'. Did you mean 'target'"),
        (lambda line: line["rules"].update(max_hands=1), "Hand 2: The game was already over"),
        (lambda line: line["hands"].pop(), "The hands lead to over=False"),
        (lambda line: line["hands"].insert(0, line["hands"][0]), "Hand 2: The dealer should be"),
        (lambda line: line["hands"][0].update(scores=[1, 2]), r"Hand 1: Its play leaves .* not \[1, 2\]"),
        (lambda line: line["hands"][0].update(scores=None), "Only the last hand"),
        (lambda line: line["hands"][0].update(bidding="bid 99"), "Hand 1: 'bid 99' is not an action"),
        (lambda line: line["hands"][0]["tricks"].pop(), "Hand 1: It has scores, but stops"),
        (lambda line: line["hands"][0]["tricks"].append("2♣"), "Hand 1: There are more actions"),
        (lambda line: line["hands"][0]["deal"].__setitem__(0, "A♠ " * 13), "Hand 1: The deal is impossible"),
    ],
)
def test_damage_is_refused_with_its_line_and_reason(read, damage, words):
    line = json.loads(LINES[0])
    damage(line)
    with pytest.raises(InputError, match=f"games.jsonl, line 3: {words}"):
        read(LINES[1] + b"\n" + json.dumps(line).encode())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (LINES[0][:200] + b"\n" + LINES[1], "line 1: This is not a line of JSON"),
        (json.dumps(json.loads(LINES[1]), indent=2).encode(), "line 1: .* one game a line"),
        (b"a shopping list", "line 1: This is not a line of JSON"),
        (LINES[0].decode().encode("utf-16"), "UTF-8"),
        (b"[" * 100_000 + b"\n", "recursion limit"),
        (b" " * (MAX_LINE_BYTES + 1), "over the limit"),
    ],
    ids=["cut in the middle", "indented", "text", "utf-16", "nesting", "length"],
)
def test_other_files_are_refused(read, content, words):
    with pytest.raises(InputError, match=words):
        read(content)


def test_a_failed_write_leaves_the_old_file(tmp_path):
    write_records(tmp_path / "games", read_records(SAMPLE))
    with pytest.raises(InputError, match=r"Can't read .*missing"):
        write_records(tmp_path / "games", read_records(tmp_path / "missing"))
    assert (tmp_path / "games").read_bytes() == SAMPLE.read_bytes()


def is_refused_or_sound(line):
    try:
        record = decode(line)
    except InputError:
        return True
    return decode(encode(record)).hands == record.hands


FUZZ = settings(max_examples=150, deadline=None, database=None)
SCALARS = st.none() | st.booleans() | st.integers(-2, 9) | st.integers() | st.floats() | st.text(max_size=5)
VALUES = SCALARS | st.lists(SCALARS, max_size=4) | st.dictionaries(st.text(max_size=4), SCALARS, max_size=2)


@FUZZ
@given(st.sampled_from(LINES), st.integers(0, 1500), st.integers(0, 9), st.binary(max_size=4))
def test_fuzzed_bytes(line, place, length, insert):
    assert is_refused_or_sound(line[:place] + insert + line[place + length :])


@FUZZ
@given(st.sampled_from(LINES), st.lists(st.integers(0, 59), min_size=1, max_size=4), VALUES)
def test_fuzzed_values(line, path, value):
    inner = fields = json.loads(line)
    for turn in path:
        if inner and isinstance(inner, dict | list):
            keys = list(inner) if isinstance(inner, dict) else range(len(inner))
            outer, key = inner, keys[turn % len(keys)]
            inner = outer[key]
    outer[key] = value
    assert is_refused_or_sound(json.dumps(fields).encode())
