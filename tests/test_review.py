"""`spades review`: losses by an agent's values, and results against a reference agent."""

import json
import re
import shlex
import warnings
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from positions import act, opening
from spades_agents import load
from spades_agents.arena import tournament
from spades_agents.review import review
from spades_cli.main import app
from spades_cli.review_display import review_page
from spades_env import Game, InputError, Rules
from spades_env.records import Record, write_records

NAMES = ["you", "greedy", "greedy", "greedy"]
PERSON = {"person": {"seat": 0}}


class LikesLow:
    def act(self, view):
        return view.legal_actions[0]

    def values(self, view):
        return {action: 7 - 2.0 * place for place, action in enumerate(view.legal_actions)}


class Counting:
    """Bids how many hands it has seen."""

    def __init__(self):
        self.hands = 0

    def fresh(self):
        return Counting()

    def hand_ended(self, view):
        self.hands += 1

    def act(self, view):
        return view.legal_actions[min(self.hands, len(view.legal_actions) - 1) if view.phase == "bid" else 0]


def played(game, first, others="greedy", hands=3):
    agents = [load(first), *[load(others)] * 3]
    while len(game.history) < hands and not game.is_over:
        game.step(agents[game.turn].act(game.view(game.turn)))
    return game


def test_losses_are_the_gaps_in_value_summed_by_player_and_phase():
    game, gaps = Game(Rules(max_hands=2), 1), {"bid": [], "play": []}
    while not game.is_over:
        legal = game.legal_actions
        if game.turn == 0:
            gaps[game.phase].append(2.0 * (len(legal) - 1))
        game.step(legal[-1 if game.turn == 0 else 0])
    record = Record.of(game, NAMES, PERSON)
    found = review([record], LikesLow(), worst=3)
    you, others = found.players
    assert (you.name, you.is_person, you.hands, others.hands) == ("you", True, 2, 6)
    assert (you.bidding_loss, you.play_loss) == (sum(gaps["bid"]) / 2, sum(gaps["play"]) / 2)
    assert (you.agreement, others.agreement, others.play_loss, others.worst) == (0, 1, 0, ())
    assert [each.loss for each in found.worst] == sorted(gaps["bid"] + gaps["play"])[:-4:-1]
    then = record.game(found.worst[0].hand, found.worst[0].step)
    assert (then.turn, then.phase, found.worst[0].action, found.worst[0].best) == (0, "bid", "bid 13", "nil")


def test_an_unfinished_hand_is_graded_but_is_in_no_mean_and_an_agent_without_values_gives_no_loss():
    record = Record.of(act(opening(), "5"), NAMES, PERSON)
    found = review([record], LikesLow(), seated=["greedy"])
    assert (found.players[0].bidding_loss, found.worst[0].loss) == (None, 10)
    assert found.not_compared == {"no hand was finished": 1}
    found = review([Record.of(played(Game(seed=1), "greedy"), NAMES)], "greedy")
    assert (found.unit, found.players[0].play_loss, found.players[0].agreement) == (None, None, 1)


def charged(hand):
    points = np.array(hand.points) - 10 * (np.array(hand.bags) - hand.bags_before)
    return points[0] - points[1]


def test_a_person_is_compared_with_the_reference_in_their_seat_from_the_same_scores():
    records = [Record.of(played(Game(seed=seed), "greedy"), NAMES, PERSON) for seed in range(4)]
    gaps = [
        charged(record.game().history[n])
        - charged(played(record.game(n), "heuristic", hands=n + 1).history[n])
        for record in records
        for n in range(3)
    ]
    (found,) = review(records, "heuristic", seated=["greedy"]).comparisons
    assert any(gaps) and found.difference == pytest.approx(np.mean(gaps))
    assert found.difference_ci[0] < found.difference < found.difference_ci[1]
    (twice,) = review(records * 2, "heuristic", seated=["greedy"]).comparisons
    assert (twice.hands, twice.deals, found.deals) == (24, 12, 12)
    assert np.ptp(twice.difference_ci) > 0.5 * np.ptp(found.difference_ci)
    (itself,) = review(records, "heuristic", reference="greedy").comparisons
    assert (itself.difference, itself.reference) == (0, "greedy")


def test_agents_that_are_random_or_remember_replay_a_hand_as_they_played_it():
    game, players = Game(Rules(max_hands=3), 1), [load("greedy"), Counting(), load("random"), Counting()]
    while not game.is_over:
        players[1].hands = players[3].hands = game.hands_played
        game.step(players[game.turn].act(game.view(game.turn)))
    record = Record.of(game, ["you", "mine", "random", "mine"], PERSON)
    (found,) = review([record], "greedy", seated={"mine": Counting(), "random": "random"}).comparisons
    assert found.difference == 0


def test_a_name_in_a_record_is_never_loaded_and_opposed_people_get_no_figure():
    game = played(Game(seed=1), "greedy", hands=1)
    records = [
        Record.of(game, ["you", "os:abort", "greedy", "greedy"], PERSON),
        Record.of(game, NAMES, {"people": [0, 1]}),
    ]
    found = review(records, "greedy")
    assert not found.comparisons
    assert re.fullmatch(".*'os:abort', which --seated.* opposing teams", " ".join(found.not_compared))
    with pytest.raises(InputError, match="no games"):
        review([])


