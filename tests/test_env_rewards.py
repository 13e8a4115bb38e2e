"""Rewards are what the docs define, and reach the right seats and actions."""

import random

import gymnasium
import numpy as np
import pytest

import referee
from random_rules import random_rules
from spades_agents import load
from spades_env import BatchEnv, FinishedHand, InputError, Rules, credit_rewards, env, parallel_env
from spades_env.envs import SpadesEnv, SpadesVectorEnv
from spades_env.envs.episodes import hand_limit
from spades_env.rules import PRESETS
from test_rules import ONE_SUIT_EACH

RULES = [Rules(max_hands=3), Rules(teams=4, floor=-150), Rules(players=6, max_hands=2, bag_limit=3)]
RULES += [random_rules(random.Random(seed)).model_copy(update={"max_hands": 3}) for seed in range(9)]


def defined(rules, hand, episode, reward):
    """By seat, for one finished hand, from the plain referee's scoring."""
    points, bags = referee.score(rules, hand.bids, hand.tricks, hand.bags_before, hand.blind)
    points = np.array(points, float)
    if episode == "hand":
        taken = np.subtract(bags, hand.bags_before)
        owed = taken if rules.bag_penalty_to == "own" else taken.sum() - taken
        points -= owed * rules.bag_penalty / rules.bag_limit
    if reward == "win":
        standing = points if episode == "hand" else np.array(hand.scores)
        best = np.isclose(standing, standing.max())
        decided = best.sum() == 1 and (episode == "hand" or hand.phase == "over")
        by_team = np.where(best, 1, -1 / (rules.teams - 1)) * decided
    else:
        by_team = (points - (reward == "margin") * (points.sum() - points) / (rules.teams - 1)) / 100
    return np.tile(by_team, rules.team_size)


@pytest.mark.parametrize("rules", RULES, ids=range(len(RULES)))
@pytest.mark.parametrize("episode", ["game", "hand"])
@pytest.mark.parametrize("reward", ["win", "margin", "points"])
def test_every_seat_is_paid_as_defined(rules, episode, reward):
    settings = {"episode": episode, "reward": reward, "bags": "random"}
    aec, batch, rng = env(rules, **settings), BatchEnv(1, rules, seed=1, **settings), random.Random(0)
    aec.reset(seed=1)
    batch.reset()
    owed = np.zeros(rules.players)
    for agent in aec.agent_iter():
        _, since_last_turn, over, _, _ = aec.last(observe=False)
        seat, hands = aec.possible_agents.index(agent), aec.game.hands_played
        assert since_last_turn == pytest.approx(owed[seat], abs=1e-5)
        owed[seat] = 0
        action = None if over else rng.choice(aec.game.legal_actions[:4])
        aec.step(action)
        if not over:
            ended = aec.game.hands_played > hands
            expected = defined(rules, aec.game.history[-1], episode, reward) if ended else 0 * owed
            step = batch.step([action])
            assert np.allclose([list(aec.rewards.values()), step.rewards[0]], expected, atol=1e-6)
            assert step.terminated[0] == aec.terminations[agent]
            assert step.terminated[0] == (aec.game.is_over or (ended and episode == "hand"))
            owed += expected
    assert not owed.any()


def rewards_of(bids, **settings):
    """Seat 0 holds the spades and takes every trick."""
    parallel = parallel_env(**settings)
    parallel.reset(options={"deal": ONE_SUIT_EACH, "dealer": 3})
    for action in [52 + bid for bid in bids] + [None] * 52:
        result = parallel.step({f"player_{parallel.game.turn}": action or parallel.game.legal_actions[0]})
    return [round(reward, 5) for reward in result[1].values()], result[2]["player_0"], result[3]["player_0"]


