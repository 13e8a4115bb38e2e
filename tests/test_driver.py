"""The boundary between tables and agents: who is asked, what they see, and what they remember."""

import asyncio
import pickle
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import gymnasium
import numpy as np
import pytest

from arena_bots import Remembers, RemembersById, RemembersSlowly, Seeded
from positions import every_position
from spades_agents import load, team
from spades_agents.arena import AgentError, evaluate
from spades_agents.arena.matches import EnvironmentSeed
from spades_agents.scripted import Heuristic
from spades_agents.session import Session
from spades_env import BatchEnv, Game, IllegalAction, InputError, Rules
from spades_env.encodings import NAMES, as_encoding
from spades_env.records import read_records
from spades_env.rules import PRESETS
from spades_env.text import parse_reply

SHORT = Rules(max_hands=3)
MEMORIES = [Remembers, RemembersById, RemembersSlowly]
GREEDY = load("greedy")


class AlwaysNil(Heuristic):
    def act(self, view):
        return 52 if view.phase == "bid" else super().act(view)


class Wrapper:
    inner = Heuristic()

    def __getattr__(self, name):
        return getattr(self.inner, name)

    def act(self, view):
        return 52 if view.phase == "bid" else self.inner.act(view)


class ManyNils(Heuristic):
    def act(self, view):
        raise AssertionError("act_many wins within a class")

    def act_many(self, turns):
        return [AlwaysNil().act(turns.view(index)) for index in range(len(turns))]


@pytest.mark.parametrize("agent", [AlwaysNil(), Wrapper(), ManyNils()])
def test_the_most_derived_method_is_the_one_asked(agent):
    result = evaluate(agent, "heuristic", 4, rules=SHORT)
    assert result.styles[0].nil_bid_rate == 1 and result.win_rate == 0
    batch = BatchEnv(3, seed=0, agents={(1, 3): agent})
    batch.reset()
    for _ in range(2):
        batch.step(batch.random_actions())
    assert {batch.game(row).bids[1::2] for row in range(3)} == {(0, 0)}


def by_hand(table, seats=(1, 3)):
    """The last hand of a game, with a `Remembers` of its own in each of `seats`."""
    game, players = Game(SHORT, 7, table=table), {seat: Remembers() for seat in seats}
    while not game.is_over:
        hands = game.hands_played
        game.step(players.get(game.turn, GREEDY).act(game.view(game.turn)))
        for player in players.values() if game.hands_played > hands else ():
            player.hand_ended(game.history[-1])
    return game.scores, game.history[-1].plays


def recorded(path, agent, **options):
    evaluate("greedy", agent, 6, EnvironmentSeed(7), SHORT, record=path, **options)
    games = [record.game() for record in read_records(path)]
    return [(game.scores, game.history[-1].plays) for game in games]


EXPECTED = [by_hand(table, seats) for table in range(3) for seats in ((1, 3), (0, 2))]


@pytest.mark.parametrize("kind", MEMORIES)
def test_an_agent_with_memory_plays_alike_in_evaluation(kind, tmp_path):
    assert recorded(tmp_path / "games", kind()) == EXPECTED
    assert recorded(tmp_path / "team", team(kind(), kind())) == EXPECTED


@pytest.mark.slow
@pytest.mark.parametrize("kind", MEMORIES)
def test_and_in_several_processes(kind, tmp_path):
    assert recorded(tmp_path / "object", kind(), jobs=2) == EXPECTED
    assert recorded(tmp_path / "name", f"arena_bots:{kind.__name__}", jobs=2) == EXPECTED


def first_games(batch, step):
    found = {}
    while len(found) < batch.num_envs:
        ended = step()
        for row, game in zip(ended.nonzero()[0], batch.final_games(), strict=True):
            found.setdefault(row, (game.scores, game.plays))
    return [found[row] for row in sorted(found)]


@pytest.mark.parametrize("kind", MEMORIES)
def test_and_in_every_environment_and_as_a_teacher(kind):
    agent = kind()
    batch = BatchEnv(3, SHORT, agents={(1, 3): agent}, threads=2)
    for _ in range(2):  # a reset forgets
        batch.reset(7)
        assert first_games(batch, lambda: batch.step(batch.actions_of(GREEDY)).terminated) == EXPECTED[::2]
    batch = BatchEnv(3, SHORT, 7, agents={(1, 3): GREEDY}, stagger=False)
    batch.reset()
    assert first_games(batch, lambda: batch.step(batch.actions_of(agent)).terminated) == EXPECTED[1::2]
    vec = gymnasium.make_vec(
        "spades_env:Spades-v0", 3, rules=SHORT, opponents=agent, partner="greedy", stagger=False
    )
    vec.reset(seed=7)
    batch = vec._core.batch
    assert first_games(batch, lambda: vec.step(batch.actions_of(GREEDY))[2]) == EXPECTED[::2]


