"""Evaluations and tournaments, against the same games played one at a time through `Game`."""

import csv
import hashlib
import io
import itertools
import json
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import mean
from unittest.mock import Mock

import pytest
from numba.core.errors import TypingError

from arena_bots import Plain, Raises, RaisesInBatch, Revokes, Seeded
from spades_agents import load
from spades_agents.arena import AgentError, benchmark, contests, evaluate, tournament
from spades_agents.arena.matches import EnvironmentSeed
from spades_env import BatchEnv, Game, InputError, Rules
from spades_env.records import Record, read_records
from spades_env.rules import PRESETS

SHORT = Rules(max_hands=2)


def play_by_hand(a, b, rules, seed, deals, limit):
    """(the team that a played as, the game) for every rotation of every deal."""
    for table in range(deals):
        for team in range(rules.teams):
            game = Game(rules, seed, table=table)
            while not game.is_over and game.hands_played < limit:
                agent = a if game.turn % rules.teams == team else b
                game.step(agent.act(game.view(game.turn)))
            yield team, game


@pytest.mark.parametrize("preset", PRESETS)
def test_figures_equal_those_of_games_played_one_at_a_time(preset):
    rules = Rules.preset(preset, target=200, bag_limit=4)
    a, b = load("heuristic"), load("greedy")
    result = evaluate(a, b, games=3 * rules.teams, seed=EnvironmentSeed(5), rules=rules, truncate_after=5)
    games = list(play_by_hand(a, b, rules, 5, 3, 5))
    hands = [(team, hand) for team, game in games for hand in game.history]
    shares = [(g.scores[team] == max(g.scores)) / g.scores.count(max(g.scores)) for team, g in games]
    margins = [h.points[team] - (sum(h.points) - h.points[team]) / (rules.teams - 1) for team, h in hands]

    assert (result.games, result.hands) == (len(games), len(hands))
    assert result.truncated == sum(not game.is_over for _, game in games)
    assert result.win_rate == pytest.approx(mean(shares))
    assert result.margin_per_hand == pytest.approx(mean(margins))
    assert result.equal_win_rate == 1 / rules.teams
    for side, style in enumerate(result.styles):
        teams = [(t, h) for team, h in hands for t in range(rules.teams) if (t != team) == side]
        seats = [(h.bids[s], h.tricks[s]) for t, h in teams for s in range(t, rules.players, rules.teams)]
        assert style.mean_bid == pytest.approx(mean(bid for bid, _ in seats))
        assert style.nils_bid == sum(bid == 0 for bid, _ in seats)
        assert style.nils_made == seats.count((0, 0))
        assert style.bids_against_tricks[2][1] == seats.count((2, 1))
        assert style.contracts == sum(h.score.contract_points[t] != 0 for t, h in teams)
        assert style.contracts_made == sum(h.score.contract_points[t] > 0 for t, h in teams)
        assert style.bags_per_hand == pytest.approx(mean(h.score.overtricks[t] for t, h in teams))
        penalties = mean(h.score.bag_penalties[t] / -100 for t, h in teams)
        assert style.bag_penalties_per_hand == pytest.approx(penalties)


@pytest.mark.parametrize("preset", ["standard", "three-player", "solo"])
def test_an_agent_against_itself_is_exactly_equal(preset):
    result = evaluate("heuristic", "heuristic", 100, rules=Rules.preset(preset, max_hands=1))
    assert (result.win_rate, result.margin_per_hand) == (result.equal_win_rate, 0)
    assert result.win_rate_ci[0] < result.win_rate < result.win_rate_ci[1]
    assert result.margin_per_hand_ci[0] < 0 < result.margin_per_hand_ci[1]
    assert result.hands == result.games >= 100
    assert not result.swings


@pytest.mark.parametrize("seed", [0, 1, 2**63 - 1])
def test_no_seed_gives_a_game_or_an_environment_the_deals_of_evaluation(seed, tmp_path):
    def dealt(name, seed):
        evaluate("greedy", "random", 40, seed, episode="hand", record=tmp_path / name)
        return {record.hands[0].deal for record in read_records(tmp_path / name)}

    reached = set()
    for other in (seed, seed + 1, seed + 2**63, seed + 2**64):
        (batch := BatchEnv(20, seed=other)).reset()
        reached |= {game.hands for n in range(20) for game in (batch.game(n), Game(seed=other, table=n))}
    own = dealt("own", seed)
    assert len(own) == 20 and not own & reached and not own & dealt("next", seed + 1)
    assert dealt("shared", EnvironmentSeed(seed)) < reached
    for refused in (lambda seed: Game(seed=seed), lambda seed: BatchEnv(1, seed=seed)):
        with pytest.raises(InputError, match="seed must be"):
            refused(seed - 2**63)


