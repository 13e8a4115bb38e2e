"""`spades replay`, and its page in a real browser."""

import math
from pathlib import Path

import pytest
from typer.testing import CliRunner

from pages import unreadable
from positions import act, finish_hand, opening, play_randomly
from spades_agents import beliefs
from spades_cli.main import app
from spades_env import Game, IllegalAction, InputError, Rules
from spades_env.actions import action_name
from spades_env.cards import card_name
from spades_env.records import Record, write_records
from spades_env.render.replay import replay_page
from spades_env.render.score_sheet import explained
from spades_env.rules import PRESETS

SAMPLE = Path(__file__).parent / "samples" / "record-v1.jsonl"
BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"
UNCOVERED = """all => all.every(each => {
  const box = each.getBoundingClientRect();
  const top = document.elementFromPoint(box.right - 1, box.y + box.height / 2);
  return top.closest(".card") === each.closest(".card");
})"""
MARKUP = '</script><img src=x onerror="document.title=1"><b>{{ 7*7 }}&amp;'


class Lowest:
    def act(self, view):
        return view.legal_actions[0]


class LikesLow(Lowest):
    def values(self, view):
        return {action: -2.0 * place for place, action in enumerate(view.legal_actions)}


def two_hands(rules="standard", **start):
    return finish_hand(finish_hand(Game(rules, 1, **start)))


@pytest.fixture
def show(browser, tmp_path):
    def show(game, agent=None, names=None, **options):
        path = tmp_path / "page.html"
        path.write_text(replay_page(Record.of(game, names), agent, **options), encoding="utf-8")
        browser.goto(path.as_uri())
        return browser

    return show


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return page.inner_text("#place")


def cards(page, where):
    titles = "cards => [...document.querySelectorAll(cards)].map(card => card.title)"
    return sorted(page.evaluate(titles, f"{where} .card:not(.back)"))


def names(numbers):
    return sorted(map(card_name, numbers))


def replay(*arguments):
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)


def test_the_command_writes_the_chosen_game_beside_its_file(tmp_path):
    records = [Record.of(two_hands(), [name] * 4) for name in ("first", "second")]
    write_records(tmp_path / "games.jsonl", records)
    output = replay(tmp_path / "games.jsonl", "--game", 2, "--agent", "test_replay:LikesLow").stdout
    assert output == f"Open {(tmp_path / 'games.game2.html').as_uri()}\n"
    page = (tmp_path / "games.game2.html").read_text(encoding="utf-8")
    assert '"names":["second"' in page
    assert '"values":{"nil":-0.0,"bid 1":-2.0' in page


