"""`BatchEnv`: the same games however they are batched, seated agents, and the caller's buffers."""

import gc
import itertools
import pickle
import weakref
from collections import Counter

import numpy as np
import pytest

from spades_agents import load
from spades_env import BatchEnv, Game, IllegalAction, InputError, Rules, Timestep
from spades_env.encodings import NAMES
from spades_env.engine.table import TABLE
from spades_env.envs import _kernels, _threads
from spades_env.envs.one_seat import OneSeatBatch
from spades_env.rules import PRESETS

SHORT = Rules(max_hands=2)
ANY_RULES = [name for name in NAMES if name != "slots"]
each_preset_and_encoding = pytest.mark.parametrize(
    ("preset", "encoding"), [*itertools.product(PRESETS, ANY_RULES), ("standard", "slots")]
)


class OneByOne:
    """An agent without its `act_batch`."""

    def __init__(self, agent):
        self.act = agent.act


class Bids:
    def __init__(self, bid):
        self.bid = bid

    def act(self, view):
        return 52 + self.bid if view.phase == "bid" else view.legal_actions[0]


def played(batch, steps=130):
    """Each field of the timesteps, as (T, N, ...)."""
    shown = [batch.reset(), *(batch.step(batch.random_actions()) for _ in range(steps))]
    return Timestep(*map(np.array, zip(*shown, strict=True)))


def same(one, other):
    return all(np.array_equal(*pair) for pair in zip(one, other, strict=True))


@each_preset_and_encoding
def test_each_table_plays_the_game_that_its_seed_number_and_episode_name(preset, encoding):
    rules = Rules.preset(preset, floor=-200)
    batch = BatchEnv(2, rules, seed=9, first_table=40, encoding=encoding, truncate_after=2, stagger=False)
    step, games, counts = batch.reset(), [Game(rules, 9, table=40 + row) for row in range(2)], [0, 0]
    while min(counts) < 1 or games[0].phase != "play":
        actions = batch.random_actions()
        for row, game in enumerate(games):
            view = game.view(game.turn)
            assert (
                step.seat[row] == game.turn and (step.observation[row] == batch.encoding.encode(view)).all()
            )
            game.step(batch.encoding.to_game(view, actions[row]))
        step = batch.step(actions)
        assert step.terminated.tolist() == [game.is_over or game.hands_played == 2 for game in games]
        assert step.truncated.tolist() == [game.hands_played == 2 and not game.is_over for game in games]
        done = np.flatnonzero(step.terminated | step.truncated)
        for row, final in zip(done, batch.final_observations(), strict=True):
            assert (
                final == [batch.encoding.encode(games[row].view(seat)) for seat in range(rules.players)]
            ).all()
            counts[row] += 1
            games[row] = Game(rules, 9, table=40 + row, episode=counts[row])


@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
@pytest.mark.parametrize("seated", [False, True])
def test_threads_and_shards_change_nothing(autoreset, seated, monkeypatch):
    mix = [load("random"), load("greedy")]
    settings = {"rules": Rules(floor=-100), "seed": 3, "reward": "margin", "autoreset": autoreset}
    settings |= {"agents": {1: mix, 2: mix}, "skip_forced": True} if seated else {}
    whole = played(BatchEnv(11, **settings))
    assert whole.terminated.sum() > 11
    assert same(played(BatchEnv(4, first_table=7, **settings)), [array[:, 7:] for array in whole])
    monkeypatch.setattr(_threads, "_WORTH_SHARING", 2)
    assert same(played(BatchEnv(11, threads=3, **settings)), whole)


def test_a_replaced_agent_finishes_its_episodes_and_is_then_let_go():
    class Bidder:
        def __init__(self, bid):
            self.bid = bid

        def act(self, view):
            return 52 + self.bid if view.phase == "bid" else view.legal_actions[0]

    rules = Rules(cap_team_bid=False)
    batch = BatchEnv(32, rules, 0, episode="hand", agents={1: [Bidder(1), Bidder(2)]})
    batch.reset()
    first, seen = weakref.ref(batch.agents_at(1)[0]), set()
    for time in range(100):
        if time in (10, 99):
            batch.set_agents({1: [Bidder(3), Bidder(4)]})
        batch.step(batch.random_actions())
        assert all(batch.game(row).bids[1] in (None, each.bid) for row, each in enumerate(batch.agents_at(1)))
        seen.add(tuple(sorted({each.bid for each in batch.agents_at(1)})))
    assert {(1, 2), (1, 2, 3, 4), (3, 4)} <= seen and not batch.agents_at(0).any()
    gc.collect()
    assert first() is None


def test_an_agent_plays_alike_in_a_batch_and_one_view_at_a_time():
    agent = load("random")
    one, other = (played(BatchEnv(3, SHORT, 0, agents={(1, 3): each})) for each in (agent, OneByOne(agent)))
    assert same(one, other) and set(one.seat.flat) == {0, 2}