def test_a_match_has_one_verdict_wherever_it_is_shown():
    verdicts = set()
    for seed in range(6):
        result = tournament(["heuristic", "heuristic,epsilon=0.02", "random"], 20, seed, truncate_after=4)
        for rated in result.ratings:
            for other, (low, high) in rated.leads_ci.items():
                score = result.cross_table[rated.agent][other]
                assert (score.verdict == "decided win") == (low > 0) == (score.win_rate_ci[0] > 0.5)
                assert (score.verdict == "decided loss") == (high < 0) == (score.win_rate_ci[1] < 0.5)
                assert score.win_rate < 1 or score.verdict == "decided win"
                verdicts.add(score.verdict)
    assert len(verdicts) == 3


def test_swapping_the_agents_mirrors_the_result():
    one, other = evaluate("heuristic", "greedy", 60), evaluate("greedy", "heuristic", 60)
    assert other.cross_table["heuristic"]["greedy"] == one.cross_table["heuristic"]["greedy"]
    assert one.win_rate + other.win_rate == pytest.approx(1)


def test_random_games_are_cut_off_and_go_to_the_leader():
    result = evaluate("random", "greedy", 10, truncate_after=3)
    assert (result.truncated, result.hands, result.win_rate) == (10, 30, 0)


def test_a_plain_agent_gets_the_result_of_its_batched_self():
    plain, batched = (evaluate(agent, "random", 8, rules=SHORT) for agent in (Plain(), "heuristic"))
    assert (plain.win_rate_ci, plain.margin_per_hand_ci) == (batched.win_rate_ci, batched.margin_per_hand_ci)


@pytest.mark.slow
def test_processes_and_executors_change_nothing(tmp_path):
    def run(name, **options):
        result = tournament(["heuristic", Seeded(), "random"], 6, 3, SHORT, record=tmp_path / name, **options)
        return result.to_dict(), (tmp_path / name).read_bytes()

    with ThreadPoolExecutor(3) as threads:
        assert run("here") == run("processes", jobs=2) == run("threads", executor=threads)


def test_threads_show_an_agent_without_fresh_one_game_at_a_time():
    class Noting(Seeded):
        def act(self, view):
            callers.append(threading.get_ident())
            time.sleep(0.001)
            return super().act(view)

    callers = []
    with ThreadPoolExecutor(2) as threads:
        evaluate(Noting(), "greedy", 4, episode="hand", executor=threads)
    assert len(list(itertools.groupby(callers))) <= 2


def test_slow_agents_report_progress_after_every_deal():
    searcher = load("heuristic")
    slow = type("Slow", (), {"slow": True, "act": searcher.act, "act_batch": searcher.act_batch})()
    for agent, expected in [(slow, [0, 2, 4, 6]), (Seeded(), [0, 2, 4, 6]), ("greedy", [0, 6])]:
        seen = {}
        evaluate(agent, "greedy", 6, rules=SHORT, progress=seen.__setitem__)
        assert seen == dict.fromkeys(expected, 6)


def test_swings_lead_to_their_hands_in_the_record(tmp_path):
    result = tournament(["heuristic", "greedy", "random"], 20, truncate_after=6, record=tmp_path / "games")
    records = list(read_records(tmp_path / "games"))
    assert len(records) == 60
    assert {(swing.a, swing.b) for swing in result.swings} == {(m.a, m.b) for m in result.matches}
    histories = [record.game().history for record in records]
    for swing in result.swings:
        first, second = (histories[game][swing.hand] for game in swing.games)
        assert swing.points == first.points[0] - first.points[1] + second.points[1] - second.points[0]
        assert records[swing.games[1]].agents == (swing.b, swing.a) * 2
        assert records[swing.games[1]].notes["table"] == swing.table
        assert swing.records[1].game().history[0].actions == second.actions
    every = [
        abs(x.points[0] - x.points[1] + y.points[1] - y.points[0])
        for one, other in zip(histories[::2], histories[1::2], strict=True)
        for x, y in zip(one, other, strict=False)
    ]
    assert abs(result.swings[0].points) == max(every)