def test_the_command_links_each_of_the_worst_decisions_into_the_replay(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["<b>[red]\x1b", *NAMES[1:]]
    write_records(
        "my games.jsonl", [Record.of(played(Game(seed=s), "random", hands=1), names, PERSON) for s in (1, 2)]
    )
    options = ["review", ".", "--agent", "test_review:LikesLow", "--seated", "greedy"]
    shown = CliRunner().invoke(app, [*options, "--out", "review.html"], catch_exceptions=False).stdout
    found = json.loads(CliRunner().invoke(app, [*options, "--json"]).stdout)
    worst = found["players"][0]["worst"][0]
    assert "an opinion, not a result" in shown and r"<b>[red]\x1b: " in shown
    assert f"{found['comparisons'][0]['difference']:+.1f} points a hand" in shown
    assert "each bag charged" in shown
    opened = CliRunner().invoke(app, shlex.split(re.search("spades (replay .*)", shown)[1])).stdout
    page = Path(f"my games.game{worst['game'] + 1}.html")
    assert page.absolute().as_uri() in opened and f'"firstStep":{worst["step"]}' in page.read_text("utf-8")
    text = Path("review.html").read_text("utf-8")
    target, place = re.search('<li><a href="(.*?)#(.*?)"', text).groups()
    assert Path(target).is_file() and place == f"hand=1&amp;step={worst['step']}&amp;seat=0"
    assert "<b>[red]" not in text.replace("<b>&lt;b&gt;", "")


def test_a_review_says_when_it_pools_games_of_different_rules():
    short, long, other = (
        Record.of(played(Game(rules, 1), "greedy", hands=1), NAMES, PERSON)
        for rules in (Rules(max_hands=1), "standard", Rules(nil_points=50))
    )
    with warnings.catch_warnings(action="error"):
        review([short, long], "greedy")
    with pytest.warns(UserWarning, match="Game 2 .* nil_points.* pool") as caught:
        review([long, other, other], "greedy")
    assert len(caught) == 1


def test_a_game_with_hints_is_not_compared():
    game, greedy = Game(Rules(max_hands=1), 1), load("greedy")
    while not game.is_over:
        game.step(greedy.act(game.view(game.turn)))
    own, helped = (
        review([Record.of(game, NAMES, PERSON | {"hints": hints})], "greedy") for hints in ([], [[0, 3]])
    )
    assert not own.not_compared and "hints were taken" in str(helped.not_compared)


def test_a_bare_name_in_an_old_record_is_version_1_unless_it_is_a_label(tmp_path):
    game = played(Game(seed=1), "pretrained-v1", "pretrained-v1", hands=1)
    old = [Record.of(game, ["you", *["pretrained"] * 3], {"people": [0]})]
    assert review(old, "pretrained-v1").comparisons[0].difference == 0
    field = {"pretrained": load("heuristic"), "greedy": "greedy"}
    tournament(field, games=2, episode="hand", record=tmp_path / "games.jsonl")
    assert {each.name for each in review(tmp_path / "games.jsonl", "greedy").players} == set(field)


def test_the_words_name_the_card_and_the_trick_leave_out_ties_and_lead_with_too_few_hands():
    def words(game, agent):
        found = review(
            [Record.of(game, NAMES[: game.rules.players], PERSON)], agent, seated=["greedy"], worst=99
        )
        return review_page(found, [(each, "") for each in found.players[0].worst])

    drawn = act(opening("two-player", deal=range(52)), "discard")
    assert "Hand 1: you (seat 0) discarded the 2♣; keeping it is 2.0 better." in words(drawn, LikesLow())
    game = Game(Rules(nil_pass=1, max_hands=2), 1, dealer=3)
    while not game.is_over:
        game.step(game.legal_actions[0 if (game.phase, game.turn) == ("bid", 2) else -1])
    page = words(game, LikesLow())
    assert re.search(r"passed \w+.; passing \w+. is", page) and re.search(
        r"Hand 2, trick 3: you .* played", page
    )
    assert "<b>you: too few hands" in page and "interval" not in page
    nearly = LikesLow()
    nearly.values = lambda view: {action: -1e-4 * action for action in view.legal_actions}
    assert "is 0.0 better" not in words(game, nearly)


@pytest.mark.posix
def test_an_escape_in_a_files_name_stays_text(tmp_path):
    path = tmp_path / "a\x1b[2Jb.jsonl"
    write_records(path, [Record.of(played(Game(seed=1), "random", hands=1), NAMES, PERSON)])
    options = ["--agent", "test_review:LikesLow", "--out", str(path.with_suffix(".html"))]
    shown = CliRunner().invoke(app, ["review", str(path), *options], color=True, catch_exceptions=False)
    assert "[2Jb.jsonl" in shown.output and "\x1b" not in shown.output


def test_built_in_agents_that_played_with_people_need_no_naming_and_files_do(tmp_path):
    game = played(Game(seed=1), "random", hands=1)

    def with_partner(name, **options):
        return review([Record.of(game, ["you", "greedy", name, "greedy"], PERSON)], "heuristic", **options)

    found = with_partner("greedy").comparisons
    assert found and found == with_partner("greedy", seated=["greedy"]).comparisons
    for name in ("search,rollout=os:abort", f"search,rollout={tmp_path}", str(tmp_path), "greedy,wit=1"):
        assert "which --seated doesn't name" in str(with_partner(name, trust=True).not_compared)


def test_the_default_agent_fits_every_games_rules():
    with pytest.warns(UserWarning, match="Game 2 differs"):
        assert review([Record.of(Game(rules, 1)) for rules in ("standard", "three-player")]).agent == "search"
