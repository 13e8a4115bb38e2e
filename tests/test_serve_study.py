"""Studies: the file, the tables that it makes, what participants are asked, and the results."""

import io
import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

from serving import hosting, moved, play_out, request
from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.review import hand_rows
from spades_agents.review.study import StudyTally
from spades_cli.main import app
from spades_cli.web.study import Study, counterbalanced, plans_of, plans_of_file
from spades_env import Game, InputError
from spades_env.pbn import Board, write_pbn
from spades_env.records import Record, read_records

MARKUP = "=1+1 <img src=x onerror=alert(1)> {{ 7*7 }}"
SAMPLE = Path(__file__).parent / "samples/tables-v2"
TOP = """
participants = 4
games = 2
hands = 2
rules = { hand_size = 2 }
opponents = "greedy"
adviser = "greedy"
"""
REST = f"""
consent = "{MARKUP}"
completion_code = 4821
[conditions.good]
partner = "heuristic"
[conditions.bad]
partner = "random"
[questions.trust]
text = "{MARKUP}"
choices = [1, 2, "{MARKUP}"]
[questions.why]
text = "Why?"
"""


@pytest.fixture
def host(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("study.toml").write_text(TOP + REST)
    with hosting(monkeypatch, capsys) as host:
        yield host


def folder():
    return {path.name: path.read_bytes() for path in Path("study-tables").glob("*.jsonl")}


def review(*options):
    return CliRunner().invoke(app, ["review", "study-tables", *options], catch_exceptions=False).stdout


def test_nothing_is_collected_before_consent(host):
    link, before = host.start("--study", "study.toml")[0], folder()
    page = request(link)[2]
    assert "I agree" in page and "&lt;img" in page and "<img" not in page and "<script" not in page
    assert "agreed" in host.guest(link).hear("refused", "frames")["refused"]
    assert request(link + "answers", "POST")[0] == request(link + "review")[0] == 409
    assert request(link + "consent")[0] == 404 and folder() == before
    assert request(link + "consent", "POST")[0] == 303 and host.guest(link).wait_for_turn()


def test_a_study_runs_from_consent_to_its_rows(host):
    links = host.start("--study", "study.toml")
    listed = pd.read_csv("study-tables/links.csv")
    assert list(listed.link) == links and list(listed.conditions) == ["good, bad", "bad, good"] * 2
    essay = f'{MARKUP}, "so"\nÜnï 👨‍👩‍👧'
    for link, games in zip(links, (2, 2, 1, 0), strict=True):
        if games:
            request(link + "consent", "POST")
        first = link
        for _ in range(games):
            play_out(guest := host.guest(link))
            assert "refused" in guest.ask(name="Sam")
            shown = request(link + "review")[2] + request(link + "replay")[2] + "".join(guest.heard)
            assert not any(word in shown for word in ("4821", "<img", "heuristic", "random", "good", "bad"))
            assert request(link + "answers", "POST", {"trust": 3})[0] == 409
            assert request(link + "answers", "POST", {"trust": 1, "why": "x" * 2001})[0] == 409
            following = request(link + "answers", "POST", {"trust": 2, "why": essay})[1]["location"]
            request(link + "answers", "POST", {"trust": 1})
            link = moved(following, link)
        assert ("4821" in request(link + "review")[2]) == (games == 2)
        assert not games or moved(request(first)[1]["location"], link) == link
    again = host.start("--study", "study.toml")
    assert again == [moved(link, again[0]) for link in links] and len(folder()) == 8

    rows = pd.read_csv(io.StringIO(review("--csv")), parse_dates=["started", "ended"])
    assert list(rows.participant) == ["P001"] * 4 + ["P002"] * 4 + ["P003"] * 2
    assert list(rows.condition[::2]) == ["good", "bad", "bad", "good", "good"]
    assert set(rows.answer_trust) == {2} and set(rows.answer_why) == {f"'{essay}"}
    assert (rows.started <= rows.ended).all() and str(rows.ended.dt.tz) == "UTC" and rows.game_finished.all()
    played = [each for name in sorted(folder()) for each in read_records(f"study-tables/{name}")][:5]
    assert list(rows.score) == [hand.scores[0] for record in played for hand in record.hands]

    study = json.loads(review("--agent", "greedy", "--json"))["study"]
    assert (study["invited"], study["began"], study["left_early"]) == (4, 3, 1)
    means = rows.groupby("condition").margin.mean()
    assert study["differences"][0]["difference"] == pytest.approx(means["good"] - means["bad"])
    text = review("--agent", "greedy", "--out", "review.html")
    for shown in text, Path("review.html").read_text("utf-8"):
        assert "1 left early" in shown and "good − bad" in shown and "P002, bad" in shown


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("participants", "participents", "Did you mean 'participants'"),
        ('partner = "random"', 'partnr = "random"', "conditions.bad: Unknown key 'partnr'"),
        ('"random"', '"randum"', "Did you mean 'random'"),
        ('"random"', '"runs/gone"', "runs/gone"),
        ('"random"', '"os:abort"', "runs code"),
        ("hands = 2", 'hands = 2\ndeals = "three.pbn"', "3 deals, too few for 2 games of 2 hands"),
        ("games = 2", "games = 3", "only 2 conditions"),
        ("participants = 4", "participants = 1001", "participants"),
        ("participants = 4", "", "participants: a value is required"),
    ],
)
def test_a_bad_file_is_refused_before_any_link_is_made(host, old, new, message):
    write_pbn("three.pbn", [Board(dealer, Game(seed=dealer).hands) for dealer in range(3)])
    Path("study.toml").write_text((TOP + REST).replace(old, new).replace("hand_size = 2", ""))
    with pytest.raises(InputError, match=message):
        host.start("--study", "study.toml")
    assert not Path("study-tables").exists()