@pytest.mark.parametrize(
    ("settings", "ours", "theirs", "terminated", "truncated"),
    [
        # Bidding 9 and taking 13 is 94 points and 4 bags, against -20.
        ({"reward": "win"}, 0, 0, False, False),
        ({"reward": "margin"}, 1.14, -1.14, False, False),
        ({"reward": "points"}, 0.94, -0.2, False, False),
        ({"episode": "hand"}, 0.74, -0.74, True, False),
        ({"episode": "hand", "reward": "points", "bags": (0, 0)}, 0.54, -0.2, True, False),
        ({"episode": "hand", "reward": "points", "bags": (9, 0)}, 0.54, -0.2, True, False),
        ({"episode": "hand", "reward": "win", "scores": (0, 400)}, 1, -1, True, False),
        ({"scores": (450, 0)}, 1, -1, True, False),
        ({"scores": (450, 0), "truncate_after": 1}, 1, -1, True, False),
        ({"truncate_after": 1}, 1, -1, True, True),
        ({"truncate_after": 1, "reward": "win", "scores": (-350, 206)}, -1, 1, True, True),
        ({"truncate_after": 1, "scores": (0, 114)}, 0, 0, True, True),
        ({"truncate_after": 1, "reward": "margin"}, 1.14, -1.14, False, True),
        ({"rules": Rules(max_hands=1), "scores": (0, 114)}, 0, 0, True, False),
        ({"reward": lambda hand: [hand.tricks[0], -hand.bids[1]]}, 13, -1, False, False),
    ],
)
def test_worked_cases(settings, ours, theirs, terminated, truncated):
    assert rewards_of((8, 1, 1, 1), **settings) == ([ours, theirs] * 2, terminated, truncated)


def returns(rules, reward, **settings):
    """Each table's first game: (N, seats) sums of rewards in float32, and the last positions."""
    batch = BatchEnv(24, rules, 0, reward=reward, dtype="int8", **settings)
    agent, total, games = load("greedy"), np.zeros((24, batch.rules.players), np.float32), {}
    batch.reset()
    while len(games) < 24:
        step, live = batch.step(batch.actions_of(agent)), [row not in games for row in range(24)]
        total[live] += step.rewards[live]
        assert np.allclose(step.rewards.sum(axis=1), 0, atol=1e-6)
        games = dict(zip(np.flatnonzero(step.terminated), batch.final_games(), strict=True)) | games
    return total, [games[row] for row in range(24)]


@pytest.mark.parametrize("preset", PRESETS)
def test_a_games_chance_rewards_add_up_to_its_result(preset):
    settings = {"scores": "random", "bags": "random", "truncate_after": 4}
    (chance, games), (win, _) = (returns(preset, reward, **settings) for reward in (None, "win"))
    rules, scores = Rules.preset(preset), np.array([game.scores for game in games])
    ahead = scores == scores.max(axis=1, keepdims=True)
    result = np.where(ahead, 1, -1 / (rules.teams - 1)) * (ahead.sum(axis=1, keepdims=True) == 1)
    assert np.array_equal(win, np.tile(result, rules.team_size).astype(np.float32))
    assert np.abs(chance - win).max() <= (2e-7 if rules.teams > 3 else 0)  # a third is not a binary fraction


def payments(kind, **settings):
    """The rewards in one game of first legal actions, through one kind of environment."""
    if kind in ("aec", "parallel"):
        table = (env if kind == "aec" else parallel_env)(**settings)
        table.reset(seed=5)
        while table.agents and not (kind == "aec" and table.terminations["player_0"]):
            action, actor = table.game.legal_actions[0], f"player_{table.game.turn}"
            result = table.step(action if kind == "aec" else {actor: action})
            yield (table.rewards if kind == "aec" else result[1])["player_0"]
        return
    settings, done = settings | {"opponents": "greedy", "partner": "self", "seed": 5}, False
    if kind == "torchrl":
        from spades_training.torchrl_env import SpadesTorchEnv
        from test_torchrl import first_legal

        steps = SpadesTorchEnv(1, **settings).rollout(999, first_legal)
        yield from steps["next", "reward"].flatten().tolist()
        return
    if kind == "sb3":
        from spades_training import SpadesVecEnv

        table = SpadesVecEnv(1, **settings)
    else:
        table = SpadesEnv(**settings) if kind == "gymnasium" else SpadesVectorEnv(1, **settings)
    table.reset()
    while not done:
        _, reward, done, *_ = table.step(table.action_masks().argmax(axis=-1))
        yield np.asarray(reward).item()


