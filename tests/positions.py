"""Reaching the positions that tests of the game need."""

import random

from spades_env import Game
from spades_env.actions import action_name, parse_action
from spades_env.cards import parse_cards
from spades_env.rules import as_rules


def act(game, moves):
    """Take actions by name, separated by spaces. `blind` is a blind nil."""
    for move in moves.split():
        game.step(parse_action(game.rules, move.replace("blind", "blind nil")))
    return game


def legal(game):
    return " ".join(action_name(game.rules, action).removeprefix("bid ") for action in game.legal_actions)


def opening(rules="standard", **start):
    """A game in which seat 0 acts first."""
    rules = as_rules(rules)
    return Game(rules, 0, dealer=rules.players - 1, **start)


def on_lead(*hands, rules="standard"):
    """Seat 0 to lead, spades unbroken, with the first seats' cards replaced by `hands`."""
    game = opening(rules)
    act(game, "1 " * game.rules.players)
    for seat, cards in enumerate(hands):
        game.tables["hand"][0, seat] = sum(1 << card for card in parse_cards(cards, game.rules))
        game.tables["twins"][0, seat] = 0
    return game


def play_randomly(game, steps, seed=0):
    rng = random.Random(seed)
    for _ in range(steps):
        game.step(rng.choice(game.legal_actions))
    return game


def finish_hand(game, seed=0):
    rng, hand = random.Random(seed), game.hands_played
    while game.hands_played == hand:
        game.step(rng.choice(game.legal_actions))
    return game


def every_position(rules, seed=0):
    """One game as it passes through a hand. Team 0 trails, so that blind nil comes up."""
    rules, rng = as_rules(rules), random.Random(seed)
    game = Game(rules, seed, scores=[0] + [150] * (rules.teams - 1))
    while not game.hands_played:
        yield game
        game.step(
            game.legal_actions[0]
            if game.phase == "blind" and seed % 3 == 0
            else rng.choice(game.legal_actions)
        )
