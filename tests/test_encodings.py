"""Observations say what the docs say, show nothing hidden, and stay as they are."""

import random
import runpy
import threading
from pathlib import Path

import numpy as np
import pytest

import plain_encodings as plain
from positions import act, every_position, finish_hand, on_lead, opening
from random_rules import TABLES, random_rules
from spades_env import BatchEnv, Game, IllegalAction, InputError, Rules, env
from spades_env.cards import parse_card, parse_cards
from spades_env.encodings import NAMES, Encoding, as_encoding
from spades_env.encodings.builtin import State
from spades_env.encodings.write import MAX_SIZE
from spades_env.rules import PRESETS
from test_rules import ONE_SUIT_EACH

checksum = runpy.run_path(str(Path(__file__).parents[1] / "benchmarks" / "checksum.py"))["checksum"]
RULES = {name: Rules.preset(name) for name in PRESETS} | {
    "eight, blind": Rules(players=8, blind_nil=True, blind_nil_pass=5, identical_card_wins="earlier"),
    "clubs, passing": Rules.preset("deuces-high", first_trick="lowest_club", nil_pass=2, bidding="suicide"),
    "hearts break": Rules(spades_broken_by="heart_or_queen", target=2000, max_hands=3),
    **{f"random {seed}": random_rules(random.Random(seed)) for seed in range(12)},
}
each_rules = pytest.mark.parametrize("rules", RULES.values(), ids=RULES)
ANY_RULES = ("flat", "relative", "history")
SLOTS_RULES = ("standard", "casual", "solo", "whiz", "suicide")
PAIRS = [(name, key) for name in NAMES for key in (RULES if name in ANY_RULES else SLOTS_RULES)]


def each_pair(*more):
    """Each encoding under each of the rules that it can express."""
    pairs = [*PAIRS, *((name, key) for name in more for key in RULES)]
    return pytest.mark.parametrize(("name", "rules"), [(n, RULES[k]) for n, k in pairs], ids=map(str, pairs))


def views(rules, seed=0):
    """The seat to act and one other, at every step of a hand."""
    for step, game in enumerate(every_position(rules, seed)):
        yield game.view(game.turn)
        yield game.view(step % rules.players)


def fields(name, view):
    encoding = as_encoding(name, view.rules)
    return encoding.layout.split(encoding.encode(view, "int8"))


def from_the_table(encoding, game, seats):
    """Observations and masks as the environments make them: from a table that holds every card."""
    return encoding.encode_batch(game.tables, [0] * len(seats), seats)


@each_rules
@pytest.mark.parametrize("name", ["flat", "relative"])
def test_fields_agree_with_plain_python(name, rules):
    encoding = as_encoding(name, rules)
    for view in views(rules):
        found = encoding.layout.split(encoding.encode(view, "int8"))
        expected = getattr(plain, name)(view)
        assert found.keys() - expected.keys() <= {"looked", "with_partner"}
        assert [field for field, values in expected.items() if (found[field] != values).any()] == [], view


@pytest.mark.parametrize("preset", SLOTS_RULES)
def test_slots_agrees_with_plain_python_and_offers_the_lowest_of_touching_cards(preset):
    encoding = as_encoding("slots", preset)
    ended = finish_hand(Game(Rules.preset(preset, max_hands=1), 0))
    for view in *views(encoding.rules, seed=len(preset)), ended.view(2):
        found, expected = fields("slots", view), plain.slots_encoding(view)
        assert found.keys() == expected.keys()
        assert [field for field, values in expected.items() if (found[field] != values).any()] == [], view
        if view.legal_actions:
            offered = {encoding.from_game(view, action): action for action in view.legal_actions[::-1]}
            assert sorted(offered) == np.flatnonzero(encoding.action_mask(view)).tolist()
            assert [slot for slot in sorted(offered) if slot < 52] == found[
                "slot_playable"
            ].ravel().nonzero()[0].tolist()
            for slot, action in offered.items():
                assert encoding.to_game(view, slot) == action
                assert action >= 52 or action == plain.lowest_touching(view, action)


