"""Each decision's loss, by one agent's values."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from spades_agents.review._figures import Decision, Grade
from spades_env.actions import action_name
from spades_env.records import Record
from spades_env.render.opinion import opinion
from spades_env.seats.agent import Agent


@dataclass
class _Tally:
    hands: int = 0
    decisions: int = 0
    agreed: int = 0
    bidding: float = 0
    play: float = 0
    worst: list[Decision] = field(default_factory=list)


class Grader:
    """Sums each player's losses over games, and keeps its `keep` worst decisions."""

    def __init__(self, keep: int) -> None:
        self.has_values = False
        self._keep, self._unvalued = keep, False
        self._tallies = defaultdict[tuple[str, bool], _Tally](_Tally)

    def add(self, agent: Agent, record: Record, number: int, people: Sequence[int]) -> None:
        """Grade every decision with a choice in the game of this `number`. `people` are their seats."""
        rules, game = record.rules, record.game(hand=0)
        tallies = [self._tallies[name, seat in people] for seat, name in enumerate(record.agents)]
        for index, hand in enumerate(record.hands):
            if index:
                game._next_hand(hand.deal)
            # The losses of an unfinished hand would swell a mean over finished ones.
            is_finished = hand.scores is not None
            for step, action in enumerate(hand.actions):
                if len(game.legal_actions) > 1:
                    seat = game.turn or 0
                    tally, (best, values) = tallies[seat], opinion(agent, game.view(seat))
                    tally.decisions += 1
                    tally.agreed += action in best
                    self.has_values |= bool(values)
                    self._unvalued |= action not in values
                    if action in values and (loss := values[best[0]] - values[action]):
                        tally.play += loss * (is_finished and game.phase == "play")
                        tally.bidding += loss * (is_finished and game.phase != "play")
                        names = record.agents[seat], action_name(rules, action), action_name(rules, best[0])
                        tally.worst.append(Decision(loss, number, index, step, seat, *names))
                game._apply(action)
            for tally in tallies:
                tally.hands += is_finished
                tally.worst = self.worst_of(tally.worst)

    def worst_of(self, decisions: Iterable[Decision]) -> list[Decision]:
        """Return the `keep` decisions with the largest losses, the worst first."""
        return heapq.nlargest(self._keep, decisions, key=lambda decision: decision.loss)

    def grades(self) -> tuple[Grade, ...]:
        """Return each player's grade, people first. If any move had no value, no losses are given."""
        grades = []
        for (name, is_person), tally in self._tallies.items():
            losses: list[float | None] = [None, None]
            if tally.hands and self.has_values and not self._unvalued:
                losses = [tally.bidding / tally.hands, tally.play / tally.hands]
            agreement = tally.agreed / tally.decisions if tally.decisions else None
            counts = tally.hands, tally.decisions
            grades.append(
                Grade(name, is_person, *counts, agreement, losses[0], losses[1], tuple(tally.worst))
            )
        return tuple(sorted(grades, key=lambda grade: not grade.is_person))
