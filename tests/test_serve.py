"""`spades serve`, on the wire."""

import html
import json
import re
import shutil
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus

from serving import hosting, moved, new_link, play_out, request, start_process
from spades_agents.review import review
from spades_agents.session import state_of_play
from spades_cli.web import limits, live
from spades_env import Game, InputError
from spades_env.pbn import Board, write_pbn
from spades_env.records import read_records
from spades_env.render.page import tricks_of

BOTS = ["--opponents", "greedy", "--adviser", "heuristic"]
PARTNER = ["--partner", "greedy"]
SEED = 918273645
CARD = re.compile(r"(?:10|[2-9JQKA])[♣♦♥♠]|\b[BL]J\b")
SAMPLES = Path(__file__).parent / "samples"
MARKUP = "<img src=x onerror=alert(1)>"
GATE, STUCK = threading.Event(), threading.Semaphore(0)


class Stuck:
    """The first time that any is asked."""

    has_begun = False

    def act(self, view):
        if not Stuck.has_begun:
            Stuck.has_begun = True
            STUCK.release()
            assert GATE.wait(60)
        return view.legal_actions[0]


class Flaky:
    def act(self, view):
        return view.legal_actions[0] if GATE.is_set() else -1


class Lone:
    """One object for every table."""

    def __init__(self):
        self.busy, self.clashes, self.closed = threading.Lock(), 0, 0

    def act(self, view):
        self.clashes += self.busy.locked() + self.closed
        with self.busy:
            time.sleep(0.001)
        return view.legal_actions[0]

    def close(self):
        self.closed += 1


LONE = Lone()


class Counter:
    """Bids the number of hands that it has been shown at its seat."""

    def __init__(self):
        self.shown = []

    def hand_ended(self, view):
        self.shown.append(view.id)

    def act(self, view):
        return view.legal_actions[self.shown.count(view.id) if view.phase == "bid" else 0]


@pytest.fixture
def host(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    GATE.clear()
    with hosting(monkeypatch, capsys) as host:
        yield host
        GATE.set()


def saved():
    (path,) = Path("spades-tables").glob("*.jsonl")
    (record,) = read_records(path)
    return record


def seen_by(record, seat):
    """By the count of actions: the cards that the seat has seen in that hand."""
    rules, seen = record.rules, []
    for index, hand in enumerate(record.hands):
        game = record.game(hand=index)
        for action in hand.actions:
            view = game.view(seat)
            cards = {
                *view.hand,
                *view.passed,
                *view.discards,
                view.offered,
                *(card for _, card in view.plays),
            }
            seen.append({rules.pack.name(card) for card in cards - {None}})
            game.step(action)
    return seen


@pytest.mark.parametrize(
    ("rules", "people"),
    [
        ("players = 4", "0,1"),
        ("players = 2", "0,1"),
        ("blind_nil = true\nblind_nil_behind = 0", "0,2"),
        ('preset = "jokers"', "3"),
    ],
)
def test_no_seat_is_sent_a_card_that_it_has_not_seen_nor_the_seed_nor_anothers_link(
    host, rules, people, monkeypatch
):
    monkeypatch.setattr(limits, "MESSAGES", (10_000, 20))  # these guests play faster than any person
    Path("house.toml").write_text(rules)
    bots = [] if "= 2" in rules else BOTS[:2] + PARTNER * (people != "0,2")
    links = host.start(
        *bots,
        *BOTS[2:],
        "--rules",
        "house.toml",
        "--people",
        people,
        "--hands",
        2,
        "--seed",
        SEED,
        "--tables",
        1,
    )
    early = [request(link + page) for link in links for page in ("", "review", "replay")]
    assert [status for status, _, _ in early] == [200, 409, 409] * len(links)
    assert not any(set(CARD.findall(text)) - {"BJ"} for _, _, text in early)  # the script paints that one red
    guests = [host.guest(link) for link in links]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda guest: play_out(guest, hints=True), guests))
    record = saved()
    assert record.is_over and ("blind" not in rules or record.game().history[0].blind)
    secrets = [
        str(SEED),
        *json.loads(next(Path("spades-tables").glob("*.jsonl")).read_text())["keys"],
        *map(str, record.random_keys),
    ]
    for seat, guest in zip(map(int, people.split(",")), guests, strict=True):
        seen, checked = seen_by(record, seat), 0
        for message in map(json.loads, guest.heard):
            message.get("setting", {}).pop("rules", None)  # they name the jokers
            for part in (*message.pop("frames", ()), *filter(None, [message.pop("hint", None)])):
                shown = set(CARD.findall(json.dumps(part, ensure_ascii=False)))
                if "result" in part:
                    hand = record.game().history[part["hand"] - 1]
                    own = record.game(part["hand"] - 1, len(hand.actions) - 1).view(seat).discards
                    assert shown <= set(
                        map(record.rules.pack.name, (*own, *(card for _, card in hand.plays)))
                    )
                else:
                    assert shown <= seen[part["at"]]
                checked += bool(shown)
                if "state" in part and part["at"] >= 0:  # which the server doesn't work out for every frame
                    done = sum(len(hand.actions) for hand in record.hands[: part["hand"] - 1])
                    game = record.game(part["hand"] - 1, part["at"] - done)
                    assert part["state"] == " ".join(state_of_play(game.view(seat)))
                    assert part["lastTrick"] == tricks_of(game, last=1)
            assert not CARD.findall(json.dumps(message, ensure_ascii=False))
        assert checked > 80
        pages = [request(guest.link + page) for page in ("", "review", "replay")]
        assert [status for status, _, _ in pages] == [200] * 3
        everything = "".join([*guest.heard, *(f"{headers}{text}" for _, headers, text in pages)])
        others = [link[-33:-1] for link in links if link != guest.link]
        assert not [secret for secret in (*secrets, *others) if secret in everything]


