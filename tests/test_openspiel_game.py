"""Our rules as an OpenSpiel game, under OpenSpiel's own checks and algorithms."""

import itertools
import math
import pickle
import random
from collections import Counter

import numpy as np
import pyspiel
import pytest
from open_spiel.python import policy as policies
from open_spiel.python.algorithms import cfr, exploitability, ismcts, mcts
from open_spiel.python.bots.uniform_random import UniformRandomBot

import spades_agents
from positions import every_position
from random_rules import random_rules
from spades_agents.arena import evaluate
from spades_agents.exact import equilibrium, exploit, game_size
from spades_env import InputError, Rules
from spades_env.openspiel import as_agent, as_policy, load_game, state_of
from spades_env.rules import PRESETS

MICRO = Rules.preset("tiny", suits=2, left_out=["Q♥"])
ONE_CARD = Rules.preset("tiny-pairs", suits=1, ranks=4, hand_size=1)
ENUMERABLE = {
    "dealt": MICRO,
    "drawn": Rules.preset("tiny", draw=True, suits=2, ranks=2, hand_size=1),
    "three": Rules.preset("tiny", players=3, teams=3, suits=2, ranks=2, hand_size=1),
    "passing": ONE_CARD.model_copy(update={"nil_pass": 1}),
    "blind": ONE_CARD.model_copy(update={"blind_nil": True, "blind_nil_behind": 0, "blind_nil_pass": 0}),
}
each_enumerable = pytest.mark.parametrize(
    "rules",
    [
        pytest.param(rules, id=name, marks=[pytest.mark.slow] * (rules.players == 4))
        for name, rules in ENUMERABLE.items()
    ],
)
SOME_RULES = [*map(Rules.preset, PRESETS), *(random_rules(random.Random(seed)) for seed in range(10))]


def histories(state, chance=1.0):
    """Every state after the deal, with the chance of its deal."""
    if state.is_chance_node():
        for outcome, odds in state.chance_outcomes():
            yield from histories(state.child(outcome), chance * odds)
        return
    yield state, chance
    for action in state.legal_actions():
        yield from histories(state.child(action), chance)


def dealt(state, rng):
    while state.is_chance_node():
        state.apply_action(rng.choices(*zip(*state.chance_outcomes(), strict=True))[0])
    return state


@pytest.mark.parametrize(
    "indexes",
    [[3, 13, 14, 17, 18], pytest.param(range(len(SOME_RULES)), marks=pytest.mark.slow)],
    ids=["brief", "long"],
)
def test_openspiels_own_checks_pass(indexes):
    for index in indexes:
        pyspiel.random_sim_test(load_game(SOME_RULES[index]), num_sims=1, serialize=True, verbose=False)


def test_a_game_is_named_by_a_preset_a_file_or_its_own_string(tmp_path):
    (path := tmp_path / "house.toml").write_text('preset = "jokers"\nnil = false')
    game = pyspiel.load_game("spades_env", {"rules": str(path)})
    path.unlink()
    assert pyspiel.load_game(str(game)).rules == pickle.loads(pickle.dumps(game)).rules
    assert game.rules == Rules.preset("jokers", nil=False)
    state = dealt(game.new_initial_state(), random.Random(0)).child(55)
    assert pickle.loads(pickle.dumps(state)).information_state_string() == state.information_state_string()
    with pytest.raises(InputError, match="your turn to bid"):
        state.apply_action(0)
    assert str(load_game("tiny")) == "spades_env(rules=tiny)"
    assert pyspiel.load_game("spades_env").rules == Rules()
    with pytest.raises(InputError, match="Did you mean 'tiny'"):
        pyspiel.load_game("spades_env", {"rules": "tny"})


@each_enumerable
def test_deals_are_equally_likely_and_information_states_have_perfect_recall(rules):
    size, leaves, pasts, tensors = game_size(rules), 0, {}, {}
    recalled = {}
    for state, chance in histories(load_game(rules).new_initial_state()):
        assert chance == pytest.approx(1 / size.deals)
        history, player = tuple(state.history()), state.current_player()
        if state.is_terminal():
            leaves += 1
            continue
        name = state.information_state_string()
        recalled[history] = player, name
        earlier = ((recalled.get(history[:step]), action) for step, action in enumerate(history))
        past = [(seen[1], action) for seen, action in earlier if seen and seen[0] == player]
        assert pasts.setdefault(name, (past, state.legal_actions())) == (past, state.legal_actions())
        assert tensors.setdefault(tuple(state.information_state_tensor()), name) == name
    assert (leaves, len(tensors)) == (size.histories, len(pasts))
    assert sum(len(legal) > 1 for _, legal in pasts.values()) == size.information_states