def test_agents_may_be_named_and_only_those_are_closed(monkeypatch):
    closed = []
    monkeypatch.setattr(Bids, "close", lambda self: closed.append(self.bid), raising=False)
    named = BatchEnv(3, SHORT, 0, agents={0: "greedy", (1, 3): {f"{__name__}:Bids,bid=2": 1, Bids(3): 1}})
    given = BatchEnv(3, SHORT, 0, agents={0: load("greedy"), (1, 3): [Bids(2), Bids(3)]})
    assert same(played(named), played(given))
    with pytest.raises(InputError, match="Did you mean 'greedy'"):
        named.set_agents({0: "gredy", (1, 3): "random"})
    named.close(), given.close()
    assert closed == [2]


def test_a_seed_starts_over_and_no_seed_goes_on():
    batch = BatchEnv(2, SHORT, seed=4)
    first = played(batch, 20)
    assert batch.reset() and batch.game(1).hands == Game(SHORT, 4, table=1, episode=1).hands
    assert same(batch.reset(seed=4), [array[0] for array in first])
    assert same(batch.step(batch.random_actions()), [array[1] for array in first])


def test_random_actions_are_uniform_over_the_legal_ones():
    batch = BatchEnv(14_000, seed=0, dtype="int8")
    batch.reset()
    counts = Counter(batch.random_actions().tolist())
    assert sorted(counts) == list(range(52, 66)) and all(880 < n < 1120 for n in counts.values())


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("encoding", NAMES)
def test_the_callers_buffers_are_filled_whatever_they_held(encoding, dtype):
    settings = {"rules": SHORT, "seed": 0, "encoding": encoding, "dtype": dtype, "reward": "margin"}
    expected, batch = played(BatchEnv(3, **settings)), BatchEnv(3, **settings)
    # Guard values on both sides would show a write past either end.
    store = Timestep(*(np.ones_like(np.concatenate([array] * 3)) for array in expected))
    store = store._replace(action_mask=store.action_mask.astype(bool))
    for time in range(131):
        out = Timestep(*(array[131 + time] for array in store))
        assert (batch.step(batch.random_actions(), out=out) if time else batch.reset(out=out)) is out
        assert all((array[[130, 132 + time]] == 1).all() for array in store)
    assert same([array[131:262] for array in store], expected)


def test_without_buffers_no_result_is_ever_written_over():
    batch = BatchEnv(2, seed=0)
    first, second = batch.reset(), batch.step(batch.random_actions())
    assert not any(np.shares_memory(one, other) for one in first for other in second)


@pytest.mark.parametrize(
    "change",
    [
        lambda step: tuple(step),
        lambda step: step._replace(observation=step.observation[:1]),
        lambda step: step._replace(observation=step.observation.astype(np.int8)),
        lambda step: step._replace(observation=np.asfortranarray(step.observation)),
        lambda step: step._replace(seat=np.broadcast_to(0, 2)),
        lambda step: step._replace(rewards=None),
    ],
)
def test_buffers_that_do_not_fit_are_refused(change):
    batch = BatchEnv(2, seed=0)
    step = batch.reset()
    with pytest.raises(InputError, match=r"out(\.\w+)? must be a"):
        batch.step(batch.random_actions(), out=change(step))


@pytest.mark.parametrize("encoding", ["flat", "relative"])
def test_skipping_forced_cards_plays_the_same_games_in_fewer_steps(encoding):
    scores, steps = [], []
    for skip in (False, True):
        batch = BatchEnv(1, SHORT, 0, encoding=encoding, skip_forced=skip)
        shown = [batch.reset()]
        while not shown[-1].terminated[0]:
            shown.append(batch.step(shown[-1].action_mask.argmax(1)))
        scores.append((batch.final_games()[0].scores, shown[-1].rewards.tolist()))
        choices = [step.action_mask.sum() for step in shown[:-1]]
        steps.append(len(choices) if skip else sum(n > 1 for n in choices))
    assert scores[0] == scores[1] and steps[0] == steps[1] < 100


def test_each_episode_draws_its_opponents_by_weight_and_a_team_shares_its_draw():
    seats = OneSeatBatch(
        600, opponents={Bids(1): 3, Bids(2): 1, Bids(3): 0}, episode="hand", seed=0, stagger=False
    )
    seats.reset()
    drawn = []
    for _ in range(2):
        for _ in range(28):
            seats.step(seats.action_masks().argmax(1))
        drawn.append([game.bids[1::2] for game in seats.batch.final_games()])
    counts = Counter(zip(*drawn, strict=True))
    assert len(counts) == 4 and 300 < counts[(1, 1), (1, 1)] < 375 and 20 < counts[(2, 2), (2, 2)] < 56


def test_new_opponents_sit_down_at_the_next_episode():
    seats = OneSeatBatch(2, opponents=Bids(1), partner=Bids(4), rules=SHORT, seed=0, stagger=False)
    seats.reset()
    seats.set_opponents(Bids(2))
    bids = []
    for _ in range(56):
        seats.step(seats.action_masks().argmax(1))
        bids += [game.bids for game in seats.batch.final_games()]
    assert bids == [(0, 1, 4, 1)] * 2 + [(0, 2, 4, 2)] * 2
    with pytest.raises(InputError, match=r"plays seats \[0\], which can't change to \[0, 2\]"):
        seats.set_opponents(Bids(2), partner="self")


