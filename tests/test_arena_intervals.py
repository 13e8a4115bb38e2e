"""How often the 95% intervals hold the truth, in simulated matches where the truth is known."""

import itertools

import numpy as np
import pytest
from scipy import optimize, stats

from spades_agents.arena import evaluate
from spades_agents.arena.statistics import (
    ELO_PER_LOGIT,
    bradley_terry,
    margin_interval,
    rating_interval,
    win_rate_interval,
)
from spades_env import Rules

SHARES = np.array([0, 0.5, 1])


def duplicate_shares(rng, chances, luck):
    """Each deal's share of two games. With probability `luck` the cards decide, and each side wins one."""
    split = luck * 2 * np.minimum(chances, 1 - chances)
    wins = rng.binomial(2, (chances - split / 2) / (1 - split)) / 2
    return np.where(rng.random(chances.shape) < split, 0.5, wins)


@pytest.mark.parametrize("deals", [1, 2, 5, 12, 40])
def test_exact_coverage_of_the_win_rate(deals):
    outcomes = np.array([(a, b, deals - a - b) for a in range(deals + 1) for b in range(deals + 1 - a)])
    low, high = np.transpose([win_rate_interval(np.repeat(SHARES, counts)) for counts in outcomes])
    assert (low <= outcomes @ SHARES / deals).all() and (outcomes @ SHARES / deals <= high).all()
    coverage = []
    for lost, split in itertools.combinations_with_replacement(range(33), 2):
        chances = np.array([lost, split - lost, 32 - split]) / 32
        covered = (low <= chances @ SHARES) & (chances @ SHARES <= high)
        coverage.append(stats.multinomial.pmf(outcomes[covered], deals, chances).sum())
    assert min(coverage) > 0.92
    assert np.mean(coverage) > 0.95


def test_a_better_result_never_gets_a_weaker_verdict():
    for deals in range(1, 31):
        decided = {
            (won, split)
            for won in range(deals + 1)
            for split in range(deals + 1 - won)
            if win_rate_interval(np.repeat(SHARES, (deals - won - split, split, won)))[0] > 0.5
        }
        assert deals < 6 or (deals, 0) in decided
        assert all((won + 1, split - 1) in decided for won, split in decided if split)
        assert all((won, split + 1) in decided for won, split in decided if won + split < deals)


@pytest.mark.parametrize("chance", [0.001, 0.01, 0.5, 0.7, 0.995])
def test_coverage_of_the_win_rate_with_many_games(chance):
    shares = duplicate_shares(np.random.default_rng(0), np.full((1500, 500), chance), 0.6)
    assert np.mean([low <= chance <= high for low, high in map(win_rate_interval, shares)]) > 0.935


def test_pairing_makes_the_interval_tighter_than_independent_games():
    shares = duplicate_shares(np.random.default_rng(1), np.full(1000, 0.55), 0.7)
    low, high = win_rate_interval(shares)
    assert high - low == pytest.approx(2 * 1.96 * stats.sem(shares), rel=0.03)
    unpaired = stats.binomtest(int(2 * shares.sum()), 2000).proportion_ci()
    assert high - low < 0.7 * (unpaired.high - unpaired.low)


@pytest.mark.parametrize("deals", [2, 5, 30, 300])
@pytest.mark.parametrize("differ", [1, 0.002])
def test_coverage_of_the_margin(deals, differ):
    """Skewed swings, in games that are shorter when they are lopsided; or agents that hardly ever differ."""
    rng = np.random.default_rng(2)
    hands = rng.integers(12, 30, (1000, deals))
    margins = 200.0 * rng.binomial(30 - hands // 2, 0.15 * differ) - 80 * rng.binomial(
        hands, 0.2 * (differ == 1)
    )
    truth = margins.sum() / hands.sum()
    coverage = np.mean([low <= truth <= high for low, high in map(margin_interval, margins, hands)])
    assert 0.93 < coverage <= (0.97 if deals == 300 and differ == 1 else 1)


def test_coverage_in_real_matches():
    rules = Rules(max_hands=1)
    truth = evaluate("heuristic", "greedy", 40_000, 999, rules)
    results = [evaluate("heuristic", "greedy", 10, seed, rules) for seed in range(150)]
    for name in ("win_rate", "margin_per_hand"):
        intervals = [getattr(result, f"{name}_ci") for result in results]
        assert np.mean([low <= getattr(truth, name) <= high for low, high in intervals]) > 0.92


@pytest.mark.parametrize("deals", [2, 10, 200])
@pytest.mark.parametrize("spread", [0.1, 1, 2])
def test_coverage_of_ratings_and_leads(deals, spread):
    rng, pairs = np.random.default_rng(3), list(itertools.combinations(range(4), 2))
    truth = spread * np.array([1.2, 0.4, -0.1, -1.5])
    chances = np.array([[1 / (1 + np.exp(truth[b] - truth[a]))] * deals for a, b in pairs])
    sums = np.array([*np.eye(4), [1, -1, 0, 0]])
    covered = []
    for _ in range(250):
        fit = bradley_terry(pairs, duplicate_shares(rng, chances, 0.5), 2)
        low, high = np.transpose([rating_interval(weights, *fit) for weights in sums])
        covered.append((low <= ELO_PER_LOGIT * sums @ truth) & (ELO_PER_LOGIT * sums @ truth <= high))
    assert np.mean(covered, axis=0).min() > 0.9
    assert 0.935 < np.mean(covered) <= (0.98 if deals == 200 else 1)


@pytest.mark.parametrize("teams", [2, 3])
def test_ratings_maximise_the_likelihood(teams):
    pairs = list(itertools.permutations(range(3), 2))
    rates = np.random.default_rng(4).uniform(0.1, 0.8, len(pairs))

    def loss(strengths):
        chances = np.array([1 / (1 + (teams - 1) * np.exp(strengths[b] - strengths[a])) for a, b in pairs])
        return strengths.sum() ** 2 - rates @ np.log(chances) - (1 - rates) @ np.log(1 - chances)

    ratings, _ = bradley_terry(pairs, np.repeat(rates[:, None], 5000, axis=1), teams)
    assert ratings == pytest.approx(ELO_PER_LOGIT * optimize.minimize(loss, np.zeros(3)).x, abs=0.1)


@pytest.mark.parametrize("agents", [2, 12])
def test_ratings_are_finite_when_the_better_agent_always_wins(agents):
    pairs = list(itertools.combinations(range(agents), 2))
    ratings, covariance = bradley_terry(pairs, np.ones((len(pairs), 5000)), 2)
    assert np.isfinite(covariance).all() and (np.diff(ratings) < -400).all()
    assert rating_interval(np.eye(agents)[0] - np.eye(agents)[1], ratings, covariance)[0] > 0