def test_and_beside_a_person():
    names = ["you", "arena_bots:Remembers", "greedy", "arena_bots:Remembers"]
    session = Session(Game(SHORT, 7), [0], names)
    while not session.game.is_over:
        session.step(GREEDY.act(session.view)) if session.game.turn == 0 else session.let_agent_act()
    assert (session.game.scores, session.game.history[-1].plays) == EXPECTED[0]


def test_a_tables_next_game_has_new_players():
    made = []

    class Counted(Remembers):
        def fresh(self):
            made.append(Remembers())
            return made[-1]

    batch = BatchEnv(2, seed=0, episode="hand", agents={1: Counted()})
    batch.reset()
    for _ in range(42 * 2 + 5):
        batch.step(batch.random_actions())
    assert len(made) == 2 * 3


class Spy:
    def act_many(self, turns):
        self.turns = turns
        return [turns.view(index).legal_actions[0] for index in range(len(turns))]


@pytest.mark.parametrize("preset", PRESETS)
def test_redealing_unseen_cards_changes_nothing_in_turns(preset):
    games = [game.copy() for game in every_position(preset, 3)][::3]
    views = [game.view(game.turn) for game in games]

    def turns_of(games):
        spy, batch = Spy(), BatchEnv(len(games), preset)
        batch.reset(options={"game": games})
        batch.actions_of(spy)
        spy.turns.ids[:] = 0
        return spy.turns

    real, redealt = turns_of(games), turns_of([view.sample_game(1) for view in views])
    assert [real.view(index) for index in range(len(real))] == views
    assert vars(real).keys() == {"rules", "ids", "first", "tables", "_rows"}
    assert (real.tables == redealt.tables).all()
    for name in NAMES if preset == "standard" else ("flat", "relative", "history"):
        encoding, (observations, masks) = (
            as_encoding(name, preset),
            pickle.loads(pickle.dumps(real)).encode(name),
        )
        assert np.array_equal(observations, [encoding.encode(view) for view in views])
        chosen = masks.argmax(axis=1)
        assert real.to_game(name, chosen).tolist() == list(map(encoding.to_game, views, chosen))


def test_an_agent_that_skips_forced_moves_is_never_asked_one():
    class Choosy(Seeded):
        skip_forced = True

        def act(self, view):
            assert len(view.legal_actions) > 1
            return super().act(view)

    plain, choosy = (evaluate(agent, "greedy", 4, rules=SHORT) for agent in (Seeded(), Choosy()))
    assert plain.margin_per_hand_ci == choosy.margin_per_hand_ci


class Waits(Seeded):
    now = most = 0

    async def act(self, view):
        self.now += 1
        self.most = max(self.most, self.now)
        await asyncio.sleep(0)
        self.now -= 1
        return super().act(view)


@pytest.mark.parametrize(("concurrency", "most"), [(1, 1), (6, 6), (256, 20)])
def test_async_moves_are_awaited_together_even_inside_a_running_loop(concurrency, most):
    async def notebook():
        return evaluate(agent, "greedy", 20, episode="hand", concurrency=concurrency)

    agent = Waits()
    with ThreadPoolExecutor(1) as thread:  # this one may have the browser's loop
        result = thread.submit(asyncio.run, notebook()).result()
    assert result.margin_per_hand == evaluate(Seeded(), "greedy", 20, episode="hand").margin_per_hand
    assert agent.most == most


def bot(**methods):
    return type("Bot", (), methods)()


async def never(self, view):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("methods", "words"),
    [
        ({"act_many": lambda self, turns: [52]}, r"must give \d+ actions, one for each decision, not 1"),
        ({"act_many": lambda self, turns: None}, "must give .* not None"),
        ({"act_many": lambda self, turns: np.full((len(turns), 1), 52)}, "not shape"),
        ({"act_many": lambda self, turns: np.full(len(turns), 52.0)}, "whole number, not 52.0"),
        ({"act_many": lambda self, turns: ["nil"] * len(turns)}, "whole number, not 'nil'"),
        ({"act_many": lambda self, turns: [2**70] * len(turns)}, "out of range"),
        ({"act": None, "act_batch": lambda self, _, __, rows: rows * 0 + 52.5}, "not 52.5"),
        ({"fresh": lambda self: None}, r"gave None from fresh\(\)"),
        ({"fresh": lambda self: Seeded}, r"from fresh\(\), which must return a player"),
        ({"act": Seeded.act, "hand_ended": lambda self, view: 1 / 0}, "raised ZeroDivisionError"),
    ],
)
def test_a_wrong_answer_is_one_message_with_the_agent_and_position(methods, words):
    methods = {name: method or Seeded.act for name, method in methods.items()}
    where = "" if "fresh" in methods else r".*Where: seed 0, table \d, hand 1, seat \d"  # before any game
    with pytest.raises(AgentError if where else InputError, match=rf"(?s)'Bot' .*{words}{where}"):
        evaluate(bot(**methods), "greedy", 12)
    if "hand_ended" not in methods:
        with pytest.raises(InputError, match=rf"Bot .*{words}.*Where: table \d, hand 1, seat \d"):
            BatchEnv(8, seed=0, agents={(1, 2, 3): bot(**methods)}).reset()