def test_actions_of_an_agent_come_in_the_encodings_numbering():
    batch, agent = BatchEnv(3, seed=0, encoding="relative"), load("greedy")
    step = batch.reset()
    for _ in range(30):
        views = [batch.game(row).view(step.seat[row]) for row in range(3)]
        actions = batch.actions_of(agent)
        assert actions.tolist() == [batch.encoding.from_game(view, agent.act(view)) for view in views]
        step = batch.step(actions)


@pytest.mark.parametrize("autoreset", ["same_step", "next_step"])
def test_the_state_is_counted_from_the_seat_that_observes(autoreset):
    batch = BatchEnv(5, seed=0, episode="hand", autoreset=autoreset)
    batch.reset()
    for _ in range(60):
        step = batch.step(batch.random_actions())
        assert (batch.state()[:, :573] == step.observation).all()
    hands = batch.state_layout.split(batch.state([2] * 5))["hands"].reshape(5, 4, 52)
    assert tuple(np.flatnonzero(hands[3, 0])) == batch.game(3).hands[2]


@pytest.mark.parametrize("encoding", NAMES)
def test_hidden_cards_are_the_other_seats_hands_in_turn(encoding):
    batch = BatchEnv(4, seed=0, encoding=encoding)
    step = Timestep(*(array[-1] for array in played(batch, 18)))
    labels = batch.hidden_cards().reshape(4, 3, -1)
    for row, seat in enumerate(step.seat):
        hands = [batch.game(row).hands[(seat + place) % 4] for place in (1, 2, 3)]
        assert (
            labels[row].sum(axis=1).tolist() == list(map(len, hands)) and labels[row].sum(axis=0).max() == 1
        )
        assert encoding != "flat" or [tuple(np.flatnonzero(each)) for each in labels[row]] == hands


@pytest.mark.parametrize("answer", [0, 99, -1, 2**70, 53.5, None])
def test_an_agent_that_breaks_the_rules_is_named_and_the_batch_asks_for_a_reset(answer):
    class Cheat:
        def act(self, view):
            return answer

        def __repr__(self):
            return "Cheat"

    batch = BatchEnv(2, seed=0, agents={1: Cheat()}, threads=2)
    batch.reset(options={"dealer": 3})
    with pytest.raises(IllegalAction, match=r"The agent Cheat.* broke the rules.*Seat 1 may choose"):
        batch.step([53, 53])
    with pytest.raises(InputError, match=r"Call reset\(\) first"):
        batch.step([53, 53])


def test_a_lone_table_keeps_nothing_of_past_episodes():
    batch = BatchEnv(1, SHORT, seed=0)
    played(batch, 112 * 3 + 60)
    assert len(batch.episodes.game.history) == 1


def test_a_table_takes_at_most_a_kilobyte():
    assert TABLE.itemsize + _kernels.STATUS.itemsize + 8 + 4 * 8 <= 1024  # with its row number and seating


def test_one_illegal_action_changes_no_table_nor_the_callers_array():
    strict, lenient = (BatchEnv(9, seed=0, illegal_action=way) for way in ("raise", "random"))
    strict.reset(), lenient.reset()
    actions = strict.random_actions()
    actions[4] = 0
    with pytest.raises(IllegalAction, match="Table 4"):
        strict.step(actions)
    assert set(strict.game(0).bids) == {None}
    with pytest.warns(UserWarning, match="random legal action"):
        assert lenient.step(actions).illegal_action.nonzero()[0].tolist() == [4]
    assert actions[4] == 0


@pytest.mark.parametrize("stagger", [False, True])
def test_threads_that_wait_in_compiled_code_play_the_same_games(stagger):
    settings = {"seed": 3, "episode": "hand", "dtype": "int8", "stagger": stagger}
    alone, shared = BatchEnv(2100, **settings), BatchEnv(2100, threads=3, **settings)
    for _ in range(2):  # a reset moves the tables, and each step has new arrays
        alone.reset(), shared.reset()
        for _ in range(300 if stagger else 58):
            actions = alone.random_actions()
            assert all(map(np.array_equal, alone.step(actions), shared.step(actions)))
            assert np.array_equal(alone.final_observations(0), shared.final_observations(0))
    shared.close()


@pytest.mark.parametrize("tables", [1, 3])
def test_a_batch_unpickled_from_read_only_memory_leaves_it_alone(tables):
    batch, lent = BatchEnv(tables, seed=0, agents={1: load("greedy")}), []
    batch.reset()
    content = pickle.dumps(batch, 5, buffer_callback=lambda each: lent.append(bytes(each.raw())))
    before, again = [bytearray(each) for each in lent], pickle.loads(content, buffers=lent)
    for _ in range(50):
        assert same(again.step(again.random_actions()), batch.step(batch.random_actions()))
    assert lent == before
