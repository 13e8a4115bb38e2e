import numpy as np
import pytest

import spades_agents
from positions import act, every_position, opening
from spades_agents.arena import evaluate
from spades_agents.search import Expert
from spades_agents.search._deals import BidDeals
from spades_agents.search._rollouts import WIN_WEIGHT, Rollouts
from spades_env import Game, InputError, Rules
from spades_env.engine.table import copy_tables


def worlds(view, n):
    deals = BidDeals(view, n).draw(n)[0]
    return [Game._at(view.rules, copy_tables(deals[row : row + 1])) for row in range(n)]


def test_sampled_deals_explain_the_bids():
    game = act(opening(), "nil 7 2")
    spades = np.mean(
        [[sum(card >= 39 for card in hand) for hand in g.hands] for g in worlds(game.view(3), 600)], 0
    )
    assert spades[1] > spades[2] + 1
    top = max(set(range(39, 52)) - set(game.hands[3]))
    assert np.mean([top in world.hands[0] for world in worlds(game.view(3), 600)]) < 0.1


@pytest.mark.parametrize("preset", ["standard", "two-player", "six-player", "blind-nil", "mirrors"])
def test_sampled_deals_agree_with_the_view(preset):
    for game in every_position(preset, 3):
        view = game.view(game.turn)
        for world in worlds(view, 3):
            assert world.view(view.seat) == view
            assert list(map(len, world.hands)) == list(map(len, game.hands))
            for hand, voids in zip(world.hands, game.voids, strict=True):
                assert not {card // 13 for card in hand} & set(voids)


def gains_by_bid(rules):
    """What each further trick bid is worth to the last bidder, who holds every spade."""
    game = Game(rules, 0, dealer=0, deal=[range(39, 52), range(13), range(13, 26), range(26, 39)])
    for bid in (1, 0, 1):
        game.step(52 + bid)
    values = spades_agents.load("search").values(game.view(0))
    assert (min(values, key=values.get), max(values, key=values.get)) == (52, 52 + 13)
    return np.diff([values[52 + bid] for bid in range(1, 9)])  # all dropped after the same 12 deals


def test_values_are_the_points_at_stake():
    """Every deal ends alike, and each trick that is bid scores ten points in place of one."""
    points = 9 * 12 / (12 + 2)  # the first guess, that they are equal, counts as two deals
    when_any_bid_wins = gains_by_bid(Rules(bag_penalty=0, max_hands=1))
    assert when_any_bid_wins == pytest.approx(points * (1 - WIN_WEIGHT), rel=1e-4)
    in_a_long_game = gains_by_bid(Rules(bag_penalty=0, target=5000))
    assert in_a_long_game == pytest.approx(points, rel=0.25)


@pytest.mark.slow
def test_search_beats_the_heuristic_that_guides_it():
    result = evaluate("search,samples=60", "heuristic", games=240, seed=1, rules=Rules(max_hands=1))
    assert result.win_rate_ci[0] > 0.5


@pytest.mark.parametrize("spec", ["search,samples=0", "search,samples=100001", "expert,samples=many"])
def test_a_bad_budget_is_refused(spec):
    with pytest.raises(InputError, match="samples"):
        spades_agents.load(spec)


def test_expert_refuses_a_network_that_is_no_value_network():
    with pytest.raises(InputError, match="network of the playout learner"):
        spades_agents.load("expert,network=heuristic")


@pytest.mark.slow
def test_on_a_small_budget_expert_beats_its_network():
    expert = "expert,samples=16,network=pretrained-v1"
    result = evaluate(expert, "pretrained-v1", games=600, seed=1, episode="hand")
    assert result.margin_per_hand_ci[0] > 0


def test_experts_rollouts_go_to_late_tricks_and_grow_with_its_budget(monkeypatch):
    played, returns = [], Rollouts.returns

    def counted(self, view, deals, actions):
        played.append((len(view.plays), len(deals)))
        return returns(self, view, deals, actions)

    def deals_by_half(samples):
        played.clear()
        game, expert = Game(seed=2), Expert(samples, network)
        while not game.hands_played:
            expert.act(view := game.view(game.turn))
            game.step(network.act(view))
        return [sum(n for plays, n in played if plays // 24 == half) for half in (0, 1)]

    network = spades_agents.load("pretrained-v1")
    monkeypatch.setattr(Rollouts, "returns", counted)
    small, large = deals_by_half(8), deals_by_half(40)
    assert small[1] > 2 * small[0] and sum(large) > 2 * sum(small)