@pytest.mark.parametrize(
    "kind",
    ["aec", "parallel", "gymnasium", "vector"]
    + [pytest.param(kind, marks=pytest.mark.slow) for kind in ("sb3", "torchrl")],
)
def test_chance_adds_up_to_win_in_every_environment_under_every_preset(kind):
    in_parts = 0
    for preset in PRESETS:
        settings = {"rules": preset, "truncate_after": 2, "scores": "random"}
        chance, win = (list(payments(kind, reward=reward, **settings)) for reward in (None, "win"))
        assert sum(chance) == pytest.approx(sum(win), abs=2e-7) and not any(win[:-1])
        in_parts += any(chance[:-1]) and sum(win) != 0
    assert in_parts > len(PRESETS) / 2


def test_chance_pays_most_for_the_hand_that_matters_most():
    def paid(scores, **settings):
        return rewards_of((8, 1, 1, 1), scores=scores, reward="chance", **settings)[0][0]

    level, late, decided = (paid(scores, episode="hand") for scores in [(0, 0), (350, 350), (300, -900)])
    assert 0 < decided < 0.01 and 0.1 < level < late < 1
    assert paid((0, 0)) == level and paid((300, -900)) > 0.99  # a game's first hand pays its head start too


def test_random_play_is_paid_after_every_hand_and_cut_off_by_a_limit_that_suits_the_target():
    batch = BatchEnv(8, seed=0, stagger=False, dtype="int8")
    batch.reset()
    steps = [batch.step(batch.random_actions()) for _ in range(56 * 30)]
    assert np.mean([step.rewards != 0 for step in steps[55::56]]) > 0.9 and steps[-1].truncated.all()
    limits = [hand_limit(Rules(**each)) for each in ({"target": 100}, {"target": 5000}, {"max_hands": 70})]
    assert limits == [14, 204, 70]
    with pytest.raises(InputError, match="truncate_after"):
        BatchEnv(1, truncate_after="never")


def test_a_lone_hand_that_is_tied_but_for_rounding_is_a_draw():
    """With bags at a third of a point, -100/3 * n is inexact: equal teams must still come out equal."""
    batch = BatchEnv(
        512,
        Rules(teams=4, bag_limit=3, bag_penalty=10),
        0,
        episode="hand",
        reward="win",
        bags="random",
        stagger=False,
    )
    batch.reset()
    for _ in range(56):
        step = batch.step(batch.actions_of(load("greedy")))
    hands = [FinishedHand(batch.rules, game.tables) for game in batch.final_games()]
    assert np.allclose(step.rewards, [defined(batch.rules, hand, "hand", "win") for hand in hands])
    assert not step.rewards.any(axis=1).all()


@pytest.mark.parametrize("partner", ["random", "self"])
def test_the_learner_is_paid_for_hands_that_end_on_anothers_card(partner):
    rules = Rules(max_hands=6)
    settings = {"rules": rules, "reward": "margin", "opponents": "random", "partner": partner, "seat": 1}
    one, paid, over = gymnasium.make("spades_env:Spades-v0", **settings), [], False
    _, info = one.reset(seed=0)
    while not over:
        _, reward, over, _, info = one.step(info["action_mask"].argmax())
        paid += [reward] * bool(reward)
    assert paid == pytest.approx(
        [defined(rules, hand, "game", "margin")[1] for hand in one.unwrapped.game.history]
    )


@pytest.mark.parametrize("answer", [None, 1.0, [1, 2, 3, 4], [np.nan, 0], ["a", "b"], [[1], [2, 3]]])
def test_a_bad_reward_function_is_named_and_the_environment_asks_for_a_reset(answer):
    aec = env(reward=lambda hand: answer)
    aec.reset(seed=0)
    with pytest.raises(InputError, match="must give 2 finite numbers, one for each team"):
        for _ in range(56):
            aec.step(aec.game.legal_actions[0])
    with pytest.raises(InputError, match=r"Call reset\(\) first"):
        aec.step(52)


