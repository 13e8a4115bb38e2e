"""The report, in a real browser."""

import itertools
import shlex
from dataclasses import replace
from pathlib import Path

import pytest

from pages import unreadable
from spades_agents.arena import crossplay, evaluate, teamwork, tournament
from spades_env.cards import parse_card
from spades_env.records import read_records

NAMES = ["<script>document.title='x'</script>", '"><img src=x>&amp;', "{{ 7 * 7 }}" + "long" * 40]


@pytest.mark.posix
def test_a_tournaments_page_shows_its_figures_and_keeps_names_as_text(browser, tmp_path):
    record = tmp_path / "<b> it's.jsonl"
    agents = dict(zip(NAMES, ["heuristic", "greedy", "random"], strict=True))
    result = tournament(agents, 20, truncate_after=8, partners=True, record=record)
    result.write_report(tmp_path / "report.html", record)
    requests = []
    browser.on("request", lambda request: requests.append(request.url))
    browser.goto((tmp_path / "report.html").as_uri())

    assert len(requests) == 1 and browser.locator("script, img, link").count() == 0
    assert browser.locator("#ratings tbody th").all_inner_texts() == [rated.agent for rated in result.ratings]
    assert browser.locator(".cross").first.locator("td b").count() == 6
    assert browser.locator(".cross").last.locator("td b").count() == 9
    style = result.styles[0]
    circles = browser.locator("figure").first.locator("circle title").all_text_contents()
    assert f"bid 3, won 4: {style.bids_against_tricks[3][4]}" in circles
    assert f"{style.nils_made} of {style.nils_bid}" in browser.locator("#styles tbody tr").first.inner_text()

    swing = browser.locator(".swing").first
    _, _, file, _, game, _, hand = shlex.split(swing.locator("code").first.inner_text())
    suits = swing.locator(".cards > div").first.locator("div").all_inner_texts()
    shown = sorted(parse_card(rank + line[0]) for line in suits for rank in line[1:].strip("–").split())
    assert tuple(shown) == list(read_records(file))[int(game) - 1].hands[int(hand) - 1].deal[0]
    for width in (1280, 390):
        browser.set_viewport_size({"width": width, "height": 800})
        assert browser.evaluate("document.documentElement.scrollWidth") <= width


@pytest.mark.parametrize(("preset", "playings"), [("two-player", 2), ("six-player", 3), ("blind-nil", 2)])
def test_an_evaluations_page_at_other_tables(browser, tmp_path, preset, playings):
    result = evaluate("heuristic", "greedy", 2, rules=preset)
    result.write_report(tmp_path / "report.html")
    browser.goto((tmp_path / "report.html").as_uri())
    assert browser.locator("#win-rate").inner_text() == f"{result.win_rate:.1%}"
    assert browser.inner_text("#answer").endswith(f": {result.verdict}.")
    assert "spades replay" not in browser.inner_text("main")
    assert browser.locator(".swing").first.locator(".tricks").count() == playings
    browser.locator("summary").first.click()
    assert browser.locator(".tricks .won:visible").count() == result.conditions.rules.hand_size


def test_the_bids_under_a_chart_stay_apart_at_the_longest_hands(browser, tmp_path):
    evaluate("random", "greedy", 6, rules="three-player").write_report(tmp_path / "report.html")
    browser.goto((tmp_path / "report.html").as_uri())
    labels = browser.locator(".charts svg").first.locator("text[y='275']").all()
    boxes = [label.bounding_box() for label in labels]
    assert labels[-1].text_content() == "16"
    assert all(left["x"] + left["width"] + 3 < right["x"] for left, right in itertools.pairwise(boxes))


def test_the_answer_comes_first_and_is_whole_on_a_phone(browser, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    agents = {"runs/experiment/seed1": "heuristic", "runs/experiment/seed2": "heuristic", "random": "random"}
    result = tournament(agents, 20, truncate_after=8, record="games.jsonl")
    Path("pages").mkdir()
    result.write_report("pages/report.html", "games.jsonl")
    browser.set_viewport_size({"width": 390, "height": 760})
    browser.goto(Path("pages/report.html").absolute().as_uri())

    assert unreadable(browser) == []
    assert browser.inner_text("#answer").endswith(": not decided.")
    assert browser.locator("#answer").bounding_box()["y"] < 120
    second, last = (row.inner_text() for row in browser.locator("#ratings tbody tr").all()[1:])
    assert "100.0%" in second and "decided win" in second and "a ceiling" in last
    assert browser.locator("#ratings .interval").count() == 0
    assert all(0 < mark.bounding_box()["x"] < 380 for mark in browser.locator("#ratings circle").all())
    lines = "all => all.map(th => [...th.childNodes].filter(each => each.data).map(each => {"
    lines += "const range = new Range(); range.selectNode(each); return range.getClientRects().length }))"
    assert set(itertools.chain(*browser.locator("tbody th").evaluate_all(lines))) == {1}
    assert "matches take turns" in browser.inner_text("main")
    assert shlex.split(browser.inner_text(".way code"))[2] == str(tmp_path / "games.jsonl")


def test_the_page_of_cross_play_leads_with_the_gap_and_has_the_heat_map(browser, tmp_path):
    result = crossplay(
        {"<img src=x>": "heuristic", "runs/a/seed-2": "greedy", "c": "random"}, 20, truncate_after=2
    )
    result.write_report(tmp_path / "page.html")
    browser.set_viewport_size({"width": 390, "height": 760})
    browser.goto((tmp_path / "page.html").as_uri())
    assert f"{result.gap:+.1f}" in browser.inner_text("#answer")
    margins = [f"{result.matrix[a][b].margin_per_hand:+.1f}" for a in result.agents for b in result.agents]
    assert browser.locator("#matrix td b").all_inner_texts() == margins
    assert unreadable(browser) == [] and browser.locator("img").count() == 0


def test_the_page_of_teamwork_marks_familiar_partners_and_has_the_later_hands(browser, tmp_path):
    result = teamwork("heuristic", 4, partners=["greedy", "random"], truncate_after=3)
    replace(result, trained_with={"greedy": ("heuristic",)}).write_report(tmp_path / "page.html")
    browser.set_viewport_size({"width": 390, "height": 760})
    browser.goto((tmp_path / "page.html").as_uri())
    assert f"{result.difference.margin_per_hand:+.1f}" in browser.inner_text("#answer")
    assert browser.locator("#partners tbody th").all_inner_texts() == ["greedy*", "random", "all"]
    assert f"{result.later_hands.difference:+.1f}" in browser.locator("#hands tbody tr").last.inner_text()
    assert unreadable(browser) == []