@pytest.mark.parametrize("kind", ["plain", "async", "blocking"])
def test_a_move_that_times_out_stops_the_run_and_keeps_its_games(kind, tmp_path):
    over, late = threading.Event(), Game(table=1, seed=0).hands

    def act(self, view):
        return over.wait() if view.hand in late else Seeded().act(view)

    async def waiting(self, view):
        return await never(self, view) if kind == "async" and view.hand in late else act(self, view)

    options = {"episode": "hand", "concurrency": 2, "time_limit": 0.4, "record": tmp_path / "games"}
    evaluate(Seeded(), "greedy", 2, episode="hand")  # compiles
    with pytest.raises(AgentError, match=r"'Bot' timed out.*0.4 seconds.\n  Where: seed 0, table 1"):
        evaluate(bot(act=act if kind == "plain" else waiting), "greedy", 4, EnvironmentSeed(0), **options)
    over.set()
    assert len(list(read_records(tmp_path / "games"))) == 2


@pytest.mark.parametrize("waits", [False, True])
@pytest.mark.parametrize("bid", [lambda view: 0, lambda view: None, lambda view: parse_reply(view, "Hmm.")])
def test_illegal_answers_can_be_replaced_and_are_counted(bid, waits, tmp_path):
    def act(self, view):
        return bid(view) if view.phase == "bid" else view.legal_actions[0]

    async def waiting(self, view):
        return act(self, view)

    agent, options = team(bot(act=waiting if waits else act), "greedy"), {"record": tmp_path / "games"}
    result = evaluate("greedy", agent, 6, episode="hand", on_illegal="random", **options)
    assert [result.illegal_actions, *(style.illegal_actions for style in result.styles)] == [6, 0, 6]
    assert [member.illegal_actions for member in result.styles[1].members] == [6, 0]
    assert next(read_records(tmp_path / "games")).notes["illegal_actions"] == [0, 1, 0, 0]
    with pytest.raises(InputError, match="illegal actions were replaced in its games"):
        evaluate("greedy", agent, 6, episode="hand", **options)


def test_an_environment_passes_on_an_agents_own_exception_with_its_name():
    with pytest.raises(KeyError) as caught:
        BatchEnv(4, seed=0, agents={(1, 2, 3): bot(act=lambda self, view: {}[0])}).reset()
    assert "The agent Bot raised this" in caught.value.__notes__[0]


def test_act_batch_refuses_rows_that_are_not_the_tables():
    class Careless:
        act = Heuristic().act

        def act_batch(self, rules, tables, rows):
            return Heuristic().act_batch(rules, tables[rows], rows)

    with pytest.raises(InputError, match="Pass the tables whole"):
        BatchEnv(5000, seed=0, agents={1: Careless()}).reset()


