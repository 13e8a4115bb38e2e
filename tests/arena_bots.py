"""Small agents for the arena's tests, which other processes can import."""

import asyncio
import os
import random
import signal
import sys
import time

import numpy as np

from spades_agents import load


class Plain:
    """`heuristic` behind a bare `act`."""

    def __init__(self):
        self.act = load("heuristic").act


class Seeded:
    def act(self, view):
        choices = view.legal_actions
        return random.Random(view.seed).choice(choices[:4] if view.phase == "bid" else choices)


class Unhurried(Seeded):
    def act(self, view):
        time.sleep(0.002 if view.phase == "bid" else 0)
        return super().act(view)


class Chatty(Seeded):
    def act(self, view):
        print("thinking")
        return super().act(view)


class Raises(Seeded):
    def act(self, view):
        if view.hands_played == 1 and len(view.plays) > 5:
            raise KeyError("no plan")
        return super().act(view)


class Revokes(Seeded):
    def act(self, view):
        wrong = [card for card in view.hand if card not in view.legal_actions]
        return wrong[0] if view.trick and wrong else super().act(view)


class Dies:
    def act(self, view):
        os.kill(os.getpid(), signal.SIGKILL)


class RaisesInBatch(Seeded):
    """Fails whenever it has to act while holding all four aces."""

    ACES = sum(1 << card for card in (12, 25, 38, 51))

    def act_batch(self, rules, tables, rows):
        if np.any(tables["hand"][rows, tables["turn"][rows]] & self.ACES == self.ACES):
            raise ValueError("too good")
        return load("greedy").act_batch(rules, tables, rows)


class Exits(Seeded):
    def act(self, view):
        return sys.exit() if view.plays else super().act(view)


class Remembers:
    """Every move depends on all that its seat has seen in the game."""

    def __init__(self):
        self.memory = 0

    def fresh(self):
        return Remembers()

    def hand_ended(self, view):
        self.memory = hash((self.memory, view.tricks, view.scores))

    def act(self, view):
        self.memory = hash((self.memory, view.hand))
        choices = view.legal_actions[:5][-3:] if view.phase == "bid" else view.legal_actions
        return choices[self.memory % len(choices)]


class RemembersById:
    """The same play, by `act_many`."""

    def __init__(self):
        self.seats = {}

    def hand_ended(self, view):
        self.seats[view.id].hand_ended(view)

    def act_many(self, turns):
        for number, first in zip(turns.ids.tolist(), turns.first, strict=True):
            assert first == (number not in self.seats)
            self.seats.setdefault(number, Remembers())
        return [self.seats[number].act(turns.view(index)) for index, number in enumerate(turns.ids.tolist())]


class RemembersSlowly(Remembers):
    def fresh(self):
        return RemembersSlowly()

    async def act(self, view):
        await asyncio.sleep(0)
        return super().act(view)


class Logged(Seeded):
    """Writes to a file when it is made and when it is closed."""

    def __init__(self, log):
        self.log = log
        self.note("open")

    def close(self):
        self.note("close")

    def note(self, word):
        with open(self.log, "a") as file:
            print(word, file=file)
