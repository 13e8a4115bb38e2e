"""Playing people's hands again, with a reference agent in their seats."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_agents.arena import margin_interval
from spades_agents.faults import blaming_seated
from spades_agents.review._figures import Counterfactual
from spades_env.engine.jit import kernel
from spades_env.engine.score import charged_margin
from spades_env.engine.table import Rulebooks, Tables, copy_tables, join_tables, rulebook
from spades_env.game.words import listed
from spades_env.records import Record
from spades_env.seats.agent import Agent, check_agent
from spades_env.seats.driver import Driver


class Comparer:
    """Sums people's margins and the reference's over games. `agents` are the other seats', by name."""

    def __init__(self, agents: Mapping[str, Agent], reference_name: str, reference: Agent) -> None:
        self.not_compared = Counter[str]()
        self._agents, self._reference_name, self._reference = agents, reference_name, reference
        # By player and deal: hands, the player's margin, and the reference's.
        self._sums = defaultdict[str, dict[Any, NDArray[np.float64]]](dict)

    def add(self, record: Record, people: Sequence[int]) -> None:
        """Replay a game's finished hands with the reference, or count the reason in `not_compared`."""
        rules = record.rules
        others = [s for s, name in enumerate(record.agents) if name not in self._agents and s not in people]
        replaced = people or others
        if people and others:
            names = listed(dict.fromkeys(repr(record.agents[seat]) for seat in others))
            self.not_compared[f"other seats were played by {names}, which --seated doesn't name"] += 1
        elif len({seat % rules.teams for seat in replaced}) != 1:
            self.not_compared[
                "people were on opposing teams" if people else "no one team played against named agents"
            ] += 1
        elif record.notes.get("hints"):
            self.not_compared["hints were taken, so the result isn't the player's own"] += 1
        elif record.hands[0].scores is None:
            self.not_compared["no hand was finished"] += 1
        else:
            sums = self._sums["+".join(dict.fromkeys(record.agents[seat] for seat in replaced))]
            for hand, margins in zip(record.hands, self._margins(record, replaced).T, strict=False):
                sums[hand.deal] = sums.get(hand.deal, 0) + np.array([1, *margins])

    def _margins(self, record: Record, replaced: Sequence[int]) -> NDArray[np.float64]:
        """(2, finished hands): as they were played, and as the reference plays them from the same scores."""
        rules, game, starts = record.rules, record.game(hand=0), []
        for index, hand in enumerate(hand for hand in record.hands if hand.scores is not None):
            if index:
                game._next_hand(hand.deal)
            starts.append(copy_tables(game.tables))
            for action in hand.actions:
                game._apply(action)
        played, again = join_tables(hand.tables for hand in game.history), join_tables(starts)
        driver, rows = Driver(rules, len(again)), np.arange(len(again))
        for seat, name in enumerate(record.agents):
            agent = self._reference if seat in replaced else self._agents[name]
            check_agent(agent, rules)
            driver.seated[:, seat] = driver.enrol(agent)[seat]
        driver.begin(rows)
        with blaming_seated({**self._agents, self._reference_name: self._reference}):
            if any(player.listens for player in driver.players):
                # An agent with a memory comes to each hand knowing those that were really played before it.
                for index in range(len(rows) - 1):
                    shown = join_tables([played[index : index + 1]] * len(rows))
                    driver.end_hands(shown, rows[index + 1 :], lambda _: True)
            driver.play(again, rows, lambda _: False)
        margins = np.empty((2, len(rows)))
        for tables, out in zip((played, again), margins, strict=True):
            _charged_margins(tables, rulebook(rules), replaced[0] % rules.teams, out)
        return margins

    def comparisons(self) -> tuple[Counterfactual, ...]:
        """Return the result for each player so far."""
        found = []
        for player, deals in self._sums.items():
            hands, own, reference = np.array(list(deals.values())).T
            mine, theirs = float(own.sum() / hands.sum()), float(reference.sum() / hands.sum())
            counts = int(hands.sum()), len(deals)
            interval = margin_interval(own - reference, hands)
            found.append(
                Counterfactual(player, self._reference_name, *counts, mine, theirs, mine - theirs, interval)
            )
        return tuple(found)


@kernel
def _charged_margins(tables: Tables, rules: Rulebooks, team: int, margins: NDArray[np.float64]) -> None:
    for row in range(len(tables)):
        margins[row] = charged_margin(tables[row], rules[0], team)