@pytest.mark.parametrize(("preset", "matches"), [("standard", 3), ("three-player", 6)])
def test_a_tournament_is_its_evaluations_and_ranks_by_strength(preset, matches):
    result = tournament(["random", "heuristic", "greedy"], 120, 1, preset, truncate_after=12)
    assert len(result.matches) == matches
    assert [rated.agent for rated in result.ratings] == ["heuristic", "greedy", "random"]
    assert all(math.isfinite(bound) for rated in result.ratings for bound in rated.rating_ci)
    assert sum(rated.rating for rated in result.ratings) == pytest.approx(0, abs=1e-4)
    assert result.ratings[0].lead_ci[0] > 0 and result.ratings[-1].lead_ci is None
    best, middle, worst = result.ratings
    assert best.leads_ci["greedy"] == best.lead_ci and middle.leads_ci["heuristic"][1] < 0
    assert best.leads_ci["random"][0] > 0 > worst.leads_ci["heuristic"][1]
    alone = evaluate("greedy", "heuristic", 120, 1, preset, truncate_after=12)
    assert result.cross_table["greedy"]["heuristic"] == alone.cross_table["greedy"]["heuristic"]


def test_partners_play_as_a_team_against_each_entrant(tmp_path):
    result = tournament(["heuristic", "greedy"], 40, partners=True, record=tmp_path / "games", rules=SHORT)
    mixed = []
    for record in read_records(tmp_path / "games"):
        for team in (0, 1):
            if record.agents[team] != record.agents[team + 2]:
                mixed.append(
                    (record.agents[1 - team], 0.5 if record.winner is None else record.winner == team)
                )
    assert [opponent for opponent, _ in mixed] == ["heuristic"] * 20 + ["greedy"] * 20
    assert result.partners["greedy"]["heuristic"].win_rate == pytest.approx(mean(won for _, won in mixed))
    assert result.partners["greedy"]["heuristic"] == result.partners["heuristic"]["greedy"]


def test_a_team_is_recorded_under_its_members_names(tmp_path):
    evaluate("heuristic+greedy", "random", 1, rules=SHORT, record=tmp_path / "games")
    assert next(read_records(tmp_path / "games")).agents == ("heuristic", "random", "greedy", "random")


def test_the_benchmark_is_pinned():
    first = [("random", 200), ("greedy", 800), ("heuristic", 2000), ("pretrained-v1", 2000)]
    ladders = {version: list(ladder.items()) for version, ladder in contests.LADDERS.items()}
    second = [*first, ("pretrained-v2", 2000)]
    assert ladders == {1: first, 2: second, 3: [*second, ("champion-v1", 2000)]}
    deals = [Game(seed=contests.BENCHMARK_SEED, table=table).hands for table in range(0, 2700, 100)]
    digest = hashlib.sha256(repr(deals).encode()).hexdigest()[:12]
    assert digest == "1f521a3fbac1"


@pytest.mark.parametrize(
    ("rung", "digest"),
    [("random", "665f023bbef5"), ("greedy", "c90d431ac73d"), ("heuristic", "4936945d9890")],
)
def test_the_benchmarks_rungs_play_as_in_version_1(rung, digest):
    games = play_by_hand(load(rung), load(rung), Rules(), contests.BENCHMARK_SEED, 6, 8)
    actions = [hand.actions for _, game in games for hand in game.history]
    assert hashlib.sha256(repr(actions).encode()).hexdigest()[:12] == digest


@pytest.mark.parametrize(
    ("name", "digest"),
    [("pretrained-v1", "4e4de213a993"), ("pretrained-v2", "0d61ee4476b0"), ("champion-v1", "1ee912534019")],
)
def test_the_benchmarks_networks_never_change(name, digest):
    tensors = load(name).tensors
    weights = b"".join(tensors[name].tobytes() for name in sorted(tensors))
    assert hashlib.sha256(weights).hexdigest()[:12] == digest


@pytest.mark.slow
def test_the_benchmark_gives_the_figures_of_the_release_and_version_2_adds_a_rung():
    first, second = benchmark("heuristic", version=1), benchmark("heuristic", version=2)
    released = [(1.0, 2024), (0.98375, 6719), (0.5, 16370), (0.1575, 16731)]
    assert [(match.win_rate, match.hands) for match in first.matches] == released
    assert first.matches[3].margin_per_hand == -22.786862709939633
    assert (first.benchmark, second.benchmark, second.matches[:4]) == (1, 2, first.matches)
    assert (second.matches[4].b, second.matches[4].games) == ("pretrained-v2", 2000)


