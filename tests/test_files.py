"""Replacing files, and reading files of deals."""

import logging
import os
import re
import sys
import warnings
from pathlib import Path

import pytest

from spades_agents.deals import read_deals
from spades_agents.exact import equilibrium
from spades_cli.main import main
from spades_env import Game, InputError, Rules
from spades_env.files import replacing, write_file
from spades_env.game.words import inert_cell, printable
from spades_env.pbn import Board, write_pbn
from spades_env.records import Record, read_records, write_records


def played(rules="standard", seed=0, hands=0):
    game = Game(rules, seed)
    while game.hands_played < hands:
        game.step(game.legal_actions[0])
    return Record.of(game)


def test_of_two_overlapping_writers_the_last_to_finish_leaves_its_whole_file(tmp_path):
    path, outer, inner = tmp_path / "a.jsonl", [played(seed=1), played(seed=2)], [played(seed=3)] * 5

    def interrupted():
        yield outer[0]
        write_records(path, inner)
        assert list(read_records(path)) == inner
        yield outer[1]

    write_records(path, interrupted())
    assert list(read_records(path)) == outer and os.listdir(tmp_path) == ["a.jsonl"]


def test_nothing_else_in_the_product_overwrites_a_file():
    root, writes = Path(__file__).parent.parent, r"\.write_(text|bytes)\(|os\.replace\(|\bopen\(.*\"w[bt]?\""
    sources = (file for folder in ("spades_env", "*/spades_*") for file in root.glob(f"{folder}/**/*.py"))
    writers = {file.name for file in sources if re.search(writes, file.read_text("utf-8"))}
    assert writers - {"ranks.py"} == {"files.py"}  # a rank writes into a scratch folder of its own


def test_a_failed_write_keeps_the_old_file_and_blames_the_right_one(tmp_path):
    write_file(path := tmp_path / ("é" * 120), "old")
    with pytest.raises(FileNotFoundError, match="source"), replacing(path) as file:
        file.write((tmp_path / "source").read_bytes())
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    with pytest.raises(FileNotFoundError, match=r"target'$"):
        write_file(tmp_path / "missing" / "target", "")


@pytest.mark.skipif(os.name == "nt", reason="needs links, permissions and pipes")
def test_replacing_keeps_links_permissions_and_pipes(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_file(link, "new")
    assert link.is_symlink() and real.read_text() == "new" and real.stat().st_mode & 0o777 == 0o600
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_file(pipe, "through")
        assert reader.read() == b"through" and pipe.is_fifo()


def test_control_characters_are_escaped_and_writing_is_not():
    assert printable("a\x1b[2J\x9b\u202e\n") == r"a\x1b[2J\x9b\u202e\n"
    for name in ("👩\u200d👩\u200d👧", "山田\u3000太郎", "می\u200cخواهم", "❤\ufe0f"):
        assert printable(name) == name
    assert inert_cell("=1\r\n2\x1b") == "'=1\n2\\x1b"


@pytest.mark.parametrize(
    ("recorded", "asked", "cause"),
    [
        ("standard", "jokers", "has 2♦ 2♥ in place of BJ LJ"),
        ("jokers", "joker-joker-deuce-deuce", "has 2♣ BJ in place of BJ 2♦"),
        ("two-player", Rules(players=2, draw=False), r"drawn \(draw=true\)"),
        (Rules(hand_size=5), "standard", "5 cards"),
        ("solo", "standard", "4 teams"),
    ],
)
def test_deals_of_other_cards_are_refused_with_the_cause(tmp_path, recorded, asked, cause):
    write_records(path := tmp_path / "a.jsonl", [played(recorded)])
    with pytest.raises(InputError, match=cause):
        read_deals(path, Game(asked).rules, one_hand=False)


def test_the_same_cards_may_be_played_by_other_rules(tmp_path):
    write_records(path := tmp_path / "a.jsonl", [record := played("jokers")])
    assert read_deals(path, Rules.preset("joker-joker-deuce"), True)[0].hands == (record.hands[0].deal,)


def test_a_stock_under_rules_without_a_draw_is_named():
    with pytest.raises(InputError, match="two-player draw"):
        Game(Rules(players=2, draw=False), deal=played("two-player").hands[0].deal)


def test_only_the_boards_that_are_needed_are_read_and_repeats_may_be_kept(tmp_path):
    a, b, c = (Board(0, Game(seed=seed).hands) for seed in range(3))
    write_pbn(path := tmp_path / "a.pbn", [a, a, b, c])
    path.write_text(path.read_text() + '[Deal "N:nonsense"]')
    for options, boards in (({"most": 3}, [a, b, c]), ({"most": 4, "repeats": True}, [a, a, b, c])):
        assert [deal.hands[0] for deal in read_deals(path, Rules(), True, **options)] == [
            board.deal for board in boards
        ]
    with pytest.raises(InputError, match="line 18"):
        read_deals(path, Rules(), True)


@pytest.mark.parametrize("one_hand", [False, True])
def test_the_first_deals_of_a_record_are_the_same_however_many_are_read(tmp_path, one_hand):
    records = [played(seed=1), played(seed=2, hands=1), played(seed=3), played(seed=1, hands=2)]
    write_records(path := tmp_path / "a.jsonl", records)
    whole = read_deals(path, Rules(), one_hand)
    assert [len(deal.hands) for deal in whole] == ([1] * 6 if one_hand else [3, 2, 1])
    for most in (1, 2, 3):
        assert read_deals(path, Rules(), one_hand, most) == whole[:most]
    # A game that isn't needed is not replayed, so its false result goes unnoticed.
    lines = path.read_text("utf-8").splitlines()
    lines[2] = lines[2].replace('"over": false', '"over": true')
    path.write_text("\n".join(lines), "utf-8")
    assert read_deals(path, Rules(), one_hand, 2) == whole[:2]


TITLE = "a\x1b]0;title\x07b"  # sets a terminal's title. Libraries that strip colours let it through.


@pytest.mark.posix
@pytest.mark.parametrize(
    "line",
    [
        "solve --within 9 --out X.safetensors",
        "exploit X.safetensors",
        "dataset a-v0 greedy --episodes 1 --episode hand",
        "eval X.safetensors greedy --rules X.toml --games 2 --record X.gz --report X.html",
        "replay X.jsonl --out X.html",
        "review X.jsonl",
        "exploit greedy X",
        "solve --X",
        "X",
    ],
)
def test_an_escape_in_a_name_stays_text(line, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", TITLE)
    monkeypatch.setattr(sys, "argv", ["spades", *line.replace("X", TITLE).split()])
    # `main` sets these for the whole process.
    monkeypatch.setattr(warnings, "formatwarning", warnings.formatwarning)
    monkeypatch.setattr(logging.getLogger("spades_env"), "handlers", [])
    equilibrium("tiny", 9).agent.save(f"{TITLE}.safetensors")
    write_file(f"{TITLE}.toml", 'preset = "tiny"')
    write_records(f"{TITLE}.jsonl", [played(hands=1)])
    with pytest.raises(SystemExit):
        main()
    said = "".join(capsys.readouterr())
    assert "title" in said and "\x1b]" not in said and "\x07" not in said
