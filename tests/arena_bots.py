"""Small agents for the arena's tests, which other processes can import."""

import os
import random
import signal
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