def test_a_wrong_request_is_refused_and_the_game_is_unchanged(host):
    links = host.start(*BOTS, "--people", "0,2", "--seed", 5)
    first, second = map(host.guest, links)
    first.wait_for_turn(), second.hear("frames")
    while second.frame["turn"] != 0:
        second.hear("frames")
    before, at = saved(), first.frame["at"]
    assert second.ask(move="bid 3", at=at) == {"refused": "It isn't your turn."}
    assert second.ask(hint=at) == {"refused": "It isn't your turn."}
    assert "your turn to bid" in first.move("qd")["refused"]
    assert "made already" in first.ask(move="bid 3", at=at - 1)["refused"]
    for wrong in (
        {"move": "x", "at": at},
        {"move": 55, "at": at},
        {"move": "3"},
        {"name": " "},
        {"name": "x" * 41},
    ):
        assert "refused" in first.ask(**wrong)
    for text in ("{", "[]", b"\xff"):
        first.socket.send(text)
        first.hear("refused")
    for link in (links[0][:-2] + "x/", links[0].replace("-0-", "-2-"), links[0].replace("-0-", "-1-")):
        assert request(link)[0] == request(link + "review")[0] == 404
        assert "doesn't lead to a seat" in host.guest(link).hear("refused")["refused"]
    assert request(links[0].split("seat/")[0] + "tables", "POST")[0] == 403
    # Its notes may have been saved again since, with the time at which the second guest came.
    assert (saved().hands, saved().agents) == (before.hands, before.agents)


def test_a_double_click_makes_one_move_even_where_the_seat_moves_twice_running(host):
    Path("house.toml").write_text("blind_nil = true\nblind_nil_behind = 0\n")
    guest = host.guest(*host.start(*BOTS, *PARTNER, "--rules", "house.toml", "--seed", 5))
    guest.wait_for_turn()
    guest.move("blind nil"), guest.wait_for_turn()
    for move in guest.frame["legal"][:2]:
        guest.socket.send(json.dumps({"move": move, "at": guest.frame["at"]}))
    assert "made already" in guest.hear("refused")["refused"]
    assert len(saved().game().view(0).passed) == 1


def test_it_listens_on_loopback_and_refuses_other_hosts_and_origins(host):
    (front,) = host.start(*BOTS, *PARTNER)
    assert host.server.servers[0].sockets[0].getsockname()[0] == "127.0.0.1"
    link = new_link(front)
    assert request(front, Host="localhost:1")[0] == request(front, Origin=front[:-1])[0] == 200
    for headers in (
        {"Host": "other.example"},
        {"Host": "["},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
    ):
        assert request(link, **headers)[0] == request(front + "tables", "POST", **headers)[0] == 403
    with pytest.raises(InvalidStatus, match="403"):
        host.guest(link, origin="http://localhost:1")
    assert len(list(Path("spades-tables").glob("*.jsonl"))) == 1


