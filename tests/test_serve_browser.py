"""The browser table, played in Chromium against a real server. SCREENS names a folder for screenshots."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from pages import DESKTOP, PHONE, unreadable
from serving import start_process
from spades_env.records import read_records

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title=1>"
SEED = 4
"""It gives seat 0 both jokers."""
WANTED = "button.legal, dialog[open], #review"


@pytest.fixture
def serve(tmp_path):
    """Starting another server kills the one before."""
    running = []

    def stop():
        while running:
            running[0].kill()
            running.pop().wait()

    def serve(*options, port=0):
        stop()
        process, links = start_process(tmp_path / "tables", "--port", port, *options)
        running.append(process)
        return links

    serve.stop = stop
    serve.saved = lambda: next(read_records(next((tmp_path / "tables").glob("*.jsonl"))))
    yield serve
    stop()


@pytest.fixture
def sit(chromium, request):
    contexts, faults = [], []

    def sit(link, device, pace="0.05"):
        contexts.append(chromium.new_context(**device))
        contexts[-1].add_init_script(f"localStorage.pace = '{pace}'")
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on(
            "request", lambda asked: asked.url.startswith("http://127.0.0.1:") or faults.append(asked.url)
        )
        page.goto(link)
        return Person(page, device is PHONE, f"{request.node.name[-14:]}-{len(contexts)}")

    yield sit
    for context in contexts:
        context.close()
    assert not faults


class Person:
    def __init__(self, page, touches, name):
        self.page, self.touches, self.name, self.screens = page, touches, name, set()

    def press(self, selector):
        if self.touches:
            return self.page.locator(selector).first.tap()
        self.page.locator(selector).first.click(position={"x": 14, "y": 20})

    def look(self, screen):
        if screen not in self.screens:
            self.screens.add(screen)
            assert unreadable(self.page) == []
            if folder := os.environ.get("SCREENS"):
                self.page.screenshot(path=Path(folder) / re.sub(r"[^\w.-]", "", f"{self.name}-{screen}.png"))

    def act(self):
        """Do what the page asks for, if anything. False once the review is there."""
        page = self.page
        if page.is_visible("#review"):
            return self.look("review") or False
        if page.is_visible("dialog"):
            self.look("result")
            self.press("#go-on")
        elif page.locator("button.legal").count():
            late = page.locator(".bottom .card").count() in (6, 7)
            self.look(page.inner_text("#caption").split()[0] + "-late" * late)
            box = page.locator("button.legal").first.bounding_box()
            assert min(box["width"], box["height"]) >= 44
            self.press("button.legal")
        return True

    def play(self, turns=10**6):
        for _ in range(turns):
            self.page.wait_for_selector(WANTED)
            if not self.act():
                return

    def table(self):
        self.page.wait_for_selector("button.legal")
        return self.page.inner_text("#table") + self.page.inner_text("#sheet")


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_a_whole_game_with_a_reload_and_a_restart(serve, sit, device):
    options = ["--hands", 2, "--seed", 5]
    (front,) = serve(*options)
    you = sit(front, device)
    page = you.page
    you.look("front")
    you.press("text=New game")
    you.play(1)

    before = you.table()
    you.press(".card.barred")
    page.wait_for_selector("text=Not allowed: you must follow suit")
    you.look("illegal")
    you.press("#ask")
    page.wait_for_selector(".card.advised")
    you.look("hint")
    page.reload()
    assert you.table() == before

    you.play(16)
    before = you.table()
    serve.stop()
    page.wait_for_selector("#trouble:visible")
    you.look("lost")
    serve(*options, port=urlsplit(front).port)
    page.wait_for_selector("#trouble", state="hidden")
    assert you.table() == before

    you.play()
    record = serve.saved()
    assert record.is_over and len(record.hands) == 2 and record.notes["hints"] == [[0, 5]]
    assert page.locator("#sheet td.score").all_inner_texts()[2:] == list(map(str, record.hands[-1].scores))
    assert page.inner_text(".comparison").startswith("you: ")
    chosen = re.search("chose (.*?);", page.inner_text("#worst a"))[1]
    you.press("#worst a")
    assert page.inner_text(".move.taken").startswith(chosen) and page.input_value("#viewer") == "0"
    you.look("replay")


def test_two_people_play_by_their_links(serve, sit):
    links = serve("--people", "0,1", "--hands", 1, "--seed", 5)
    ann = sit(links[0], DESKTOP)
    ann.page.fill("#name", MARKUP)
    ann.page.keyboard.press("Enter")
    ann.play(1)
    ann.page.wait_for_selector("text=Waiting for seat 1 to join")
    ann.look("waiting")
    people = [ann, bob := sit(links[1], PHONE)]
    while people := [person for person in people if person.act()]:
        ann.page.wait_for_timeout(20)
    assert serve.saved().is_over and serve.saved().agents[:2] == (MARKUP, "person 1")
    assert bob.page.text_content("#seat-0 .name") == MARKUP and MARKUP in bob.page.inner_text("#grades")
    assert bob.page.locator("img").count() == 0


@pytest.mark.parametrize(
    ("rules", "screens"),
    [
        ("players = 2", {"The", "Make"}),
        ("blind_nil = true\nblind_nil_behind = 0", {"Bid", "Pass"}),
        ('preset = "jokers"', {"Make", "Play"}),
        ("players = 3", {"Make", "Play"}),
        ("players = 8", {"Make", "Play"}),
    ],
    ids=["two-player", "blind-nil", "jokers", "three-player", "eight-player"],
)
def test_other_tables_by_touch(serve, sit, tmp_path, rules, screens):
    (tmp_path / "house.toml").write_text(rules)
    partner = [] if rules in ("players = 2", "players = 3") else ["--partner", "greedy"]
    options = ["--opponents", "heuristic", "--adviser", "heuristic", *partner, "--hands", 1, "--seed", SEED]
    you = sit(*serve("--rules", tmp_path / "house.toml", "--tables", 1, *options), PHONE)
    you.play()
    assert serve.saved().is_over and you.screens >= screens | {"result", "review"}


def test_the_keyboard_plays_a_double_click_counts_once_and_a_trick_is_seen_whole(serve, sit):
    page = sit(*serve("--tables", 1, "--seed", 5), DESKTOP, pace="1").page
    page.wait_for_selector("button.legal")
    for key in ["ArrowRight"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    page.wait_for_selector(".card.legal:focus")
    page.keyboard.press("h")
    page.wait_for_selector("#moves .best")
    page.locator(".card.legal").first.dblclick(position={"x": 14, "y": 20})
    page.wait_for_selector(".trick .won")
    page.wait_for_timeout(500)
    assert page.locator(".trick").count() == 4 and page.inner_text("#caption").endswith("won the trick.")
    page.wait_for_selector("button.legal")
    game = serve.saved().game()
    assert (game.bids[0], len(game.hands[0])) == (3, 12) and page.locator(".trick").count() == len(game.trick)
