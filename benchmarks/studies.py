"""How often a study's interval covers the truth: `python benchmarks/studies.py`.

Scripted participants, who differ in skill, play the tables of a real study with two partners.
The true difference comes from many hands of the same teams. A fair interval covers it in 95 studies of 100.
"""

import argparse
from pathlib import Path

import numpy as np

from spades_agents import load
from spades_agents.arena import evaluate
from spades_agents.review.study import StudyTally
from spades_cli.web.study import Study, plans_of
from spades_env import Game
from spades_env.records import Record

PEOPLE = ("heuristic", "greedy", "greedy,epsilon=0.1")
PARTNERS = {"a known difference": ("heuristic", "greedy"), "no difference": ("heuristic", "heuristic")}
OPPONENTS = "greedy"
AGENTS = {name: load(name) for name in PEOPLE}


def interval(
    partners: tuple[str, str], games: int, shared: bool, rng: np.random.Generator
) -> tuple[float, float]:
    study = Study(
        participants=12,
        games=games,
        hands=6,
        seed=int(rng.integers(2**40)) if shared else None,
        opponents=OPPONENTS,
        adviser=OPPONENTS,
        conditions={name: {"partner": partner} for name, partner in zip("ab", partners, strict=True)},
    )
    people, tally = rng.choice(PEOPLE, study.participants), StudyTally()
    for number, plan in enumerate(plans_of(study, beside=Path())):
        game = plan.game() if shared else Game(plan.rules, int(rng.integers(2**40)))
        agents = [AGENTS[name] for name in (people[number // games], *plan.names[1:])]
        while not game.is_over:
            game.step(agents[game.turn].act(game.view(game.turn)))
        actions = [len(hand.actions) for hand in Record.of(game).hands]
        times = {"seconds": [[0] * n for n in actions], "times": [[None] * n for n in actions]}
        tally.add(Record.of(game, plan.names, plan.enrolled(id="study").notes.model_dump() | times))
    return tally.results().differences[0].difference_ci


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    margins = {
        partner: np.mean(
            [
                evaluate(f"{each}+{partner}", OPPONENTS, 20_000, episode="hand").margin_per_hand
                for each in PEOPLE
            ]
        )
        for partner in PARTNERS["a known difference"]
    }
    for name, partners in PARTNERS.items():
        truth = margins[partners[0]] - margins[partners[1]]
        for games, shared in (1, False), (1, True), (2, False), (2, True):
            low, high = np.array([interval(partners, games, shared, rng) for _ in range(options.studies)]).T
            print(
                f"{name} ({truth:+.1f}), {games} game(s) each, {'shared' if shared else 'own'} deals: "
                f"covered in {np.sum((low <= truth) & (truth <= high))} of {options.studies}, "
                f"mean estimate {np.mean(low + high) / 2:+.1f}, reach ±{np.mean(high - low) / 2:.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