def test_the_benchmark_gives_each_rung_its_own_deals(tmp_path, monkeypatch):
    monkeypatch.setitem(contests.LADDERS, 1, {"greedy": 4, "heuristic": 6})
    result = benchmark("heuristic", version=1, record=tmp_path / "games")
    assert [(match.b, match.games) for match in result.matches] == [("greedy", 4), ("heuristic", 6)]
    assert (result.games, result.benchmark, result.matches[1].win_rate) == (10, 1, 0.5)
    assert [record.notes["table"] for record in read_records(tmp_path / "games")][::2] == [0, 1, 2, 3, 4]
    result.write_report(tmp_path / "report.html")
    assert "Benchmark version 1" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    ("agent", "words"),
    [
        (Raises(), r"'Raises' raised KeyError: 'no plan' \(.*arena_bots.py, line \d+\)"),
        (Revokes(), "'Revokes' played illegally.*must follow suit"),
        (RaisesInBatch(), "'RaisesInBatch' raised ValueError: too good"),
        (type("Mute", (), {"act": lambda self, view: None})(), "'Mute' played illegally.*not None"),
    ],
)
def test_a_failing_agent_is_named_with_the_seed_and_position(agent, words, tmp_path):
    with pytest.raises(AgentError, match=words) as caught:
        evaluate("greedy", agent, 400, seed=77)
    game = caught.value.game
    table = int(str(caught.value).split("seed 77, table ")[1].split(",")[0])
    assert f"hand {game.hands_played + 1}, seat {game.turn}" in str(caught.value)
    evaluate("greedy", "greedy", 2 * table + 2, 77, episode="hand", record=tmp_path / "games")
    assert list(read_records(tmp_path / "games"))[-1].hands[0].deal == Record.of(game).hands[0].deal
    if isinstance(agent, RaisesInBatch):
        assert {12, 25, 38, 51} <= set(game.hands[game.turn])


@pytest.mark.parametrize(("error", "failures"), [(KeyError("plan"), 2), (TypingError("no such field"), 1)])
def test_a_broken_batch_agent_is_not_asked_again_and_again(error, failures):
    agent = Seeded()
    agent.act_batch = Mock(side_effect=error, spec=[])
    with pytest.raises(AgentError, match=type(error).__name__):
        evaluate(agent, "greedy", 500)
    assert agent.act_batch.call_count == failures


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: evaluate("heuristc", "greedy"), "Did you mean 'heuristic'"),
        (lambda: evaluate("greedy", "greedy", games=0), "games must be"),
        (lambda: evaluate("greedy", "greedy", games=2.5), "games must be"),
        (lambda: evaluate("greedy", "greedy", jobs=0), "jobs must be"),
        (lambda: evaluate("greedy", "greedy", seed=-1), "seed must be"),
        (lambda: evaluate("greedy", "greedy", truncate_after=10**6), "truncate_after must be"),
        (lambda: evaluate(type("Local", (Seeded,), {})(), "greedy", jobs=2), "'Local' can't be sent"),
        (lambda: tournament("greedy"), "2 to 64 agents, not 1"),
        (lambda: tournament(["greedy"] * 3, games=10**8), "limited to 100,000,000"),
        (lambda: tournament(["greedy", "random"], rules="solo", partners=True), "plays alone"),
        (lambda: tournament(["greedy", "random+greedy"], partners=True), "already a team"),
    ],
)
def test_mistakes_are_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


def test_json_is_strict_even_after_one_deal():
    content = json.loads(evaluate("greedy", "random", 1, rules=SHORT).to_json(), parse_constant=pytest.fail)
    assert (content["games"], content["margin_per_hand_ci"]) == (2, [None, None])
    assert Rules(**content["rules"]) == SHORT


def test_json_keeps_the_fields_of_version_1():
    def fields(value):
        if isinstance(value, dict):
            return {(name, *rest) for name, item in value.items() for rest in fields(item)}
        return fields(value[0]) if isinstance(value, list) and value else {()}

    sample = json.loads((Path(__file__).parent / "samples" / "results-v1.json").read_text())
    assert fields(evaluate("greedy", "random", 2, rules=SHORT).to_dict()) >= fields(sample)


def test_names_stay_text_in_csv():
    names = ["=1+1", '@a,"b"', " -x", "two\nlines\x1b"]
    result = tournament(dict.fromkeys(names, "greedy"), 2, 9, SHORT, partners=True)
    rows = list(csv.DictReader(io.StringIO(result.to_csv())))
    assert {row["agent"] for row in rows} == {"'=1+1", '\'@a,"b"', "' -x", "two\nlines\\x1b"}
    assert [row["kind"] for row in rows] == ["match"] * 6 + ["rating"] * 4 + ["partners"] * 16
    assert {(row["seed"], row["rules"], row["win_rate"]) for row in rows} == {("9", "max_hands=2", "0.5")}
    assert float(rows[6]["rating_low"]) < 0