def test_a_file_that_differs_from_the_folders_is_refused_and_one_saved_otherwise_is_not(host):
    host.start("--study", "study.toml")
    before = folder()
    for old, new, difference in [
        ('"random"', '"greedy"', r"\(bad\), the partner in seat 2 was 'random', and is now 'greedy'"),
        ("participants = 4", "participants = 2", "participants was 4, and is now 2"),
        ("games = 2", "games = 1", "games was 2, and is now 1"),
        ("Why?", "How?", "question why was .*Why.*How"),
        ('consent = "', 'consent = "Hello. ', "consent was"),
        ("4821", "4822", "completion_code was '4821', and is now '4822'"),
        ("conditions.bad", "conditions.worse", "the condition was 'bad', and is now 'worse'"),
    ]:
        Path("study.toml").write_text((TOP + REST).replace(old, new))
        with pytest.raises(InputError, match=difference):
            host.start("--study", "study.toml")
    with pytest.raises(InputError, match="Leave out --no-hints"):
        host.start("--study", "study.toml", "--no-hints")
    retyped = TOP.replace("games", "Games") + REST.replace("random", " Random")
    Path("study.toml").write_text(retyped, "utf-8-sig", newline="\r\n")
    assert len(host.start("--study", "study.toml")) == 4 and folder() == before


@pytest.mark.parametrize("conditions", range(1, 8))
def test_orders_are_counterbalanced(conditions):
    orders = counterbalanced(conditions)
    places = Counter(pair for order in orders for pair in enumerate(order))
    neighbours = Counter(pair for order in orders for pair in itertools.pairwise(order))
    assert (len(places), len(neighbours)) == (conditions**2, conditions**2 - conditions)
    assert len({*places.values(), *neighbours.values()}) == 1


def test_everyone_gets_the_same_deals_in_order_from_beside_the_file_and_nobody_gets_one_twice(tmp_path):
    write_pbn(tmp_path / "deals.pbn", boards := [Board(n % 4, Game(seed=n).hands) for n in range(7)])
    text = TOP.replace("hands = 2", 'deals = "deals.pbn"').replace("hand_size = 2", "")
    (tmp_path / "study.toml").write_text(text + REST)
    found = [
        (plan.game().dealer, plan.notes.serve.deals) for plan in plans_of_file(tmp_path / "study.toml", False)
    ]
    assert found == [(boards[n].dealer, tuple(deal for _, deal in boards[n : n + 3])) for n in (0, 3)] * 4


