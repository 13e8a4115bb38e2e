"""An agent beside the held-out partners: its figures are those of plain matches, and its intervals cover."""

import csv
import io
import json
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.arena import PairedScore, evaluate, teamwork
from spades_agents.arena.play import COLUMNS, HANDS, MARGIN, WHOLE_WIN, WINS
from spades_agents.loading.specs import Spec
from spades_agents.loading.weights import marks, save_weights
from spades_agents.partners import HELD_OUT, TRAINING, partner
from spades_env import Game, InputError
from spades_env.records import read_records

SHORT = {"truncate_after": 2}


def figures(score):
    return score.games, score.win_rate, score.win_rate_ci, score.margin_per_hand, score.margin_per_hand_ci


def test_every_partner_loads_by_name_and_a_slip_is_explained():
    game = Game(seed=1)
    view = game.view(game.turn)
    for name in (*TRAINING, *HELD_OUT):
        assert load(f"{name.upper()},epsilon=0").act(view) == partner(name).act(view)
    with pytest.raises(InputError, match=f"Did you mean '{HELD_OUT[0]}'"):
        load(HELD_OUT[0] + "s")


def test_version_1_of_the_test_is_pinned():
    result = teamwork("greedy", 2, episode="hand")
    names = ("overbidder", "sandbagger", "spade-counter", "novice", "cautious", "gambler")
    assert (result.teamwork, result.opponents) == (1, "pretrained-v1")
    assert list(result.partners) == [f"partner-{name}" for name in names]


@pytest.mark.parametrize("settings", [SHORT, {"episode": "hand"}], ids=str)
def test_each_figure_is_that_of_a_plain_match(settings):
    result = teamwork("heuristic", 10, 3, **settings)
    assert (result.reference, result.opponents) == ("pretrained-v2", "pretrained-v1")
    assert tuple(result.partners) == HELD_OUT
    totals = []
    for agent, score in (
        ("heuristic", lambda paired: paired),
        ("pretrained", lambda each: each.reference_score),
    ):
        matches = [evaluate(f"{agent}+{name}", "pretrained-v1", 10, 3, **settings) for name in HELD_OUT]
        assert list(map(figures, matches)) == [figures(score(each)) for each in result.partners.values()]
        totals.append(np.mean([(each.win_rate, each.margin_per_hand) for each in matches], axis=0))
        assert (score(result).win_rate, score(result).margin_per_hand) == pytest.approx(totals[-1])
    gap = result.difference
    assert (gap.win_rate, gap.margin_per_hand) == pytest.approx(totals[0] - totals[1])


def test_each_partner_counts_alike_however_long_its_games_are():
    result = teamwork(
        "heuristic", 100, partners=["heuristic", "random"], reference="greedy", against="greedy"
    )
    each = list(result.partners.values())
    assert np.ptp([paired.hands / paired.reference_score.hands for paired in each]) > 0.2
    for figure in ("difference.margin_per_hand", "first_hands.difference", "later_hands.difference"):
        assert attrgetter(figure)(result) == pytest.approx(np.mean(list(map(attrgetter(figure), each))))


def test_the_first_two_hands_and_the_later_ones_are_those_of_the_records(tmp_path):
    options = {"partners": ["greedy", "partner-signaller"], "against": "random", "reference": "greedy"}
    result = teamwork("heuristic", 6, rules="casual", truncate_after=5, record=tmp_path / "games", **options)
    assert (result.teamwork, result.opponents, result.synthetic_partners) == (None, "random", False)
    games = [record.game().history for record in read_records(tmp_path / "games")]
    for figures, stage in (result.first_hands, slice(2)), (result.later_hands, slice(2, None)):
        matches = [
            [
                hand.points[n % 2] - hand.points[1 - n % 2]
                for n, game in enumerate(games[first : first + 6])
                for hand in game[stage]
            ]
            for first in range(0, 24, 6)
        ]
        own, theirs = np.reshape(list(map(np.mean, matches)), (2, 2)).mean(axis=1)
        assert (figures.hands, figures.margin_per_hand) == (len(matches[0] + matches[1]), pytest.approx(own))
        assert figures.difference == pytest.approx(own - theirs)
    assert teamwork("heuristic", 2, episode="hand", **options).later_hands is None


def test_a_partner_that_the_weights_trained_with_is_marked_and_left_out(tmp_path):
    def run(met, **options):
        network = load("partner-ambitious")
        save_weights(
            tmp_path / "weights.safetensors", network.tensors, replace(network.header, trained_with=met)
        )
        return teamwork(tmp_path, 4, truncate_after=3, **options)

    result = run(("heuristic", HELD_OUT[0]))
    assert result.trained_with == {HELD_OUT[0]: (str(tmp_path),)} and result.counted == HELD_OUT[1:]
    assert result.headline.startswith("Beside 5 held-out partners")
    strangers = run((), partners=HELD_OUT[1:])
    assert (figures(result), result.difference) == (figures(strangers), strangers.difference)
    assert list(run(("greedy",), partners=["greedy,epsilon=0.1", "random"]).counted) == ["random"]
    with pytest.raises(InputError, match="trained with every held-out partner"):
        run(HELD_OUT)