def test_an_exit_or_a_fault_outside_play_is_named(tmp_path, monkeypatch):
    (tmp_path / "quitter.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match="'quitter:Bot' raised SystemExit"):
        load("quitter:Bot")
    with pytest.raises(InputError, match=r"checking the rules, the agent 'Bot' raised ZeroDivisionError"):
        evaluate(bot(act=Seeded.act, check_rules=lambda self, rules: 1 / 0), "greedy")
    session = Session(Game(seed=0), [1], ["arena_bots:Exits"] * 4)
    with pytest.raises(InputError, match=r"'arena_bots:Exits', raised SystemExit"):
        while True:
            session.step(GREEDY.act(session.view)) if session.game.turn == 1 else session.let_agent_act()


def test_a_run_closes_what_it_loaded_and_nothing_else(tmp_path):
    log = tmp_path / "log"
    name = f"arena_bots:Logged,log={log}"
    own = load(name)

    def fails(*match):
        with pytest.raises(InputError):
            evaluate(*match)

    for run in [
        lambda: evaluate(f"{name}+greedy", own, 2, rules=SHORT),
        lambda: evaluate("greedy", {name: 1, own: 1}, 2, rules=SHORT),
        lambda: fails(name, "arena_bots:Raises", 2),
        lambda: fails(f"{name}+nobody", "greedy"),
        lambda: gymnasium.make("spades_env:Spades-v0", opponents=name, partner=own).close(),
        lambda: gymnasium.make_vec("spades_env:Spades-v0", 2, partner=name).close(),
        lambda: Session(Game(), [0], [name] * 4).close(),
    ]:
        log.write_text("")
        run()
        assert log.read_text().split() == ["open", "close"]


@pytest.mark.slow
def test_workers_close_theirs(tmp_path):
    with ProcessPoolExecutor(1, get_context("spawn")) as executor:
        for name, options in ("jobs", {"jobs": 2}), ("executor", {"executor": executor}):
            evaluate(f"arena_bots:Logged,log={tmp_path / name}", "greedy", 8, rules=SHORT, **options)
            counts = Counter((tmp_path / name).read_text().split())
            assert counts["open"] == counts["close"] > 1


@pytest.mark.parametrize("preset", PRESETS)
def test_a_view_is_completed_with_chosen_hands(preset):
    for game in every_position(preset, 3):
        view = game.view(game.turn)
        for hands in (game.hands, view.sample_game(5).hands):
            made = view.sample_game(1, hands)
            assert made.hands == hands and made.view(view.seat) == view


def test_hands_that_contradict_the_view_are_refused():
    game = next(game for game in every_position("standard") if any(game.voids[1:]) and len(game.plays) < 40)
    view, hands = game.view(0), [list(hand) for hand in game.hands]
    void = next(seat for seat in (1, 2, 3) if game.voids[seat])
    other, card = next((s, c) for s in (1, 2, 3) for c in hands[s] if c // 13 in game.voids[void])
    swapped = dict(enumerate(hands)) | {void: [card, *hands[void][1:]]}
    swapped[other] = [hands[void][0] if each == card else each for each in hands[other]]
    for wrong, words in [
        (swapped, "could not have happened.*follow suit"),
        ({1: hands[1], 2: hands[2]}, "Seat 3 holds .* gives it 0"),
        ([hands[1], *hands[1:]], "can't be changed"),
        ([hands[0], [hands[0][0], *hands[1][1:]], *hands[2:]], "seen, repeated"),
    ]:
        with pytest.raises(InputError, match=words):
            view.sample_game(hands=wrong)


def test_to_game_refuses_what_is_no_list_of_actions():
    spy = Spy()
    BatchEnv(4, seed=0, agents={(1, 2, 3): spy}).reset()
    with pytest.raises(IllegalAction, match="one for each turn"):
        spy.turns.to_game("relative", np.zeros(len(spy.turns) + 1, int))


@pytest.mark.parametrize(
    "name", ["recurrent_policy:Recurrent", "partner_model:Adapting", "process_bot:Piped"]
)
def test_the_examples_play_alike_every_time(name, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    first, second = (evaluate(f"{name}+greedy", "random", 4, rules=SHORT) for _ in range(2))
    assert first == second and first.hands == 12


def test_a_fresh_that_would_drop_a_subclasses_act_is_refused():
    class Nils(Remembers):
        def act(self, view):
            return 52 if view.phase == "bid" else super().act(view)

    with pytest.raises(AgentError, match=r"gave a Remembers from fresh\(\), so its own act"):
        evaluate(Nils(), "greedy", 2)


def test_a_maker_of_async_players_gets_their_concurrency():
    player = Waits()
    evaluate(bot(fresh=lambda self: player), "greedy", 20, episode="hand")
    assert player.most == 20


def test_an_async_agents_finished_games_outlive_its_batch(tmp_path):
    class Tires(Seeded):
        def __init__(self, limit):
            self.limit = [limit]

        async def act(self, view):
            assert view.hands_played < self.limit[0]
            return Heuristic().act(view)

    def run(limit, **options):
        return evaluate(Tires(limit), "greedy", 20, rules=Rules(target=200), **options)

    whole = run(99, record=tmp_path / "whole")
    with pytest.raises(AgentError):
        run(
            min(len(record.hands) for record in read_records(tmp_path / "whole")) + 1,
            record=tmp_path / "games",
        )
    assert 0 < len(list(read_records(tmp_path / "games"))) < 20
    assert run(99, record=tmp_path / "games").matches == whole.matches
    assert sorted((tmp_path / "games").read_text().splitlines()) == sorted(
        (tmp_path / "whole").read_text().splitlines()
    )


@pytest.mark.slow
def test_one_name_on_both_sides_is_two_agents_in_a_worker_too(tmp_path):
    name = f"arena_bots:Logged,log={tmp_path / 'log'}"
    evaluate(name, name, 2, episode="hand", jobs=2)
    assert (tmp_path / "log").read_text().split().count("open") == 4
