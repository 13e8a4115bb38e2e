import numpy as np
import pytest

import spades_agents
from positions import act, every_position, opening, play_randomly
from spades_agents.arena import evaluate
from spades_agents.function import FunctionAgent
from spades_agents.search import WINNING, Expert, Search
from spades_agents.search._deals import BidDeals
from spades_agents.search._evidence import log_likelihoods
from spades_agents.search._priors import certain_tricks
from spades_env import Game, Games, InputError, Rules, make_view
from spades_env.cards import NIL
from spades_env.encodings import as_encoding
from spades_env.seats.agent import adapt


def worlds(view, n):
    return list(Games(view.rules, BidDeals(view).draw(n)))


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
    values = Search(8).values(game.view(0))
    assert min(values, key=values.get) == 52 and max(values, key=values.get) >= 52 + 12
    return np.diff([values[52 + bid] for bid in range(1, 9)])


def test_values_are_the_points_at_stake():
    """Every deal ends alike, and each trick that is bid scores ten points in place of one."""
    points = 9 * 8 / (8 + 2)  # the first guess, that they are equal, counts as two deals
    when_any_bid_wins = gains_by_bid(Rules(bag_penalty=0, max_hands=1))
    assert when_any_bid_wins == pytest.approx(points * (1 - WINNING), rel=1e-4)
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


def test_a_network_with_no_scores_is_told_what_to_add():
    with pytest.raises(InputError, match=r"'heuristic' has none. Give it values\(view\) or probabilities"):
        spades_agents.load("expert,network=heuristic")


@pytest.mark.slow
def test_on_a_small_budget_expert_beats_its_network():
    expert = Expert(4, "pretrained-v1", opponents="pretrained-v1")
    expert.slow = False
    assert evaluate(expert, "pretrained-v1", games=200, seed=1, episode="hand").margin_per_hand_ci[0] > 0


def endings(agent, count):
    """Hands that `agent` has played but for three tricks."""
    games = Games.of(Game(seed=seed) for seed in range(count))
    for _ in range(4 + 40):
        games.step(games.ask(agent))
    return games


def test_a_users_own_network_gains_from_the_search():
    weights = np.random.default_rng(0).normal(0, 0.1, (as_encoding("relative").size, 66))
    mine = FunctionAgent(lambda seen: (seen @ weights)[:, : as_encoding("relative").num_actions], "relative")
    plain, searched = endings("heuristic", 150), endings("heuristic", 150)
    plain.play_out([mine, "heuristic"])
    searched.play_out([Expert(4, mine), "heuristic"])
    gains = (searched.margins - plain.margins)[:, 0]
    assert gains.mean() > 2 * gains.std() / len(gains) ** 0.5


def test_a_critic_of_your_own_decides_and_is_asked_more_on_a_larger_budget():
    game, sizes = play_randomly(Game(seed=2), 4), []
    view = game.view(game.turn)
    values = spades_agents.load("pretrained").values(view)
    second = min((card for card in values if values[card] < 0), key=lambda card: (-values[card], card))

    def critic(games):
        sizes.append(len(games))
        ours = 100.0 * np.array([game.plays[0][1] == second for game in games])
        return np.outer(ours, [1, -1] if view.team == 0 else [-1, 1])

    assert Expert(50, "pretrained", critic=critic).act(view) == second
    asked = []
    for samples in 10, 100:
        sizes.clear()
        Expert(samples, "pretrained", critic=lambda games: 0 * critic(games)).act(view)
        asked.append(sum(sizes))
    assert asked[0] < asked[1]
    with pytest.raises(InputError, match=r"critic must give finite values of shape \(\d+, 2\)"):
        Expert(50, "pretrained", critic=lambda games: np.zeros(len(games))).act(view)


@pytest.mark.parametrize(
    ("hand", "bids", "certain", "least"),
    [
        ("AKQJT98765432...", "", 13, 13),
        ("AKQJT98765432...", "1,1", 13, 12),  # a team may not bid more than 13
        ("AKQJT98765.32.2.", "", 10, 10),
        ("KQJT98765432.2..", "", 11, 11),
        ("AQT.432.432.5432", "", 1, 1),
    ],
)
def test_expert_bids_its_certain_tricks(hand, bids, certain, least):
    view = make_view(hand, bids)
    assert certain_tricks(view) == certain
    for name in "expert,samples=1", "expert-v1,samples=1":
        assert spades_agents.load(name).act(view) - NIL >= least


def test_expert_falls_back_on_pretrained_under_rules_that_champion_cannot_read():
    game = play_randomly(Game("jokers", 1), 44)
    with pytest.warns(UserWarning, match="trained with"):
        assert Expert(2).values(game.view(game.turn)) == Expert(2, "pretrained").values(game.view(game.turn))


@pytest.mark.parametrize("name", ["random", "pretrained", "greedy"])
def test_a_seats_likelihood_is_that_of_each_of_its_choices_in_turn(name):
    agent, game, doubt = spades_agents.load(name), Game(seed=3), 0.1
    expected = np.zeros(4)
    for _ in range(30):
        view, action = game.view(game.turn), spades_agents.load("heuristic").act(game.view(game.turn))
        unseen = set(range(52)) - set(view.hand) - {card for _, card in view.plays}
        unseen |= {max((c for _, c in view.trick if c // 13 in (3, view.trick[0][1] // 13)), default=-1)}
        runs = {a: a if a >= NIL else (a // 13, sum(c < a for c in unseen)) for a in view.legal_actions}
        if name == "pretrained":
            odds = {runs[a]: np.exp(value) for a, value in agent.values(view).items()}
        else:
            odds = dict.fromkeys(runs.values(), 0)
            for each in view.legal_actions if name == "random" else [agent.act(view)]:
                odds[runs[each]] += 1
        expected[view.seat] += np.log(
            (1 - doubt) * odds[runs[action]] / sum(odds.values()) + doubt / len(odds)
        )
        game.step(action)
    found = log_likelihoods(
        adapt(agent), game.rules, game.tables, np.zeros(4, int), np.arange(4), doubt, True
    )
    assert found == pytest.approx(expected, abs=1e-4)


def test_leaf_values_foresee_the_margins_and_are_exact_at_the_end():
    games = Games.of(Game(seed=seed) for seed in range(60))
    for _ in range(4 + 26):
        games.step(games.ask("pretrained"))
    values = spades_agents.leaf_values(games)
    games.play_out("pretrained")
    assert np.square(values - games.margins).mean() < 0.6 * games.margins.var()
    assert (spades_agents.leaf_values(games) == games.margins).all()
    with pytest.raises(InputError, match="not nil_points=50"):
        spades_agents.leaf_values(Games.of([Game(Rules(nil_points=50))]))
