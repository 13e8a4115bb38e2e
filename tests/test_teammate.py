"""`teammate`: what it notes of a partner, and what it does about it."""

import functools
import pickle
import runpy
import warnings
from pathlib import Path

import numpy as np
import pytest

from spades_agents import load
from spades_agents.champion import adapter, shipped, teammate
from spades_agents.loading.weights import read_weights, save_weights
from spades_env import BatchEnv, Game, Games, InputError, Rules
from spades_env.cards import NIL
from spades_env.engine.table import join_tables


class Shifted:
    """`heuristic`, bidding more or less than it should."""

    def __init__(self, tricks):
        self.tricks, self.base = tricks, load("heuristic")

    def act(self, view):
        action = self.base.act(view)
        shifted = max(action + self.tricks, NIL + 1)
        return shifted if action > NIL and shifted in view.legal_actions else action


class Compared:
    """Plays as `teammate`, and notes how its moves differ from those of one that has just sat down."""

    def __init__(self):
        self.agent, self.blank, self.shifts, self.other_cards = load("teammate"), load("teammate"), {}, 0

    def hand_ended(self, view):
        self.agent.hand_ended(view)
        self.agent = pickle.loads(pickle.dumps(self.agent))

    def act_many(self, turns):
        actions, blanks = self.agent.act_many(turns), self.blank.act_many(turns)
        for view, action, blank in zip(map(turns.view, range(len(turns))), actions, blanks, strict=True):
            self.other_cards += action != blank and view.phase == "play"
            if view.phase == "bid" or action != blank:
                values = self.agent.values(view)
                assert self.agent.act(view) == action and values[action] == max(values.values()) == 0
                assert np.isfinite(list(values.values())).all()
            if view.phase == "bid":
                self.shifts.setdefault(view.seat, []).append((action - blank) * (min(action, blank) > NIL))
        return actions


def test_it_makes_up_for_its_own_partners_bids():
    both = Compared()
    batch = BatchEnv(6, seed=0, agents={(0, 1): both, 2: Shifted(-2)}, truncate_after=6)
    batch.reset()
    for _ in range(14 * 6):
        batch.step(batch.actions_of(Shifted(1)))
    assert np.mean(both.shifts[0]) > 0.1 and np.mean(both.shifts[1]) < -0.1 and both.other_cards
    assert both.shifts[0][:6] == [0] * 6  # it knew nothing in the first hand


@pytest.mark.filterwarnings("ignore:This network was trained")
@pytest.mark.parametrize("rules", [Rules(), Rules(max_hands=3)])
def test_the_notes_judge_each_move_where_it_was_made(rules):
    """So the network that they go by makes no slip, whatever the score."""
    games = Games.of(Game(rules, seed, scores=(470, 40 * seed), bags=(9, seed)) for seed in range(10))
    games.play_out(["pretrained-v1", "heuristic,epsilon=0.3"])
    own, other = (adapter.noted(rules, games.tables, np.full(10, seat)) for seat in (2, 1))
    assert own.shape == (10, adapter.NOTES)
    assert (own[:, 14:17] == (-1, -0.5, 0)).all() and other[:, 14].mean() > 0


def test_the_notes_need_only_what_the_partner_saw():
    class Listener(Shifted):
        def hand_ended(self, view):
            views.append(view)

    views, games = [], Games.of(Game(seed=seed) for seed in range(8))
    for row in range(8):
        one = games[row]
        one.play_out([Listener(0), "heuristic", "greedy", "heuristic"])
        games[row] = one
    seen, partners = join_tables(view.tables for view in views), np.full(8, 2)
    assert (adapter.noted(Rules(), seen, partners) == adapter.noted(Rules(), games.tables, partners)).all()