def test_random_scores_and_bags_cover_the_positions_from_which_a_game_goes_on():
    batch = BatchEnv(400, Rules(floor=-60), seed=0, episode="hand", scores="random", bags="random")
    batch.reset()
    games = [batch.game(row) for row in range(400)]
    scores = np.array([game.scores for game in games])
    assert -60 < scores.min() < -50 and 490 < scores.max() < 500 and abs(np.corrcoef(scores.T)[0, 1]) < 0.15
    assert {bags for game in games for bags in game.bags} == set(range(10))


def rollout(steps, **settings):
    batch = BatchEnv(3, seed=0, **settings)
    shown = [batch.reset()]
    shown += [batch.step(batch.random_actions()) for _ in range(steps)]
    seats, rewards, terminated, truncated = (
        np.array([getattr(step, name) for step in shown])
        for name in ("seat", "rewards", "terminated", "truncated")
    )
    return seats[:-1], rewards[1:], (terminated | truncated)[1:]


@pytest.mark.parametrize(
    "rules", [Rules(max_hands=2), Rules(players=3), Rules(blind_nil=True, max_hands=3)], ids=str
)
def test_credit_matches_what_pettingzoo_tells_each_seat_at_its_next_turn(rules):
    settings = {"rules": rules, "reward": "points", "truncate_after": 3}
    batch, aec = BatchEnv(1, seed=0, **settings), env(**settings)
    step, told, waiting, record = batch.reset(), {}, {}, []
    aec.reset(seed=0)
    for time in range(400):
        seat, action = step.seat, batch.random_actions()
        step = batch.step(action)
        record.append((seat, step.rewards, step.terminated | step.truncated))
        waiting[aec.agent_selection] = time
        aec.step(action[0])
        while aec.agents:
            _, reward, terminated, truncated, _ = aec.last(observe=False)
            if aec.agent_selection in waiting and (terminated or truncated or time < 399):
                told[waiting.pop(aec.agent_selection)] = reward, -1 if terminated or truncated else time + 1
            if not (terminated or truncated):
                break
            aec.step(None)
        else:
            aec.reset()
    credit = credit_rewards(*zip(*record, strict=True))
    complete = np.flatnonzero(credit.complete).tolist()
    assert complete == sorted(told) and len(complete) == 400 - rules.players
    assert {time: (credit.reward[time, 0], credit.next_step[time, 0]) for time in complete} == told
    assert np.count_nonzero(credit.reward) > 4 * rules.players


def test_advantages_follow_each_seats_own_decisions():
    seats, rewards, done = rollout(150, rules=Rules(max_hands=2), reward="margin")
    values, gamma, lam = np.random.default_rng(0).normal(size=seats.shape), 0.9, 0.7

    def plain(time, row):
        seat, reward = seats[time, row], 0
        for later in range(time, len(seats)):
            if later > time and seats[later, row] == seat:
                return reward + gamma * (values[later, row] + lam * plain(later, row)) - values[time, row]
            reward += rewards[later, row, seat]
            if done[later, row]:
                return reward - values[time, row]
        return 0

    expected = [[plain(time, row) for row in range(3)] for time in range(150)]
    assert np.allclose(
        credit_rewards(seats, rewards, done).advantages(values, gamma, lam), expected, atol=1e-4
    )


def test_credit_refuses_arrays_that_do_not_belong_together():
    seats, rewards, done = rollout(5)
    with pytest.raises(InputError, match=r"not \(5, 3\), \(5, 3\) and \(5, 3\)"):
        credit_rewards(seats, rewards[..., 0], done)
    with pytest.raises(InputError, match="seats must be whole numbers from 0 to 3"):
        credit_rewards(seats - 1, rewards, done)
    with pytest.raises(InputError, match=r"values must have shape \(5, 3\)"):
        credit_rewards(seats, rewards, done).advantages(np.zeros((6, 3)))


@pytest.mark.parametrize("gather", [list, np.stack])
def test_credit_refuses_rows_that_out_wrote_over(gather):
    batch = BatchEnv(16, seed=0, episode="hand")
    step, kept = batch.reset(), []
    for _ in range(60):
        seat = step.seat
        step = batch.step(batch.random_actions(), out=step)
        kept.append((seat, step.rewards, step.terminated | step.truncated))
    with pytest.raises(InputError, match="out= wrote over"):
        credit_rewards(*map(gather, zip(*kept, strict=True)))