@pytest.mark.parametrize(
    ("rules", "named"),
    [
        *(("three-player", "players=3"), ("blind-nil", "blind_nil"), ("jokers", "high_trumps")),
        *(("tiny-pairs", "ranks"), (Rules(nil_pass=1), "nil_pass"), (Rules(hand_size=5), "hand_size")),
        *((Rules(first_trick="lowest_club"), "first_trick"), (RULES["hearts break"], "spades_broken_by")),
    ],
)
def test_slots_refuses_by_name_what_it_cannot_express(rules, named):
    with pytest.raises(InputError, match=f"can't express .*{named}"):
        as_encoding("slots", rules)


@each_pair()
def test_hidden_cards_are_placed_as_the_observers_own_are(name, rules):
    encoding = as_encoding(name, rules)
    for step, game in enumerate(every_position(rules)):
        if step % 7:
            continue
        view = game.view(step % rules.players)
        hands = [game.hands[seat] for seat in plain.clockwise(view)[1:]]
        if name == "slots":
            expected = [plain.by_slot(view, hand) for hand in hands]
        elif name == "relative":
            live = [*view.hand, *plain.unseen(view), *{view.offered} - {None}]
            ranks = [
                [[plain.live_rank(view, c, live) for c in plain.in_suit(view, hand, suit)] for suit in order]
                for hand in hands
                for order in [plain.suit_order(view)]
            ]
            expected = [[plain.plane(suit)[: plain.longest_suit(view)] for suit in hand] for hand in ranks]
        else:
            expected = [plain.plane(hand) for hand in hands]
        np.testing.assert_array_equal(encoding.hidden_cards(game, view.seat), expected)
    with pytest.raises(InputError, match="Only a Game"):
        encoding.hidden_cards(view)


def test_the_seats_that_looked_and_the_cards_with_the_partner():
    game = act(opening("blind-nil", scores=(0, 100), deal=ONE_SUIT_EACH), "look 3 3 blind 3 ad 2d 2s 3s")
    assert fields("flat", game.view(1))["looked"].tolist() == [0, 0, 0, 1]
    # Seat 2 holds eleven diamonds, so they are its first suit. It passed the highest and the lowest.
    assert np.argwhere(fields("relative", game.view(2))["with_partner"]).tolist() == [[0, 0], [0, 12]]
    assert not fields("relative", game.view(1))["with_partner"].any()


@pytest.mark.parametrize(
    ("score", "shown"),
    [(-47, (-5, 3, 55)), (499, (49, 9, 1)), (10**9, (127, 0, 0)), (-(10**9), (-127, 0, 127))],
)
def test_scores_below_zero_and_beyond_a_byte(score, shown):
    found = fields("flat", Game(scores=(0, score)).view(1))
    assert tuple(found[field][0] for field in ("score_tens", "score_ones", "to_target")) == shown


@each_rules
def test_history_lists_all_that_the_seat_did_and_saw_in_order(rules):
    encoding, rng = as_encoding("history", rules), random.Random(1)
    game, events = Game(rules, 1, scores=[0] + [150] * (rules.teams - 1)), []
    while not game.hands_played:
        seat = rng.randrange(rules.players)
        view = game.view(seat)
        found = encoding.layout.split(encoding.encode(view, "int8"))
        seen = [1 + (action if seat in shown_to else rules.num_actions) for _, action, shown_to in events]
        assert np.trim_zeros(found["actions"], "b").tolist() == seen
        assert np.trim_zeros(found["seats"], "b").tolist() == [
            1 + (e[0] - seat) % rules.players for e in events
        ]
        assert (found["hand"] == plain.plane(view.hand)).all()
        action = game.legal_actions[0] if game.phase == "blind" and events else rng.choice(game.legal_actions)
        private = {"draw": {game.turn}, "pass": {game.turn, (game.turn + rules.teams) % rules.players}}
        events.append((game.turn, action, private.get(game.phase, range(rules.players))))
        game.step(action)