def test_the_limits_hold(host, monkeypatch):
    for name, limit in {
        "OPEN_TABLES": 2,
        "NEW_TABLES": (3, 0),
        "MESSAGES": (5, 0),
        "CONNECTIONS_PER_SEAT": 1,
    }.items():
        monkeypatch.setattr(limits, name, limit)
    (front,) = host.start(*BOTS, *PARTNER)
    links = [new_link(front) for _ in range(3)]
    assert request(front + "tables", "POST")[0] == 429
    talker, shouter = map(host.guest, links[:2])
    talker.wait_for_turn(), shouter.wait_for_turn()
    assert "limit of 2 tables" in host.guest(links[2]).hear("refused")["refused"]
    replaced, talker = talker, host.guest(links[0])
    assert "other windows" in replaced.hear("refused")["refused"] and talker.wait_for_turn()
    assert ["Too many" in talker.ask()["refused"] for _ in range(6)] == [False] * 5 + [True]
    with pytest.raises(ConnectionClosed, match="1009"):
        shouter.ask(name="x" * limits.MESSAGE_BYTES)
    assert host.guest(links[2]).wait_for_turn()  # in the place of a table that was left


@pytest.mark.slow
def test_a_restarted_server_goes_on_and_runs_only_the_code_that_it_is_given(host, caplog):
    GATE.set()
    options = [*BOTS, "--partner", "test_serve:Flaky", "--hands", 2, "--seed", 5, "--tables", 1]
    play_out(host.guest(*host.start(*options, "--folder", "whole")))
    (link,) = host.start(*options)
    guest = host.guest(link)
    for _ in range(17):
        guest.wait_for_turn(), guest.move()
    guest.wait_for_turn()
    (other,) = host.start("--opponents", "random", "--partner", "random", "--adviser", "random")
    assert "can't be opened" in host.guest(moved(link, other)).hear("refused")["refused"]
    assert "'test_serve:Flaky', and loading that runs code" in caplog.text
    (again,) = host.start(*options)
    assert again == moved(link, again)
    back = host.guest(again)
    assert len(back.hear("sheet")["sheet"]) == 1 and back.frame == guest.frame
    play_out(back)
    assert saved().hands == next(read_records(next(Path("whole").glob("*.jsonl")))).hands


def test_a_reopened_table_shows_its_finished_hands_to_an_agent_with_a_memory(host):
    Path("short.toml").write_text("hand_size = 3\nmax_hands = 3")
    options = [*BOTS, "--partner", "test_serve:Counter", "--rules", "short.toml", "--tables", 1]
    guest = host.guest(*host.start(*options))
    while guest.wait_for_turn() and guest.frame["hand"] == 1:
        guest.move()
    play_out(host.guest(*host.start(*options)))
    assert [hand.bids[2] for hand in saved().game().history] == [0, 1, 2]


def test_a_restart_gives_the_same_tables_or_names_the_difference(host):
    def numbered(*changed):
        links = host.start(*BOTS, *PARTNER, "--rules", "tiny-pairs", "--tables", 3, *changed)
        return links, re.findall(r"Table (\d+), seat 0: \S+/seat/(\S+)", host.printed)

    links, before = numbered()
    for link in links[:2]:
        play_out(host.guest(link))
    assert numbered()[1] == before and host.printed.count("(finished)") == 2
    for changed, difference in {
        ("--partner", "random"): "the partner in seat 2 was 'greedy', and is now 'random'",
        ("--no-hints",): "hints was True, and is now False",
        ("--seed", 1): "seed was None, and is now 1",
        ("--tables", 4): "--tables was 3, and is now 4",
        ("--hands", 7): "max_hands was 1, and is now 7",
    }.items():
        with pytest.raises(InputError, match=difference):
            numbered(*changed)
    assert len(list(Path("spades-tables").glob("*.jsonl"))) == 3


def test_friends_go_on_with_their_game_and_get_a_new_one_once_it_is_over(host):
    options = [*BOTS, "--rules", "tiny-pairs", "--people", "0,2"]
    first, again = host.start(*options), host.start(*options)
    assert again == [moved(link, again[0]) for link in first]
    with ThreadPoolExecutor() as pool:
        list(pool.map(play_out, map(host.guest, again)))
    assert host.guest(host.start(*options)[0]).hear("frames")["frames"][0]["phase"] != "over"


