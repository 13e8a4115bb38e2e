"""The browser table, played in Chromium and Firefox against a real server.

SCREENS names a folder for screenshots.
"""

import io
import json
import os
import re
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import Error
from typer.testing import CliRunner

from firefox import FirefoxPage, launched
from pages import DESKTOP, PHONE, unreadable
from serving import hosting, moved
from spades_cli.main import app
from spades_env.records import read_records

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=document.title=1>"
FAMILY = "Zoë 👨‍👩‍👧"
BOTS = ["--opponents", "heuristic", "--adviser", "heuristic"]
PARTNER = ["--partner", "greedy"]
SMALL, LANDSCAPE = {"width": 375, "height": 553}, {"width": 667, "height": 331}
SCREENS = os.environ.get("SCREENS")
GATE = threading.Event()
both_browsers = pytest.mark.parametrize("sit", ["chromium", "firefox"], indirect=True)


class Slow:
    def act(self, view):
        assert GATE.wait(60)
        return view.legal_actions[-1]


@pytest.fixture
def host(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with hosting(monkeypatch, capsys) as host:
        yield host


def saved():
    return next(read_records(next(Path("spades-tables").glob("*.jsonl"))))


def house(rules):
    Path("house.toml").write_text(rules)
    return ["--rules", "house.toml"]


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("This needs Firefox on PATH (on Debian: apt-get install firefox-esr).")
    with launched(program, tmp_path_factory.mktemp("profile")) as found:
        yield found


@pytest.fixture
def sit(request):
    """Seats a person at a link. A script error, or a request to anywhere else, fails the test."""
    kind = getattr(request, "param", "chromium")
    program, pages = request.getfixturevalue(kind), []
    program.errors = faults = []

    def sit(link, device, pace="0.05", script=None, **options):
        script = script or f"if (location.host) localStorage.pace = '{pace}'"
        if kind == "firefox":
            page = FirefoxPage(program, device["viewport"], script)
        else:
            page, home = program.new_page(**device, **options), link.split("/")[2]
            page.add_init_script(script)
            page.on("pageerror", lambda error: faults.append(error))
            page.on("request", lambda asked: asked.url.split("/")[2] == home or faults.append(asked.url))
        pages.append(page)
        page.goto(link)
        name = f"{request.node.name[5:24]}{''.join(request.node.name.partition('[')[1:])}-{len(pages)}"
        return Person(page, kind == "chromium" and device is PHONE, name)

    yield sit
    for page in pages:
        page.close()
    assert not faults


class Person:
    """Uses a page with a pointer and keys, in either browser."""

    def __init__(self, page, touches, name):
        self.page, self.touches, self.name, self.screens = page, touches, name, set()

    def each(self, selector, value="each.innerText"):
        """A value for each element that shows."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.page.evaluate(f"{found}.filter(each => each.checkVisibility()).map(each => {value})")

    def wait(self, selector, text="", gone=False):
        """The text of the first such element, once there is one."""
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            with suppress(Error, RuntimeError):  # between two pages
                found = [each for each in self.each(selector) if text in each]
                if bool(found) != gone:
                    return found and found[0]
            time.sleep(0.08)
        raise TimeoutError(f"{selector} {text}: {self.each('body')}")

    def place(self, selector):
        """A point on the first such element, of which a card in a fan shows only the left edge."""
        self.wait(selector)
        scrolled = "(each.scrollIntoView({block: 'nearest'}), each.getBoundingClientRect().toJSON())"
        box = self.each(selector, f"each === document.querySelector({json.dumps(selector)}) && {scrolled}")[0]
        return box["x"] + min(14, box["width"] / 2), box["y"] + min(20, box["height"] / 2)

    def press(self, selector):
        (self.page.touchscreen.tap if self.touches else self.page.mouse.click)(*self.place(selector))

    def type(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def look(self, screen):
        """A phone is also looked at as a small one, and on its side."""
        if screen in self.screens:
            return
        self.screens.add(screen)
        usual = self.page.viewport_size
        for size in [SMALL, LANDSCAPE, usual] if usual == PHONE["viewport"] else [usual]:
            self.page.set_viewport_size(size)
            assert unreadable(self.page) == []
            self.picture(screen)

    def picture(self, screen):
        if SCREENS:
            name = f"{self.name}-{screen}-{self.page.viewport_size['width']}.png"
            self.page.screenshot(path=Path(SCREENS) / re.sub(r"[^\w.-]", "", name))

    def act(self):
        """Do what the page asks for, if anything. False once the game's last page is there."""
        if self.each("#ending #review"):
            return self.look("review") or False
        if self.each("dialog"):
            self.look("result")
            self.press("#go-on")
        elif sides := self.each("button.legal", "Math.min(each.offsetWidth, each.offsetHeight)"):
            self.look(self.wait("#caption").split()[0])
            assert min(sides) >= 44
            self.press("button.legal")
        return True

    def play(self, turns=10**6):
        for _ in range(turns):
            self.wait("button.legal, dialog, #review")
            if not self.act():
                return

    def table(self):
        self.wait("button.legal")
        return self.each("#table, #sheet")


def restart(host, link, *options):
    return host.start(*options, "--port", urlsplit(link).port)


@pytest.mark.parametrize(
    ("sit", "device"), [("chromium", PHONE), ("firefox", DESKTOP)], ids=["phone", "firefox"], indirect=["sit"]
)
def test_a_whole_game_with_a_reload_a_restart_a_review_and_a_replay(host, sit, device):
    options = [*BOTS, *PARTNER, "--hands", 2, *house("hand_size = 4")]
    (front,) = host.start(*options)
    you = sit(front, device)
    assert "House rules, to 500 points, or 2 hands at most." in you.wait("main")
    you.look("front")
    you.press("button")
    you.play(1)

    before = you.table()
    assert you.wait("#seat-2 .role") == "partner" and you.each("#standings b") == ["Your team", "Opponents"]
    assert "the review can't compare" in you.wait("#cost")
    you.press("#ask")
    you.wait(".card.advised")
    you.look("hint")
    you.page.reload()
    assert you.table() == before

    you.play(4)
    score = you.wait("dialog")
    you.page.reload()
    assert you.wait("dialog") == score
    you.play(2)
    before = you.table()
    host.stop()
    you.wait("#trouble", "connection is lost")
    you.look("lost")
    restart(host, front, *options)
    you.wait("#trouble", gone=True)
    assert you.table() == before

    you.play()
    record = saved()
    assert record.is_over and len(record.hands) == 2 and len(record.notes["hints"]) == 1
    assert you.each("#sheet td.score")[2:] == list(map(str, record.hands[-1].scores))
    assert you.wait("#caption").startswith(
        {0: "Your team won", 1: "Your opponents won"}.get(record.winner, "")
    )
    assert "hints were taken" in you.wait("#review")
    you.press("#review .button")
    you.wait("#place", "Hand 1, step 0 of 20")
    you.type(*["ArrowRight"] * 5)
    assert you.wait("#place") == "Hand 1, step 5 of 20" and len(you.each(".trick")) == 1
    assert len(you.each(".card.back")) == 12 - (record.hands[0].dealer != 3)
    you.look("replay")


STUDY = f"""
participants = 4
games = 2
hands = 1
seed = 5
rules = {{ hand_size = 3 }}
opponents = "heuristic"
completion_code = "C0DE"
consent = '''You will play two short games of Spades with a computer partner.

We record your moves and your answers. {MARKUP}'''
conditions = {{ careful = {{ partner = "heuristic" }}, wild = {{ partner = "random" }} }}
questions.trust = {{ text = "How far did you trust your partner?", choices = [-2, -1, 0, 1, 2] }}
questions.why = {{ text = "Why? {MARKUP}" }}
"""


@both_browsers
def test_a_study_from_consent_to_the_csv_with_a_phone_a_leaver_and_a_restart(host, sit):
    Path("study.toml").write_text(STUDY)
    links = host.start("--study", "study.toml")
    ann, bob, leaver = map(sit, links, (PHONE, DESKTOP, DESKTOP))
    for each in ann, bob, leaver:
        assert each.wait("#consent").endswith(MARKUP)
        each.look("consent")
        each.press("button")
        each.play(1)
    leaver.page.goto("about:blank")
    ann.play()
    bob.wait("button.legal")
    ann.press("textarea"), ann.type(*"=a,b")

    host.stop()
    ann.press("label"), ann.press("#answers button")
    ann.wait("#notice", "didn't arrive")
    ann.look("unsent")
    restart(host, links[0], "--study", "study.toml")
    for each in ann, bob:
        each.wait("#trouble", gone=True)
    assert not ann.each("#notice")

    def answer(person):
        assert person.each("legend")[1] == f"Why? {MARKUP}" and not person.each("img")
        person.press("label"), person.press("#answers button")

    for each in ann, bob:
        each.play(), answer(each)
        each.wait("#title", "Game 2 of 2")
        each.play(), answer(each)
        assert each.wait("#code") == "C0DE"
        each.look("code")
    ann.page.goto(links[0])
    assert ann.wait("#code") == "C0DE"

    def review(*options):
        return CliRunner().invoke(app, ["review", "study-tables", *options], catch_exceptions=False).stdout

    rows = pd.read_csv(io.StringIO(review("--csv"))).astype(object).fillna("")
    columns = ["participant", "condition", "game_finished", "interrupted", "answer_trust", "answer_why"]
    assert rows[columns].values.tolist() == [
        ["P001", "careful", True, 0, -2, "'=a,b"],
        ["P001", "wild", True, 0, -2, ""],
        ["P002", "wild", True, 1, -2, ""],
        ["P002", "careful", True, 0, -2, ""],
        ["P003", "careful", False, 0, "", ""],
    ]
    assert "4 invited, 3 began, 1 left early" in review("--agent", "heuristic", "--out", "review.html")


@both_browsers
def test_two_people_play_by_their_links_under_names_that_stay_text(host, sit):
    links = host.start(*BOTS, *PARTNER, *house("hand_size = 2"), "--people", "0,1", "--hands", 1, "--seed", 5)
    ann = sit(links[0], DESKTOP)
    ann.press("#name"), ann.type(*MARKUP)
    ann.wait("#seat-0 .name", MARKUP), ann.wait("#named", "not saved yet", gone=True)
    assert ann.wait("#named") == "saved"
    ann.play(1)
    ann.wait("#caption", "Waiting for seat 1 to join")
    ann.look("waiting")
    people = [ann, bob := sit(links[1], PHONE)]
    while people := [person for person in people if person.act()]:
        time.sleep(0.1)
    assert saved().is_over and saved().agents[:2] == (MARKUP, "person 1")
    assert MARKUP in bob.wait("#grades") and not bob.each("img") and not ann.each("#name")


IN_VIEW = """(box => box.top >= 0 && box.bottom <= innerHeight + 1)(each.getBoundingClientRect())"""


@pytest.mark.parametrize(
    ("rules", "turns", "screens"),
    [
        ("players = 4", 2, {"Make", "Play"}),
        ("players = 2", 2, {"The"}),
        ("blind_nil = true\nblind_nil_behind = 0", 3, {"Bid", "Pass"}),
        ('preset = "jokers"', 2, {"Make", "Play"}),
        ("players = 3", 2, {"Make", "Play"}),
        ("players = 6", 2, {"Make", "Play"}),
        ("players = 8", 2, {"Make", "Play"}),
    ],
    ids=["four", "two", "blind-nil", "jokers", "three", "six", "eight"],
)
def test_on_a_small_screen_all_that_a_decision_needs_is_in_view(host, sit, rules, turns, screens):
    partner = [] if re.match("players = [23]", rules) else PARTNER
    you = sit(*host.start(*house(rules), *BOTS, *partner, "--seed", 4), PHONE)  # seat 0 has both jokers
    for turn in range(turns):
        you.wait("button.legal")
        for size in LANDSCAPE, SMALL, {"width": 390, "height": 664}:
            you.page.set_viewport_size(size)
            you.page.reload(), you.wait("button.legal")
            you.picture(f"{turn}")
            assert all(you.each(".trick, .plate, button.legal, .bottom .card", IN_VIEW)), size
        you.page.set_viewport_size(PHONE["viewport"])
        you.play(1)
    assert you.screens >= screens


@both_browsers
def test_the_keyboard_plays_and_a_trick_is_seen_whole(host, sit):
    you = sit(*host.start(*BOTS, *PARTNER, "--seed", 5), DESKTOP, pace="1")
    you.wait("button.legal")
    you.type("Enter", *["ArrowRight"] * 3, "Enter")
    you.wait(".card.legal")
    you.press(".card.barred")
    you.wait("#notice", "Not allowed: you must follow suit")
    you.look("illegal")
    you.type("h"), you.wait("#moves .best")
    you.type("Enter")
    you.wait("#caption", "won the trick.")
    assert len(you.each(".trick")) == 4 and not you.each("#notice")
    you.wait("button.legal")
    game = saved().game()
    assert (game.bids[0], len(game.hands[0])) == (3, 12) and len(you.each(".trick")) == len(game.trick)


@pytest.mark.parametrize("device", [PHONE, DESKTOP], ids=["tap", "enter"])
def test_a_second_press_soon_after_the_first_makes_no_move(host, sit, device):
    you = sit(*host.start("--opponents", "greedy", "--rules", "two-player", "--seed", 5), device)
    you.wait("button.legal")
    you.type("ArrowRight")
    # The page itself measures the gaps, which a busy machine may stretch.
    you.page.evaluate("""() => { window.gaps = []; let last;
      document.addEventListener("click", () => (last = performance.now()), true);
      new MutationObserver(() => last && choices().length && gaps.push(performance.now() - last))
        .observe(byId("choices"), { childList: true }); }""")
    you.press("button.legal") if you.touches else you.type("Enter")
    you.wait("button.legal")
    assert min(you.page.evaluate("gaps")) > 350 and len(saved().game().hands[0]) == 1


def test_a_slow_hint_shows_that_it_is_coming_in_a_browser_that_blocks_storage(host, sit):
    GATE.clear()
    blocked = "Object.defineProperty(window, 'localStorage', { get() { throw Error('blocked') } })"
    (link,) = host.start(*BOTS, *PARTNER, "--adviser", "test_serve_browser:Slow", "--seed", 5)
    you = sit(link, DESKTOP, script=blocked)
    you.wait("button.legal")
    you.press("#ask")
    try:
        you.wait("#notice", "Thinking of a hint")
    finally:
        GATE.set()
    you.wait("#notice", "would choose bid 13")


class Relay:
    """Passes connections on to a port. After `cut`, those that are open hear nothing, and never close."""

    def __init__(self, port, stack):
        self.listener, self.era = stack.enter_context(socket.create_server(("127.0.0.1", 0))), 0
        self.address = f"http://127.0.0.1:{self.listener.getsockname()[1]}"

        def accept():
            with suppress(OSError):
                while near := stack.enter_context(self.listener.accept()[0]):
                    far = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
                    for ends in (near, far), (far, near):
                        threading.Thread(target=self.pump, args=(*ends, self.era), daemon=True).start()

        threading.Thread(target=accept, daemon=True).start()

    def pump(self, source, sink, era):
        with suppress(OSError):
            while (data := source.recv(65536)) and era == self.era:
                sink.sendall(data)

    def cut(self):
        self.era += 1


def test_a_connection_that_goes_silent_is_noticed_and_replaced_and_a_name_typed_meanwhile_is_saved(host, sit):
    (link,) = host.start(*BOTS, *PARTNER, "--seed", 5)
    with ExitStack() as stack:
        relay = Relay(urlsplit(link).port, stack)
        you = sit(moved(link, relay.address), DESKTOP)
        before = you.table()
        relay.cut()
        you.press("button.legal")
        you.page.fill("#name", FAMILY)
        you.wait("#named", "not saved yet")
        you.wait("#trouble", "connection is lost")
        you.wait("#trouble", gone=True)
        you.wait("#seat-0 .name", FAMILY)
        you.wait("#named", "not saved yet", gone=True)  # the server says so just after it shows the name
        assert you.table()[0].replace(FAMILY, "you") == before[0] and you.wait("#named") == "saved"
        you.play(1), you.wait(".card.legal")
    assert saved().agents[0] == FAMILY and len(saved().notes["interrupted"]) == 1


def test_a_game_that_is_not_saved_says_so_until_it_is(host, sit):
    you = sit(*host.start(*BOTS, *PARTNER, "--seed", 5), PHONE)
    you.wait("button.legal")
    shutil.rmtree("spades-tables")
    you.play(1)
    you.wait("#trouble", "can't save")
    you.wait("button.legal"), you.look("unsaved")
    Path("spades-tables").mkdir()
    you.wait("#trouble", gone=True)
    assert saved().game().bids[0] == 0


@pytest.mark.posix
def test_the_manuals_tls_proxy_carries_a_game_from_a_link_without_its_slash(host, sit, tmp_path):
    if not (nginx := shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")):
        pytest.skip("This needs nginx (on Debian: apt-get install nginx-light).")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = [*BOTS, *PARTNER, "--rules", "tiny-pairs", "--tables", 1]
    (link,) = host.start(*options, "--url", f"https://localhost:{port}")
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost -keyout lab.key -out lab.crt"
    subprocess.run(["openssl", *certificate.split()], check=True, capture_output=True)
    manual = (Path(__file__).parents[1] / "docs/how-to/browser.md").read_text("utf-8")
    server = re.search("```nginx(.*?)```", manual, re.DOTALL)[1].replace("443", f"127.0.0.1:{port}")
    server = server.replace("8000", str(host.server.servers[0].sockets[0].getsockname()[1]))
    folders = "".join(f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    Path("nginx.conf").write_text(
        f"daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {folders} {server} }}"
    )
    with subprocess.Popen([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            while not Path("pid").exists():
                assert proxy.poll() is None
                time.sleep(0.02)
            you = sit(link.rstrip("/"), DESKTOP, ignore_https_errors=True)
            assert you.page.url == link
            you.play()
        finally:
            proxy.terminate()
    assert saved().is_over