def test_history_recalls_both_cards_of_each_own_draw():
    game = act(opening("two-player", deal=range(52)), "keep discard discard keep")
    assert fields("history", game.view(0))["drawn"][:4].tolist() == [[1, 2], [5, 6], [9, 0], [0, 0]]
    assert fields("history", game.view(1))["drawn"][:3].tolist() == [[3, 4], [7, 8], [0, 0]]


def test_history_has_room_for_the_longest_hand():
    rules = Rules(players=8, blind_nil=True, blind_nil_behind=0, blind_nil_pass=13, max_hands=1)
    game, steps = Game(rules, 0), 0
    while not game.is_over:
        looks = game.phase == "blind" and game.bids.count(None) > 4
        game.step(game.legal_actions[looks])
        steps += 1
    assert np.count_nonzero(fields("history", game.view(0))["actions"]) == steps == 4 + 8 + 2 * 8 * 13


@each_pair()
def test_unseen_cards_change_neither_observation_nor_mask(name, rules):
    encoding, changed = as_encoding(name, rules), 0
    for step, game in enumerate(every_position(rules)):
        for seat in {game.turn, step % rules.players}:
            other = game.view(seat).sample_game(step)
            changed += other.hands != game.hands
            observations, masks = from_the_table(encoding, game, [seat])
            assert (observations == encoding.encode(game.view(seat))).all()
            for real, sampled in zip(
                (observations, masks), from_the_table(encoding, other, [seat]), strict=True
            ):
                assert (real == sampled).all()
    assert changed > min(40, rules.hand_size)


@pytest.mark.parametrize("name", ANY_RULES)
def test_a_seat_that_may_go_blind_is_shown_nothing_of_its_own_cards(name):
    encoding = as_encoding(name, "blind-nil")
    one, other = (
        from_the_table(encoding, Game("blind-nil", seed, scores=(0, 100), dealer=3), range(4))[0]
        for seed in (0, 1)
    )
    assert (one == other).all(axis=1).tolist() == [True, False, True, False]


@each_rules
@pytest.mark.parametrize("name", ["flat", "history"])
def test_the_mask_is_the_legal_actions(name, rules):
    encoding = as_encoding(name, rules)
    for view in views(rules, seed=1):
        assert encoding.action_mask(view).tolist() == [
            a in view.legal_actions for a in range(rules.num_actions)
        ]


@each_rules
def test_relative_offers_one_slot_for_each_run_of_legal_cards(rules):
    encoding = as_encoding("relative", rules)
    shift = encoding.num_actions - rules.num_actions
    for game in every_position(rules, seed=3):
        view = game.view(game.turn)
        expected = {slot: run for slot, run in plain.slots(view).items() if run[0] in view.legal_actions}
        expected |= {action + shift: [action] for action in view.legal_actions if action >= 52}
        assert np.flatnonzero(encoding.action_mask(view)).tolist() == sorted(expected)
        expected = {slot: [a for a in run if a in view.legal_actions] for slot, run in expected.items()}
        assert sorted(action for run in expected.values() for action in run) == list(view.legal_actions)
        for slot, run in expected.items():
            assert (encoding.to_game(view, slot), encoding.from_game(view, run[-1])) == (run[0], slot)
        assert not from_the_table(encoding, game, [(game.turn + 1) % rules.players])[1].any()


def test_a_card_on_the_table_parts_a_run_only_while_it_is_winning():
    encoding = as_encoding("relative")
    winning = act(on_lead("qh", "kh jh"), "qh").view(1)
    beaten = act(on_lead("qh", "ah", "kh jh"), "qh ah").view(2)
    assert [encoding.from_game(winning, card) for card in parse_cards("kh jh")] == [0, 1]
    assert [encoding.from_game(beaten, card) for card in parse_cards("kh jh")] == [0, 0]
    assert encoding.to_game(beaten, 0) == parse_card("jh")