@pytest.mark.parametrize("fixed", [("--seed", 5), ("--deals", SAMPLES / "tables-v1/deals.pbn")])
def test_with_fixed_deals_a_visitor_can_start_no_table(host, fixed):
    (link,) = host.start(*BOTS, *PARTNER, *fixed)
    assert request(link.split("seat/")[0] + "tables", "POST")[0] == 403 and host.guest(link).wait_for_turn()


def test_a_finisher_is_shown_nothing_while_others_play_the_deals_and_never_the_agents_grades(host):
    links = host.start(*BOTS, *PARTNER, "--hands", 1, "--seed", 5, "--tables", 2, "--hide-names")
    play_out(first := host.guest(links[0]))
    for page in ("review", "replay"):
        status, _, text = request(links[0] + page)
        assert status == 409 and "still playing these deals" in text
    before = sorted(path.read_bytes() for path in Path("spades-tables").glob("*.jsonl"))
    assert first.ask(name="Late") == {"refused": "The game is over."}
    assert sorted(path.read_bytes() for path in Path("spades-tables").glob("*.jsonl")) == before
    play_out(host.guest(links[1]))
    grades, replay = (request(links[0] + page)[2] for page in ("review", "replay"))
    assert "<td>you</td>" in grades and "<td>bot" not in grades
    frames = json.loads(re.search('id="game">(.*?)</script>', replay)[1])["hands"][0]["frames"]
    assert {frame["turn"] for frame in frames if "best" in frame} == {0}


def test_a_game_with_a_hint_gets_the_same_review_as_its_record(host):
    play_out(guest := host.guest(*host.start(*BOTS, *PARTNER, "--hands", 1, "--tables", 1)), hints=True)
    (reason,) = review([saved()], "heuristic", seated=["greedy"]).not_compared
    page = html.unescape(request(guest.link + "review")[2])
    assert "hints were taken" in reason and reason in page and "points a hand" not in page


def test_each_action_has_its_time_and_a_decision_with_a_reconnection_is_marked_and_timed_whole(host):
    began = datetime.now(UTC).replace(microsecond=0)
    guest = host.guest(*host.start(*BOTS, *PARTNER, "--seed", 5))
    guest.wait_for_turn(), guest.move(seconds=0), guest.wait_for_turn()
    step = guest.frame["at"]
    time.sleep(0.3)
    guest = host.guest(guest.link)
    guest.wait_for_turn(), guest.move(seconds=0.01), guest.wait_for_turn(), guest.move(seconds=0)
    notes = saved().notes
    assert notes["interrupted"] == [[0, step]] and notes["seconds"][0][step] >= 0.3
    times = [began, *map(datetime.fromisoformat, notes["opened"] + notes["times"][0]), datetime.now(UTC)]
    assert times == sorted(times) and len(notes["times"][0]) == len(saved().hands[0].actions)


def test_a_link_without_its_slash_keeps_its_scheme_and_the_usual_port_is_no_other_origin(host):
    (link,) = host.start(*BOTS, *PARTNER, "--tables", 1, "--url", "https://Lab.example:443")
    path = link.removeprefix("https://lab.example")
    local = f"http://127.0.0.1:{host.server.servers[0].sockets[0].getsockname()[1]}{path}"
    assert request(local[:-1], Host="lab.example")[1]["location"] == path
    assert host.guest(local, origin="https://lab.example").wait_for_turn()


@pytest.mark.slow
def test_a_study_has_fixed_deals_hidden_names_no_hints_one_delay_and_times(host):
    boards = [Board(dealer, Game(seed=dealer).hands) for dealer in (3, 0)]
    write_pbn("study.pbn", boards)
    study = ["--deals", "study.pbn", "--hide-names", "--no-hints", "--delay", 0.01]
    guest = host.guest(*host.start(*BOTS, *PARTNER, *study))
    guest.wait_for_turn()
    assert "no hints" in guest.ask(hint=0)["refused"]
    assert guest.ask(name=MARKUP)["setting"]["names"] == [MARKUP, "bot 1", "bot 2", "bot 3"]
    began = time.monotonic()
    guest.move(seconds=1000), guest.wait_for_turn(), guest.move(seconds=0)
    play_out(guest)
    assert time.monotonic() - began > 84 * 0.01
    pages = "".join(request(guest.link + page)[2] for page in ("review", "replay"))
    assert "points a hand" in pages and MARKUP not in pages
    assert not re.search("greedy|heuristic", pages + "".join(guest.heard), re.IGNORECASE)
    record = saved()
    assert [(hand.dealer, hand.deal) for hand in record.hands] == boards
    assert record.agents == (MARKUP, "greedy", "greedy", "greedy")
    seconds = record.notes["seconds"]
    assert list(map(len, seconds)) == [56, 56] and 0 < seconds[0][0] < 100 and seconds[0][4] == 0