def test_the_sample_study_keeps_its_links_and_rows_and_goes_on(host):
    shutil.copytree(SAMPLE, ".", dirs_exist_ok=True)
    assert review("--csv") == (SAMPLE / "hands.csv").read_text("utf-8")
    links = host.start("--study", "study.toml")
    assert links == [moved(link, links[0]) for link in pd.read_csv(SAMPLE / "study-tables/links.csv").link]
    play_out(host.guest(links[1]))
    assert pd.read_csv(io.StringIO(review("--csv"))).game_finished.all()


def test_the_example_is_a_study():
    assert len(plans_of_file(Path(__file__).parents[1] / "examples/study.toml", False)) == 40


def scripted_study(partners, first_seed=0, **fields):
    """Its records, with `greedy` for each participant. Tables without fixed deals count on from the seed."""
    conditions = {name: {"partner": partner} for name, partner in zip("ab", partners, strict=True)}
    study = Study(conditions=conditions, opponents="greedy", adviser="greedy", **fields)
    agents = {name: load(name) for name in ("greedy", *partners)} | {"you": load("greedy")}
    for number, plan in enumerate(plans_of(study, beside=Path())):
        game = Game(plan.rules, first_seed + number) if study.seed is None else plan.game()
        while not game.is_over:
            game.step(agents[plan.names[game.turn]].act(game.view(game.turn)))
        zeros = [[0] * len(hand.actions) for hand in Record.of(game).hands]
        times = {"seconds": zeros, "times": [[None] * len(hand) for hand in zeros]}
        yield Record.of(game, plan.names, plan.enrolled(id="study").notes.model_dump() | times)


def results_of(records):
    tally = StudyTally()
    for record in records:
        tally.add(record)
    return tally.results()


@pytest.mark.parametrize("games", [1, 2])
def test_the_interval_is_students_over_participants(games):
    records = list(scripted_study(("heuristic", "random"), participants=6, games=games, hands=2))
    means = pd.DataFrame(hand_rows(records)).groupby(["condition", "participant"]).margin.mean()
    found = results_of(records)
    assert found.conditions[0].margin_ci == pytest.approx(
        stats.ttest_1samp(means["a"], 0).confidence_interval()
    )
    test = (stats.ttest_rel if games == 2 else stats.ttest_ind)(means["a"], means["b"])
    error = found.differences[0].difference / test.statistic
    assert np.ptp(found.differences[0].difference_ci) / 2 == pytest.approx(
        error * stats.t.isf(0.025, len(means["a"]) - 1)
    )


def test_people_of_two_studies_and_conditions_of_one_name_stay_apart():
    first, second = (
        list(scripted_study(("heuristic", b), participants=2, hands=1)) for b in ("random", "greedy")
    )
    for record in second:
        record.notes["study"]["id"] = "another"
    found = [(each.participant, each.condition) for each in results_of(first + second).participants]
    assert found == [("P001", "a"), ("P002", "b"), ("P001 (2)", "a"), ("P002 (2)", "b (2)")]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [None, 7], ids=["own deals", "shared deals"])
def test_the_interval_covers_a_known_difference_and_zero_where_there_is_none(seed):
    known = [evaluate(f"greedy+{each}", "greedy", 4000, episode="hand") for each in ("heuristic", "random")]
    least, most = np.subtract(known[0].margin_per_hand_ci, known[1].margin_per_hand_ci[::-1])
    design = {"participants": 12, "games": 2, "hands": 8, "seed": seed}
    low, high = results_of(scripted_study(("heuristic", "random"), **design)).differences[0].difference_ci
    assert 0 < low < most and least < high  # the truth is itself measured
    alike = ("heuristic,epsilon=0.1", "heuristic,epsilon=0.1001")
    low, high = results_of(scripted_study(alike, **design)).differences[0].difference_ci
    assert low <= 0 <= high


def test_a_copy_of_a_table_is_not_counted_twice():
    records = [record for file in SAMPLE.glob("study-tables/*.jsonl") for record in read_records(file)]
    with pytest.raises(InputError, match="is there twice"):
        hand_rows(records * 2)