@each_pair("state")
def test_values_lie_in_the_space_and_float32_is_int8_scaled(name, rules):
    encoding = State(rules) if name == "state" else as_encoding(name, rules)
    batch = BatchEnv(8, rules, seed=0, autoreset="next_step", scores="random", bags="random")
    batch.reset()
    rows, seen = np.arange(8), {"int8": [], "float32": []}
    for _ in range(150):
        batch.step(batch.random_actions())
        for dtype, found in seen.items():
            found.extend(encoding.encode_batch(batch.tables, rows, rows % rules.players, dtype)[0])
    for dtype, found in seen.items():
        space = encoding.space(dtype)
        assert (space.low <= np.min(found, 0)).all() and (np.max(found, 0) <= space.high).all()
    assert (np.array(seen["int8"]) * encoding.scale == seen["float32"]).all()


@pytest.mark.parametrize(("players", "teams"), set(TABLES))
def test_the_largest_rules_fit_the_kernels_row(players, teams):
    rules = Rules(players=players, teams=teams, blind_nil=players == 2 * teams, blind_nil_pass=13)
    longest = {
        "high_trumps": [f"{rank}h" for rank in "23456789tjqka"],
        "left_out": "3c 3d" if players > 2 else "",
    }
    size = 26 if players == 2 else 50 * rules.decks // players
    rules = rules.model_copy(
        update=longest | {"hand_size": size, "draw": False, "blind_nil_pass": min(size, 13)}
    )
    assert max(State(rules).size, *(as_encoding(name, rules).size for name in ANY_RULES)) <= MAX_SIZE


@pytest.mark.parametrize("preset", ["standard", "two-player", "six-player"])
def test_the_state_is_seat_0s_flat_observation_and_then_every_hidden_card(preset):
    aec = env(preset, dtype="int8")
    aec.reset(seed=0)
    for _ in range(9):
        aec.step(aec.game.legal_actions[0])
    seen, state = aec.observe("player_0")["observation"], aec.state()
    found = aec.state_layout.split(state)
    assert (state[: len(seen)] == seen).all()
    assert (found["hands"] == [plain.plane(hand) for hand in aec.game.hands]).all()
    if preset == "two-player":
        stock = finish_hand(aec.game.copy()).history[0].deal[18:]
        assert found["stock"][list(stock)].tolist() == list(range(1, 35)) and found["stock"].sum() == 17 * 35


def test_the_standard_games_sizes_are_fixed():
    found = {name: (e.version, e.size, e.num_actions) for name in NAMES for e in [as_encoding(name)]}
    assert found == {
        "flat": (1, 573, 66),
        "relative": (1, 223, 42),
        "history": (1, 185, 66),
        "slots": (1, 989, 66),
    }


PINNED = {
    ("standard", "flat"): "0e6dc5651c0ad29f",
    ("standard", "relative"): "abb1da1dd7c5c736",
    ("standard", "history"): "a5ad8f778062e486",
    ("two-player", "flat"): "6ee0bf725469ebc9",
    ("two-player", "relative"): "30c0f43204e2a051",
    ("two-player", "history"): "2b7d08e6f7908bfe",
    ("six-player", "flat"): "9ffb27a6f59af3ae",
    ("six-player", "relative"): "9f6b8b6ed95f3906",
    ("six-player", "history"): "c9734625cb1c9a93",
    ("blind-nil", "flat"): "4031f23456e6eb40",
    ("blind-nil", "relative"): "b6d6ad8250a4d33c",
    ("blind-nil", "history"): "93e1ed78f3f56678",
}


@pytest.mark.parametrize(("preset", "name"), PINNED)
def test_games_and_observations_have_not_changed(preset, name):
    """Trained agents depend on these. A change needs a new version of the encoding, beside the old."""
    assert checksum(preset, name) == PINNED[preset, name]


