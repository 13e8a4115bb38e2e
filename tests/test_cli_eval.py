"""`spades eval` and `spades tournament`."""

import html
import json
import shlex
import subprocess
import sys

import pytest

from spades_agents.arena import contests, crossplay, evaluate, teamwork
from spades_cli.arena_tables import show
from spades_cli.main import app
from spades_env import InputError


@pytest.fixture
def spades(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("typer.get_app_dir", lambda name: tmp_path / "app")
    monkeypatch.setattr(sys, "path", sys.path.copy())

    def run(line):
        app(line.split(), standalone_mode=False)
        return capsys.readouterr().out

    return run


def test_json_is_the_python_result_whatever_an_agent_prints(spades, tmp_path):
    output = spades(
        "eval arena_bots:Chatty greedy --games 4 --seed 3 --rules casual --truncate-after 2 --json"
    )
    assert (
        json.loads(output)
        == evaluate("arena_bots:Chatty", "greedy", 4, 3, "casual", truncate_after=2).to_dict()
    )
    assert not list((tmp_path / "app" / "unfinished").iterdir())


def test_tables_give_the_figures_truncations_and_an_equal_agents_rate(spades):
    output = spades("eval heuristic random --games 10 --rules three-player --truncate-after 2")
    result = evaluate("heuristic", "random", 10, rules="three-player", truncate_after=2)
    for words in ("12 cut off after 2 hands", "would win 33.3%", f"{result.margin_per_hand:+.1f}"):
        assert words in output
    assert f"{result.styles[1].mean_bid:.2f}" in output


def test_a_tournament_with_everything(spades, tmp_path):
    line = "tournament greedy heuristic greedy --games 6 --partners --record games.jsonl --report page.html"
    output = spades(line)
    assert all(words in output for words in ("Ratings", "greedy (2)", "as partners", "54 games"))
    replay = f"spades replay {shlex.quote(str(tmp_path / 'games.jsonl'))}"
    assert replay in html.unescape((tmp_path / "page.html").read_text("utf-8"))
    assert len((tmp_path / "games.jsonl").read_text().splitlines()) == 54
    assert spades(f"{line} --csv").startswith("kind,agent,opponent,games,win_rate,win_rate_low")


def test_the_benchmark(spades, monkeypatch):
    monkeypatch.setattr(contests, "LADDERS", {1: {"random": 2}, 2: {"greedy": 4}})
    assert "Benchmark version 2" in spades("eval --benchmark heuristic")
    for flags in ("--benchmark --benchmark-version 1", "--benchmark-version 1"):
        result = json.loads(spades(f"eval {flags} heuristic --json"))
        assert (result["benchmark"], result["games"]) == (1, 2)


def test_teamwork_prints_its_tables_or_the_python_result(spades):
    line = "eval --teamwork heuristic --games 4 --seed 2 --episode hand --reference greedy"
    result = teamwork("heuristic", 4, 2, reference="greedy", episode="hand")
    assert json.loads(spades(f"{line} --json")) == result.to_dict()
    assert spades(f"{line} --csv") == result.to_csv()
    output, gap = spades(line), result.difference.margin_per_hand
    assert all(words in output for words in ("synthetic", "heuristic minus greedy", f"{gap:+.1f}"))


@pytest.mark.parametrize(
    "given", ["--with greedy random", "--with=greedy random", "--with greedy --with random"]
)
def test_teamwork_takes_partners_and_opponents(spades, tmp_path, given):
    line = f"eval --teamwork heuristic {given} --against greedy --games 2 --truncate-after 1 --report a.html"
    result = teamwork("heuristic", 2, partners=["greedy", "random"], against="greedy", truncate_after=1)
    assert json.loads(spades(f"{line} --json")) == result.to_dict() and (tmp_path / "a.html").exists()


def test_crossplay_prints_its_matrix_or_the_python_result(spades):
    line = "crossplay heuristic greedy random --against greedy --games 4 --episode hand"
    result = crossplay(["heuristic", "greedy", "random"], 4, against="greedy", episode="hand")
    assert json.loads(spades(f"{line} --json")) == result.to_dict()
    output, cell = spades(line), result.matrix["greedy"]["random"].margin_per_hand
    assert output.count(f"{cell:+.1f}") >= 2 and result.headline in output


def test_names_stay_text_in_the_terminal(capsys):
    show(contests.tournament(dict.fromkeys(["[bold]a[/x]", ":smile:", "\x1b[2Jb\nc"], "greedy"), 2))
    output = capsys.readouterr().out
    assert "\x1b" not in output
    assert [output.count(name) for name in ("[bold]a[/x]", ":smile:", r"\x1b[2Jb\nc")] == [5, 5, 4]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("eval greedy", "Name an opponent"),
        ("eval greedy random --benchmark", "Leave out agent B"),
        ("eval greedy --benchmark --seed 0", "Leave out --seed"),
        ("eval greedy --benchmark-version 9", "version must be a whole number from 1 to 3"),
        ("eval greedy random --teamwork", "Leave out agent B"),
        ("eval greedy --teamwork --benchmark", "Leave out --benchmark"),
        ("eval greedy --teamwork --rules casual", "Leave out --rules"),
        ("eval greedy random --with heuristic", "Leave out --with"),
        ("eval greedy+random --teamwork", "already a team"),
        ("eval greedy random --reference greedy", "Leave out --reference"),
        ("eval greedy random --json --csv", "one of --json and --csv"),
        ("eval greedy random --report missing/page.html", "folder that exists"),
        ("eval greedy random --record missing/games.jsonl", "folder that exists"),
        ("eval greedy random --record same --report same", "would overwrite"),
        ("eval greedy random --report model.zip", "--report must name an .html file"),
        ("eval model.zip random", "--trust"),
        ("tournament greedy", "2 to 64 agents"),
    ],
)
def test_mistakes_are_named_before_any_game(spades, tmp_path, line, words):
    (tmp_path / "model.zip").touch()
    with pytest.raises(InputError, match=words):
        spades(line)


def test_a_warning_is_shown_once(tmp_path):
    command = [sys.executable, "-c", "from spades_cli.main import main; main()", "eval", "teammate", "greedy"]
    options = ["--rules", "casual", "--games", "2", "--episode", "hand", "--checkpoint", tmp_path / "kept"]
    assert subprocess.run(command + options, capture_output=True, check=True).stderr.count(b"play worse") == 1