@pytest.mark.parametrize(("options", "hands"), [([], 5), (["--stop-at-target"], 1)])
def test_a_study_plays_every_board_even_a_repeated_one_unless_told_to_stop_at_the_target(
    host, options, hands
):
    write_pbn("study.pbn", [Board(dealer, Game(seed=dealer).hands) for dealer in (0, 1, 2, 3, 0)])
    Path("short.toml").write_text("target = 1\nfloor = -1")
    study = ["--deals", "study.pbn", "--rules", "short.toml", *options]
    play_out(host.guest(*host.start(*BOTS, *PARTNER, *study)))
    assert saved().is_over and len(saved().hands) == hands


def test_an_agent_that_is_stuck_holds_up_no_other_table(host):
    options = [*PARTNER, *BOTS[2:], "--seed", 5, "--hands", 1, "--tables", 2]
    links = host.start("--opponents", "test_serve:Stuck", *options)
    stuck = host.guest(links[0])
    assert STUCK.acquire(timeout=60)
    stuck.hear("frames")
    assert stuck.ask(move="3", at=0) == {"refused": "It isn't your turn."}
    play_out(host.guest(links[1]))
    GATE.set()
    assert stuck.wait_for_turn()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{}", "{},epsilon=0.1", "search,samples=1,rollout={}"])
def test_an_object_that_all_tables_share_is_asked_by_one_at_a_time_and_closed_at_the_end(host, name):
    LONE.__init__()
    Path("short.toml").write_text("hand_size = 4\nmax_hands = 2")
    options = [*PARTNER, *BOTS[2:], "--rules", "short.toml", "--tables", 4]
    links = host.start("--opponents", name.format("test_serve:LONE"), *options)
    with ThreadPoolExecutor() as pool:
        list(pool.map(play_out, map(host.guest, links)))
    host.stop()
    assert (LONE.clashes, LONE.closed) == (0, 1)


def test_a_failing_agent_is_named_to_the_host_alone_and_can_be_tried_again(host, caplog):
    (link,) = host.start("--opponents", "test_serve:Flaky", *PARTNER, *BOTS[2:], "--seed", 5)
    assert host.guest(link).hear("refused")["refused"].startswith("An agent has failed")
    assert "seat 3, 'test_serve:Flaky', played illegally" in caplog.text
    GATE.set()
    assert host.guest(link).wait_for_turn()


def test_a_game_that_can_not_be_saved_says_so_until_it_is_saved(host, monkeypatch):
    monkeypatch.setattr(live, "_RETRY_SECONDS", 0.01)
    guest = host.guest(*host.start(*BOTS, *PARTNER, "--seed", 5, "--hands", 1))
    guest.wait_for_turn()
    shutil.rmtree("spades-tables")
    assert guest.move()["saved"] is False
    play_out(guest)
    assert host.guest(guest.link).hear("sheet")["saved"] is False
    Path("spades-tables").mkdir()
    while not guest.hear("saved")["saved"]:
        pass
    assert saved().is_over


@pytest.mark.slow
@pytest.mark.posix
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_at_exit_what_is_not_saved_is_named_and_the_server_fails(host, stop):
    options = ["--port", 0, *BOTS, *PARTNER, "--seed", 5, "--hands", 1]
    process, (link,) = start_process("spades-tables", *options, stderr=subprocess.PIPE)
    try:
        guest = host.guest(link)
        guest.wait_for_turn()
        kept = len(saved().hands[0].actions)
        psutil.Process(process.pid).rlimit(psutil.RLIMIT_FSIZE, (100, 100))
        play_out(guest)
    finally:
        process.send_signal(stop)
        errors = process.communicate(timeout=60)[1]
    assert process.returncode == 2 and f".jsonl lacks its last {56 - kept} of 56 actions" in errors
    assert len(saved().hands[0].actions) == kept