class Broken:
    def act(self, view):
        return view.cards


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--agent", "test_replay:Broken"], r"'test_replay:Broken' raised AttributeError.*py, line"),
        (["--agent", "test_replay:Broken", "--out", "nowhere/page.html"], "folder that exists"),
        (["--game", 99], "no game 99"),
        (["--game", 0], "game must be"),
        (["--hand", 999], "hand must be a whole number from 1"),
        (["--seat", 9], "seat must be"),
        (["--agent", "heuristc"], "Did you mean 'heuristic'"),
        (["--out", "games.jsonl"], r"\.html"),
    ],
)
def test_a_bad_option_is_refused_and_nothing_is_written(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        replay(SAMPLE, "--out", "page.html", *options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("rules", "options", "is_shown"),
    [
        ("standard", [], True),
        ("standard", ["--beliefs", "none"], False),
        ("solo", [], False),
        ("solo", ["--beliefs", "uniform"], True),
    ],
)
def test_the_command_shows_beliefs_where_they_fit_or_are_asked_for(tmp_path, rules, options, is_shown):
    write_records(path := tmp_path / "games.jsonl", [Record.of(play_randomly(Game(rules, 1), 6))])
    replay(path, "--out", page := tmp_path / "page.html", *options)
    assert ("Who holds the unseen cards" in page.read_text(encoding="utf-8")) == is_shown


def test_a_page_that_exists_is_kept_and_the_hand_still_opens(tmp_path):
    write_records(path := tmp_path / "games.jsonl", [Record.of(two_hands())])
    replay(path, "--agent", "test_replay:LikesLow")
    first = (tmp_path / "games.game1.html").read_bytes()
    for _ in range(2):
        assert replay(path, "--hand", 2).stdout.endswith("games.game1-2.html\n")
    assert '"firstHand":1' in (tmp_path / "games.game1-2.html").read_text(encoding="utf-8")
    assert (tmp_path / "games.game1.html").read_bytes() == first


@pytest.mark.parametrize(
    "preset", [*PRESETS, Rules(boston=300), Rules(bag_penalty_to="opponents", bag_limit=2)], ids=str
)
def test_the_explanation_of_a_score_adds_up_to_it(preset):
    hand = finish_hand(Game(preset, 3)).history[0]
    assert tuple(sum(int(points) for _, points in team) for team in explained(hand)) == hand.points


def test_a_failed_nils_tricks_have_their_own_line():
    hands = (finish_hand(act(Game(seed=seed, dealer=3), "nil 1 1 1")).history[0] for seed in range(99))
    hand = next(each for each in hands if each.tricks[0] == 2 and each.tricks[2] > 2)
    over = hand.tricks[2] - 1
    assert explained(hand)[0][1:3] == [
        (f"{over} overtricks, a bag each", f"+{over}"),
        ("2 tricks taken on nil, a bag each", "+2"),
    ]


def test_the_page_gives_the_rules_in_plain_words():
    for rules, words in [
        (Rules(max_hands=2, target=10**6, floor=None), "Standard rules, 2 hands."),
        (Rules(max_hands=2, nil_points=50), "House rules, to 500 points, or 2 hands at most."),
    ]:
        page = replay_page(Record.of(Game(rules, 1)))
        assert words in page and "max_hands" not in page and "1000000" not in page


def test_a_damaged_game_is_refused_with_its_line(tmp_path):
    (path := tmp_path / "games.jsonl").write_bytes(b"\n{]\n")
    with pytest.raises(InputError, match="line 2"):
        replay(path)


def test_an_agent_that_breaks_the_rules_is_not_shown_as_if_it_had_not():
    cheat = type("Cheat", (), {"act": lambda self, view: 0})()
    with pytest.raises(IllegalAction, match="your turn to bid"):
        replay_page(Record.of(two_hands()), cheat)


@pytest.mark.slow
class TestInBrowser:
    def test_the_keys_step_through_the_game_and_stop_at_its_ends(self, show):
        page = show(play_randomly(two_hands(), 5))
        assert press(page, "ArrowLeft") == "Hand 1, step 0 of 56"
        assert press(page, "ArrowRight", "ArrowRight") == "Hand 1, step 2 of 56"
        assert press(page, "ArrowDown") == "Hand 2, step 0 of 56"
        assert press(page, "ArrowLeft") == "Hand 1, step 56 of 56"
        assert press(page, "ArrowUp") == "Hand 1, step 0 of 56"
        assert press(page, "End", "ArrowRight") == "Hand 3, step 5 of 5"
        assert press(page, "Home") == "Hand 1, step 0 of 56"
        page.click("[aria-label='Next hand']")
        assert press(page) == "Hand 2, step 0 of 56"

    @pytest.mark.parametrize("players", range(2, 9))
    def test_the_table_shows_what_the_game_held_and_nothing_overlaps(self, show, players):
        game = two_hands(Rules(players=players))
        step = 2 * players + 26 * (players == 2)
        then = Record.of(game).game(hand=1, step=step)
        page = show(game, hand=1)
        page.fill("#step", str(step))
        assert [cards(page, f"#seat-{seat}") for seat in range(players)] == list(map(names, then.hands))
        assert cards(page, ".trick") == names(card for _, card in then.last_trick)
        assert page.get_attribute(".trick .card.won", "title") == card_name(dict(then.last_trick)[then.turn])
        for size in ({"width": 1280, "height": 900}, {"width": 400, "height": 800}):
            page.set_viewport_size(size)
            boxes = page.locator(".seat, .trick").evaluate_all(BOXES)
            assert not any(overlap(one, other) for n, one in enumerate(boxes) for other in boxes[:n])
            assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]

    def test_a_seats_view_hides_the_other_hands_and_their_moves(self, show):
        game = opening()
        page = show(game, LikesLow(), seat=1)
        assert cards(page, "#table") == names(game.hands[1])
        assert page.locator(".card.back").count() == 39
        assert page.inner_text("#moves") == "Hidden from seat 1."
        press(page, "0")
        assert cards(page, "#table") == names(game.hands[0])
        press(page, "A")
        assert len(cards(page, "#table")) == 52

    def test_a_seats_view_shows_its_beliefs_and_they_fit_a_phone(self, show, browser):
        browser.set_viewport_size({"width": 390, "height": 760})
        game = play_randomly(Game(seed=1), 30)
        page, believed = show(game, beliefs=beliefs, step=30, seat=1), beliefs(game.view(1))
        believed[1], expected = 0, []
        for suit in (3, 2, 1, 0):
            unseen = [card for card in range(13 * suit, 13 * suit + 13)[::-1] if believed[:, card].any()]
            expected += [100 * believed[seat, card] for seat in (2, 3, 0) for card in unseen]
        shown = [int(text.replace("·", "0")) for text in page.locator("#beliefs td").all_inner_texts()]
        assert shown == pytest.approx(expected, abs=1)
        assert [n == 0 for n in shown] == [n == 0 for n in expected]
        press(page, "Home")
        assert unreadable(page) == []
        press(page, "a")
        assert page.locator("#beliefs td").count() == 0

    def test_a_seats_view_hides_its_cards_before_blind_nil_and_the_opponents_draw(self, show):
        page = show(act(opening("blind-nil", scores=(0, 100)), "look"), seat=0)
        assert cards(page, "#table") == []
        press(page, "ArrowRight")
        assert len(cards(page, "#table")) == 13
        page.goto("about:blank")
        page = show(act(opening("two-player", deal=range(52)), "keep"), seat=0)
        assert cards(page, "#table") == ["2♣"]
        press(page, "ArrowRight")
        assert (cards(page, ".seat"), cards(page, ".trick")) == (["2♣"], [])

    def test_the_score_sheet_has_each_hand_and_leads_to_it(self, show):
        game = two_hands()
        page = show(game)
        scores = page.locator("#sheet td.score").all_inner_texts()
        assert scores[:4] == [str(score) for hand in game.history for score in hand.scores]
        page.click("#sheet tbody:nth-of-type(2)")
        assert press(page) == "Hand 2, step 0 of 56"

    def test_each_legal_action_has_its_value_and_disagreements_can_be_found(self, show):
        page = show(act(opening(), "nil nil 5"), LikesLow())
        assert press(page, "d") == "Hand 1, step 2 of 3"
        rows = [row.split("\n") for row in page.locator(".move").all_inner_texts()]
        assert rows == [[action_name(Rules(), 52 + bid), f"{-2 * bid}.0"] for bid in range(14)]
        assert page.inner_text(".move.best").startswith("nil")
        assert page.inner_text(".move.taken").startswith("bid 5")

    @pytest.mark.parametrize("values", [None, lambda view: dict.fromkeys(range(66), math.nan)])
    def test_an_agent_without_usable_values_shows_its_choice(self, show, values):
        agent = Lowest()
        vars(agent).update({"values": values} if values else {})
        assert show(opening(), agent).inner_text(".move.best").split() == ["nil", "choice"]

    def test_the_address_names_the_position(self, show):
        page = show(two_hands())
        press(page, "ArrowDown", "ArrowRight", "2")
        assert page.url.endswith("#hand=2&step=1&seat=2")
        page.reload()
        assert (press(page), page.input_value("#viewer")) == ("Hand 2, step 1 of 56", "2")
        page.goto(page.url.replace("step=1", "step=999"))
        page.wait_for_url("**step=56*")

    @pytest.mark.parametrize(
        "rules", ["standard", "three-player", "two-player", "jokers", Rules(players=8)], ids=str
    )
    def test_on_a_phone_it_is_all_readable_and_no_rank_is_covered(self, show, browser, rules):
        game = two_hands(rules)
        browser.set_viewport_size({"width": 390, "height": 760})
        page = show(
            game, LikesLow(), [f"runs/a-long-experiment/seed{n}" for n in range(game.rules.players)], hand=1
        )
        assert page.locator("#moves").bounding_box()["y"] < page.locator("#sheet").bounding_box()["y"]
        assert game.history[0].score.contract_points[0] and "contract" in page.inner_text("#sheet")
        page.click("#disagreement")
        assert press(page) != f"Hand 2, step 0 of {len(game.history[1].actions)}"
        for step in (len(game.history[1].actions), 26 * game.rules.has_draw):
            page.fill("#step", str(step))
            assert unreadable(page) == []
        assert page.locator(".name").evaluate_all(
            "all => all.every(each => each.scrollWidth <= each.clientWidth)"
        )
        for width in (390, 1280):
            page.set_viewport_size({"width": width, "height": 1600})
            assert page.locator(".fan .card b span").evaluate_all(UNCOVERED)

    def test_eight_seats_tricks_stay_apart(self, show):
        page = show(finish_hand(Game(Rules(players=8, max_hands=1), 1)))
        press(page, "End")
        assert page.locator("#tricks td, .panel").evaluate_all(
            "all => all.every(e => e.scrollWidth <= e.clientWidth)"
        )

    def test_a_key_held_for_long_leaves_the_right_address(self, show):
        page = show(finish_hand(finish_hand(finish_hand(two_hands(Rules(target=10**6))))))
        for _ in range(260):
            page.keyboard.down("ArrowRight")
        page.keyboard.up("ArrowRight")
        page.reload()
        assert press(page) == "Hand 5, step 32 of 56"

    def test_a_seats_score_sheet_has_only_what_has_happened(self, show):
        page = show(two_hands(), seat=1, hand=1)
        assert page.locator("#sheet td.score").count() == 2
        page.fill("#step", "56")
        assert page.locator("#sheet td.score").count() == 4
        press(page, "Home")
        assert page.locator("#sheet tbody").count() == 1 and page.is_hidden("#ending")

    def test_a_difference_too_small_to_show_is_no_disagreement_and_the_last_is_said(self, show):
        agent = LikesLow()
        agent.values = lambda view: {a: -0.01 * (a == 53) - 5 * (a > 53) for a in view.legal_actions}
        page = show(act(opening(), "nil 1 5"), agent)
        assert "-0.0" not in page.inner_text("#moves")
        assert press(page, "d") == press(page, "d") == "Hand 1, step 2 of 3"
        assert page.inner_text("#caption") == "There are no more disagreements."

    def test_the_menu_keeps_its_arrow_keys_and_a_seat_alone_is_an_address(self, show):
        page = show(two_hands())
        page.focus("#viewer")
        assert (press(page, "ArrowDown"), page.input_value("#viewer")) == ("Hand 1, step 0 of 56", "0")
        page.focus("#viewer")
        assert (press(page, "ArrowRight"), page.input_value("#viewer")) == ("Hand 1, step 1 of 56", "0")
        address = page.url.partition("#")[0]
        page.goto("about:blank")
        page.goto(address + "#seat=1")
        assert len(cards(page, "#table")) == 13 and page.input_value("#viewer") == "1"

    def test_it_works_in_a_notebooks_frame(self, show):
        page = show(opening())
        frame = "srcdoc => document.body.prepend(Object.assign(make('iframe'), {srcdoc, height: 700}))"
        page.evaluate(frame, replay_page(Record.of(two_hands())))
        inner = page.frame_locator("iframe")
        inner.locator("[aria-label='Forward']").click()
        assert inner.locator("#place").inner_text() == "Hand 1, step 1 of 56"

    def test_discards_received_cards_and_a_cut_are_shown(self, show):
        page = show(act(opening("two-player", deal=range(52)), "discard keep"), seat=0, step=2)
        assert page.get_attribute(".card.new", "title") == "3♣" and "discarded 2♣" in page.inner_text(
            "#seat-0"
        )
        assert page.locator(".exchanges").count() == 1
        game = play_randomly(act(opening(Rules(nil_pass=2)), "nil 3 3 3"), 4)
        page.goto("about:blank")
        page = show(game, seat=0, step=8)
        assert sorted(e.get_attribute("title") for e in page.locator(".new").all()) == names(
            game.view(0).received
        )
        assert "cut off after 3 hands" in replay_page(Record.of(two_hands(), notes={"truncated": True}))

    def test_names_stay_text_and_the_page_asks_for_nothing_else(self, show, browser):
        requests = []
        browser.on("request", lambda request: requests.append(request.url))
        page = show(opening(), LikesLow(), [MARKUP] * 4, title=MARKUP, agent_name=MARKUP)
        assert page.title() == page.inner_text("h1") == page.text_content("#seat-0 .name") == MARKUP
        assert MARKUP in page.inner_text("#moves")
        assert (page.locator("img").count(), len(requests)) == (0, 1)


def overlap(one, other):
    return all(
        one[start] < other[start] + other[length] and other[start] < one[start] + one[length]
        for start, length in (("x", "width"), ("y", "height"))
    )