def test_with_two_decks_each_hand_has_its_true_odds():
    rules, odds = Rules(players=6, suits=2, ranks=3, hand_size=2), Counter()
    start = load_game(rules).new_initial_state()
    for first, chance in start.chance_outcomes():
        for second, then in start.child(first).chance_outcomes():
            odds[tuple(sorted((first % 52, second % 52)))] += chance * then
    hands = Counter(itertools.combinations(rules.deck, 2))
    assert odds == pytest.approx({hand: ways / math.comb(12, 2) for hand, ways in hands.items()})


@pytest.mark.parametrize("rules", SOME_RULES[::2], ids=range(len(SOME_RULES[::2])))
def test_a_resampled_state_looks_the_same_to_its_player_and_to_no_other(rules):
    rng = random.Random(0)
    state, moved = dealt(load_game(rules).new_initial_state(), rng), False
    while not state.is_terminal():
        if not moved or rng.random() < 0.05:
            player = rng.randrange(rules.players)
            other = state.resample_from_infostate(player, rng.random)
            for what in ("information_state_string", "information_state_tensor", "observation_tensor"):
                assert getattr(other, what)(player) == getattr(state, what)(player)
            moved |= other.history() != state.history()
        state.apply_action(rng.choice(state.legal_actions()))
    assert moved


def test_a_game_becomes_a_state_with_the_first_bidder_as_player_0():
    for game in itertools.islice(every_position("jokers", 1), 0, None, 9):
        state = state_of(game)
        assert state.current_player() == (game.turn - game.dealer - 1) % 4
        assert state.view(state.current_player()).hand == game.hands[game.turn]
    with pytest.raises(InputError, match="blind_nil_behind=0"):
        state_of(next(every_position("blind-nil")))


def several_policies(game):
    mixed = policies.TabularPolicy(game)
    weights = np.random.default_rng(0).random(mixed.legal_actions_mask.shape) ** 3 * mixed.legal_actions_mask
    mixed.action_probability_array = weights / weights.sum(axis=1, keepdims=True)
    yield as_agent(mixed), mixed
    yield "random", policies.UniformRandomPolicy(game)
    for agent in (*map(spades_agents.load, ("greedy", "heuristic")), equilibrium(game.rules).agent):
        yield agent, as_policy(game, agent)


@pytest.mark.parametrize(
    "rules", [MICRO, pytest.param("tiny", marks=pytest.mark.slow)], ids=["micro", "tiny"]
)
def test_our_exploitability_is_openspiels(rules):
    game = load_game(rules)
    for agent, policy in several_policies(game):
        theirs = exploitability.exploitability(game, policy)
        assert exploit(agent, rules).exploitability == pytest.approx(theirs, abs=1e-9)


@each_enumerable
def test_each_seats_gain_is_openspiels(rules):
    game = load_game(rules)
    theirs = exploitability.nash_conv(game, policies.UniformRandomPolicy(game), return_only_nash_conv=False)
    assert exploit("random", rules).gains == pytest.approx(list(theirs.player_improvements), abs=1e-9)


def test_openspiels_cfr_converges_and_its_policy_can_be_seated():
    solver = cfr.CFRPlusSolver(load_game(MICRO))
    for _ in range(4):
        solver.evaluate_and_update_policy()
    agent = as_agent(solver.average_policy())
    assert exploit(agent, MICRO).exploitability < exploit("random", MICRO).exploitability / 3
    assert evaluate(agent, "random", games=200, rules=MICRO).margin_per_hand_ci[0] > 0
    with pytest.raises(InputError, match="is for the rules"):
        evaluate(agent, "random", games=2, rules="small")


def test_bots_can_be_seated_and_never_see_the_real_cards():
    class Peeking:
        def step(self, state):
            seen.append(state.view(1).hand)
            return state.legal_actions()[0]

    rng, seen = np.random.RandomState(0), []
    game = next(every_position("standard"))
    as_agent(Peeking()).act(game.view(game.turn))
    assert len(seen[0]) == 13 and seen[0] not in game.hands
    searcher = ismcts.ISMCTSBot(load_game("tiny-pairs"), mcts.RandomRolloutEvaluator(1, rng), 30, 5)
    by_seat = [UniformRandomBot(seat, rng) for seat in range(4)]
    assert evaluate(as_agent(searcher), as_agent(by_seat), games=4, rules="tiny-pairs").games == 4
    with pytest.raises(InputError, match="one policy or bot, or 2, not 4"):
        evaluate(as_agent(by_seat), "random", games=2, rules="tiny")
    with pytest.raises(InputError, match="neither"):
        as_agent("cfr")