def suit_lengths(view):
    return np.bincount([card // 13 for card in view.hand], minlength=4)


class Lengths:
    name, version, low, high = "lengths", 3, 0, 13
    encode = staticmethod(suit_lengths)


@pytest.mark.parametrize("source", [suit_lengths, Lengths()])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_users_encoding_is_given_the_view_of_the_seat_to_act(source, dtype):
    batch = BatchEnv(3, seed=0, encoding=source, dtype=dtype)
    step = batch.reset()
    for _ in range(60):
        for row in range(3):
            view = batch.game(row).view(step.seat[row])
            assert (step.observation[row] == suit_lengths(view)).all()
            assert tuple(np.flatnonzero(step.action_mask[row])) == view.legal_actions
            assert step.observation[row] in batch.encoding.space(dtype)
        step = batch.step(batch.random_actions())


def test_a_users_encoding_may_give_its_name_version_and_bounds():
    encoding = as_encoding(Lengths())
    assert (encoding.name, encoding.version, encoding.space().high.tolist()) == ("lengths", 3, [13] * 4)


def lengths_with(**attributes):
    return type("Changed", (Lengths,), attributes)()


@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_users_encoding_may_bound_each_value(dtype):
    space = as_encoding(lengths_with(low=-1, high=[13, 12, 11, 10])).space(dtype)
    assert (space.low.tolist(), space.high.tolist()) == ([-1] * 4, [13, 12, 11, 10])


def test_a_users_subclass_is_not_replaced_by_the_built_in_encoding_of_its_name():
    class Mine(Encoding):
        name, encode = "flat", staticmethod(suit_lengths)

    flat = as_encoding("flat")
    assert env(encoding=Mine(flat.rules, flat.layout, 66)).encoding.size == 4


@pytest.mark.parametrize("setting", ["encoding", "reward"])
def test_a_users_function_is_called_from_the_callers_thread_alone(setting):
    threads = set()

    def function(_):
        threads.add(threading.get_ident())
        return [0, 0]

    batch = BatchEnv(4, seed=0, threads=2, **{setting: function})
    batch.reset()
    for _ in range(56):
        batch.step(batch.random_actions())
    assert threads == {threading.get_ident()}


def test_a_users_encoding_is_not_mistaken_for_the_built_in_one_of_the_same_name():
    def flat(view):
        return suit_lengths(view)

    assert env("solo", encoding=as_encoding(flat)).encoding.size == 4


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"encoding": "relativ"}, "Did you mean 'relative'"),
        ({"encoding": 3}, "3 is not an encoding"),
        ({"encoding": Lengths}, "is not an encoding"),
        ({"encoding": lambda view: None}, "flat array of numbers, not None"),
        ({"encoding": lambda view: np.zeros((2, 2))}, "flat array of numbers"),
        ({"encoding": lambda view: [[1], [2, 3]]}, "flat array of numbers"),
        ({"encoding": lengths_with(high=[1, 2])}, "one number as high, or one for each of its 4 values"),
        ({"encoding": lengths_with(low=14)}, "low <= high"),
        ({"encoding": lengths_with(low=None)}, "low <= high"),
        ({"encoding": lambda view: [np.nan]}, "NaN or infinity"),
        ({"encoding": lambda view: view.hand}, "gave 13 values, and then 12"),
        ({"encoding": lambda view: [0.5], "dtype": "int8"}, "int8 can't hold"),
    ],
)
def test_a_bad_encoding_is_refused_with_the_cause(settings, message):
    with pytest.raises(InputError, match=message):
        batch = BatchEnv(1, seed=0, **settings)
        batch.reset()
        for _ in range(12):
            batch.step(batch.random_actions())


def test_an_encoding_refuses_what_does_not_fit_it():
    encoding, game = as_encoding("relative"), opening()
    with pytest.raises(InputError, match=r"rules \(standard\), not the view's \(solo\)"):
        encoding.encode(opening("solo").view(0))
    with pytest.raises(InputError, match=r"reads a View, such as game.view\(game.turn\), not <Game"):
        encoding.encode(game)
    with pytest.raises(IllegalAction, match=r"nearest legal action is 28 \(nil\)"):
        encoding.to_game(game.view(0), 3)
    with pytest.raises(IllegalAction, match="seat 0's turn, not seat 1's"):
        encoding.from_game(game.view(1), 53)
    for rows, seats in (([1], None), ([-1], None), ([0], [4]), ([0], [0, 1]), ([0.0], None)):
        with pytest.raises(InputError, match=r"rows|seats"):
            encoding.encode_batch(game.tables, rows, seats)