def links_of_sample(kind, front):
    return [moved(path, front) for path in (SAMPLES / "tables-v1" / kind / "links.txt").read_text().split()]


def test_invited_tables_of_the_last_release_keep_their_links_go_on_and_are_reviewed_apart(host):
    shutil.copytree(SAMPLES / "tables-v1/invited", "spades-tables")

    def records():
        return [next(read_records(path)) for path in sorted(Path("spades-tables").glob("*.jsonl"))]

    before = records()
    assert [each.name for each in review(before, "greedy").players if each.is_person] == ["you", "Sam"]
    options = [*BOTS, "--tables", 3, "--deals", SAMPLES / "tables-v1/deals.pbn", "--hide-names"]
    with pytest.raises(InputError, match="partner in seat 2 was 'heuristic'"):
        host.start(*options, *PARTNER)
    links = host.start(*options, "--partner", "heuristic")
    assert links == links_of_sample("invited", links[0])
    for link in links:
        play_out(host.guest(link))
    assert [request(link + "review")[0] for link in links] == [200] * 3
    for old, new in zip(before, records(), strict=True):
        assert new.is_over and new.notes["hints"] == old.notes["hints"]
        assert new.notes["seconds"][0][: len(old.hands[0].actions)] == old.notes["seconds"][0]
    found = review(records(), "greedy")
    assert [each.name for each in found.players if each.is_person] == ["P001", "P002 Sam", "P003"]


def test_open_tables_of_the_last_release_go_on_with_their_agents(host):
    shutil.copytree(SAMPLES / "tables-v1/open", "spades-tables")
    for link in links_of_sample("open", *host.start()):
        play_out(guest := host.guest(link))
        assert json.loads(guest.heard[0])["setting"]["names"][1] == "pretrained-v2"
        assert "points a hand" in request(link + "review")[2]


def test_a_study_goes_on_with_the_default_agents_of_the_release_that_began_it(host):
    options = [*BOTS, "--tables", 2, "--hands", 1]
    links = host.start(*options, "--partner", "pretrained-v1")
    max(Path("spades-tables").glob("*.jsonl")).unlink()
    again = host.start(*options)
    assert again == [moved(link, again[0]) for link in links]
    records = [next(read_records(path)) for path in Path("spades-tables").glob("*.jsonl")]
    assert [(each.agents[2], each.notes["condition"]) for each in records] == [
        ("pretrained-v1", "with pretrained-v1 against greedy")
    ] * 2


def test_the_sample_table_goes_on(host):
    Path("spades-tables").mkdir()
    sample = SAMPLES / "served-table-v1.jsonl"
    shutil.copy(sample, "spades-tables/20260101-000000-00000000.jsonl")
    guest = host.guest(*host.start(*BOTS, *PARTNER, "--tables", 1, "--hands", 2))
    assert guest.hear("setting")["setting"]["names"][0] == "Ann"
    play_out(guest)
    assert saved().is_over and saved().notes["hints"] == [[0, 1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--people", "0,0"], "seat of their own"),
        (["--people", "north"], "seat numbers"),
        (["--people", "0,2"], "room for 0"),
        (["--people", "7"], "from 0 to 3"),
        (["--delay", "-1"], "delay"),
        (["--tables", "201"], "--tables"),
        (["--adviser", "heuristc"], "Did you mean"),
        (["--url", "lab"], "scheme and a host"),
        (["--deals", "none.pbn"], "Can't read"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_written(host, options, message):
    with pytest.raises(InputError, match=message):
        host.start(*BOTS, *PARTNER, *options)
    assert not list(Path().iterdir())


def test_a_table_from_before_there_were_versions_goes_on_with_version_1(host):
    link = new_link(*host.start("--partner", "pretrained"))
    (path,) = Path("spades-tables").glob("*.jsonl")
    path.write_text(path.read_text("utf-8").replace("-v2", "").replace('"you"', '"expert"'), "utf-8")
    (guest := host.guest(link)).wait_for_turn(), guest.move()
    assert saved().agents == ("expert", *["pretrained-v1"] * 3)