def test_neither_the_agent_itself_nor_a_partner_that_was_moved_is_a_stranger(tmp_path):
    network, (own, mate, moved) = load("partner-ambitious"), (tmp_path / f"{n}.safetensors" for n in "abc")
    save_weights(mate, network.tensors, network.header)
    save_weights(own, network.tensors, replace(network.header, trained_with=marks(Spec.parse(mate))))
    result = teamwork(own, 2, partners=[own, mate.rename(moved), "greedy"], **SHORT)
    assert list(result.counted) == ["greedy"]


@pytest.mark.parametrize("given_as", [Path, load])
def test_nor_is_its_copy_or_a_partner_that_trained_with_it(tmp_path, given_as):
    network = load("partner-ambitious")
    own, copy, pupil, stranger = (tmp_path / f"{name}.safetensors" for name in "abcd")
    save_weights(own, network.tensors, network.header)
    copy.write_bytes(own.read_bytes())
    save_weights(pupil, network.tensors, replace(network.header, trained_with=marks(Spec.parse(own))))
    save_weights(stranger, load("partner-trick-hog").tensors, network.header)
    partners = {path.stem: given_as(path) for path in (copy, pupil, stranger)}
    assert teamwork(given_as(own), 2, partners=partners, **SHORT).counted == ("d",)


def test_a_default_that_cannot_play_the_rules_is_named():
    with pytest.raises(InputError, match=r"\(--against\).*built for players=4"):
        teamwork("greedy", 2, rules="six-player", partners=["random"], reference="random")
    with pytest.raises(InputError, match=r"\(--reference\).*built for players=4"):
        teamwork("greedy", 2, rules="six-player", partners=["random"], against="random")


def test_the_reference_differs_from_itself_by_nothing():
    result = teamwork("pretrained", 100, episode="hand")
    assert (result.agent, result.difference.win_rate, result.difference.margin_per_hand) == (
        "pretrained-v2 (tested)",
        0,
        0,
    )
    low, high = result.difference.margin_per_hand_ci
    assert low == -high < 0 and high - low < np.ptp(result.margin_per_hand_ci)


def test_a_run_is_recorded_and_grows(tmp_path):
    teamwork("greedy", 2, record=tmp_path / "games", **SHORT)
    seen = {}
    assert teamwork("greedy", 4, record=tmp_path / "games", progress=seen.__setitem__, **SHORT) == teamwork(
        "greedy", 4, **SHORT
    )
    assert next(iter(seen)) == 4 * len(HELD_OUT)
    assert next(read_records(tmp_path / "games")).agents == (
        "greedy",
        "pretrained-v1",
        HELD_OUT[0],
        "pretrained-v1",
    )


def test_json_keeps_the_fields_of_version_1_and_csv_has_the_same_figures():
    def fields(value):
        return (
            {(name, *rest) for name in value for rest in fields(value[name])} if type(value) is dict else {()}
        )

    result = teamwork("greedy", 4, **SHORT)
    sample = json.loads((Path(__file__).parent / "samples/teamwork-v1.json").read_text())
    content = json.loads(result.to_json())
    assert fields(content) >= fields(sample) and content["synthetic_partners"]
    *_, own, reference, gap, first = csv.DictReader(io.StringIO(result.to_csv()))
    assert (first["kind"], float(first["difference"])) == ("first_hands", result.first_hands.difference)
    assert [(row["partner"], float(row["margin_per_hand_low"])) for row in (own, reference, gap)] == [
        ("all", each.margin_per_hand_ci[0]) for each in (result, result.reference_score, result.difference)
    ]


def simulated(rng, deals, edge, luck):
    """(partners, deals, COLUMNS) totals of a side whose games are shorter and better by `edge`."""
    lead = edge + luck + 0.5 * rng.normal(size=(6, deals))
    totals = np.zeros((6, deals, COLUMNS))
    totals[..., WINS] = WHOLE_WIN * (lead + rng.normal(size=(2, 6, deals)) > 0).sum(axis=0)
    totals[..., HANDS] = 4 + rng.poisson(12 - 8 * edge + 3 * np.arange(6)[:, None], (6, deals))
    totals[..., MARGIN] = 300 * lead
    return totals


@pytest.mark.parametrize("deals", [5, 200])
def test_intervals_cover_though_partners_and_agents_share_the_luck_of_a_deal(deals):
    rng = np.random.default_rng(deals)

    def trial(deals):
        luck = rng.normal(size=deals)
        paired = PairedScore._between(simulated(rng, deals, 0.5, luck), simulated(rng, deals, 0, luck), 2)
        return [
            (each, name) for each in (paired, paired.difference) for name in ("win_rate", "margin_per_hand")
        ]

    truth = np.array([getattr(*figure) for figure in trial(100_000)])
    bounds = np.array([[getattr(each, f"{name}_ci") for each, name in trial(deals)] for _ in range(400)])
    covered = ((bounds[..., 0] <= truth) & (truth <= bounds[..., 1])).mean(axis=0)
    assert covered.min() > 0.92
    if deals > 100:  # pairing takes the shared luck out, so a difference is known better than either figure
        assert (
            covered[3] < 0.985
            and np.ptp(bounds[:, 3], axis=1).mean() < 0.7 * np.ptp(bounds[:, 1], axis=1).mean()
        )