@pytest.mark.parametrize(
    ("bias", "bids", "read_as"),
    [
        (1, (3, 4), (4, 3)),
        (-1, (3, 4), (2, 5)),
        (0.3, (3, 4), (3, 4)),
        (1, (3, 1), (3, 1)),
        (-1, (1, 4), (1, 4)),
        (1, (0, 4), (0, 4)),
        (-1, (3, 0), (3, 0)),
        (-1, (-1, 4), (-1, 4)),
    ],
)
def test_a_partners_bias_moves_a_trick_within_the_contract_and_never_makes_a_nil(bias, bids, read_as):
    tables, memory = Games.of(Game(seed=0, dealer=0)).tables, np.zeros((1, adapter.NOTES))
    tables["bids"][0, :4], memory[0, [0, 4]] = (2, bids[0], 2, bids[1]), (9, 9 * bias)
    adapter.as_if_usual(tables, memory)
    assert tables["bids"][0, :4].tolist() == [2, read_as[0], 2, read_as[1]]


def test_it_has_no_action_where_a_hand_is_over():
    games = Games.of([Game(seed=0), Game(seed=1)])
    over = games[0]
    over.play_out("greedy")
    games[0] = over
    agent, game = load("teammate"), games.game(1)
    assert agent.act_many(games.turns()).tolist() == [-1, agent.act(game.view(game.turn))]
    assert agent.act_many(over.turns()).tolist() == [-1]


def test_it_takes_no_notes_on_a_hand_in_progress():
    with pytest.raises(InputError, match="finished hand"):
        load("teammate").hand_ended(Game(seed=0).view(0))


def test_its_two_networks_warn_once_of_other_scoring():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        game = Game(Rules(nil_points=37), seed=0)
        load("teammate").act(game.view(game.turn))
    assert ["nil_points" in str(each.message) for each in caught] == [True]


def test_weights_of_the_wrong_shape_are_refused(tmp_path):
    tensors, header = read_weights(shipped("teammate-v1"))
    save_weights(tmp_path / "w.safetensors", tensors | {"bid": tensors["bid"][1:]}, header)
    with pytest.raises(InputError, match="should have the shapes"):
        load(tmp_path / "w.safetensors")


def test_its_script_learns_which_bid_pays(tmp_path):
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts/train_teammate.py"))
    found = [script["trials"](seed, deals=16) for seed in (0, 1)]
    assert all((np.isfinite(each.margins) == each.bidding.is_option).all() for each in found)
    lower_pays = [each._replace(margins=0 * each.margins - 20 * np.arange(14)) for each in found]
    script["save"](tmp_path / "w.safetensors", script["fit"](lower_pays, updates=40))
    games = Games.of(Game(seed=9, table=table) for table in range(40))
    assert games.ask(str(tmp_path / "w.safetensors")).mean() < games.ask("champion").mean() - 0.4


@pytest.mark.filterwarnings("ignore:This network was trained")
@pytest.mark.parametrize("name", ["champion", "teammate"])
@pytest.mark.parametrize("rules", ["suicide", Rules(min_team_bid=7)])
def test_it_bids_no_higher_than_it_must_where_low_bids_are_forbidden(name, rules):
    games = Games.of(Game(rules, seed) for seed in range(100))
    for _ in range(4):
        unforced = 1 + Games(Rules(), games.tables).scores("champion")[:, NIL + 1 :].argmax(1)
        lowest = 1 + np.isfinite(games.scores("pretrained"))[:, NIL + 1 :].argmax(1)
        assert (games.ask(name) - NIL <= np.maximum(unforced, lowest) + 2 * (name == "teammate")).all()
        games.step(games.ask("pretrained"))


def test_rounding_never_decides_which_bids_it_weighs(monkeypatch):
    """Float32 sums vary with the batch. Here they put `champion`'s two best counts either way round."""
    turns, rated, chosen = Games.of(Game(seed=3, table=n) for n in range(64)).turns(), teammate.rated, []

    def tied(error, rules, tables, dtype):
        values, logits, trunk = rated(rules, tables, dtype)
        rows, (second, best) = np.arange(len(logits)), NIL + 1 + logits[:, NIL + 1 :].argsort(1)[:, -2:].T
        logits[rows, second] = logits[rows, best] + (error if dtype is np.float32 else 1e-7)
        return values, logits, trunk

    for error in (-1e-5, 1e-5):
        monkeypatch.setattr(teammate, "rated", functools.partial(tied, error))
        chosen.append(load("teammate").act_many(turns).tolist())
    assert chosen[0] == chosen[1]
