"""The engine against OpenSpiel's Spades, for one hand from 0-0."""

import random

import pytest

from spades_env import Game, Rules
from spades_env.cards import RANKS, SPADES

pyspiel = pytest.importorskip("pyspiel")


def test_turn_order_legal_actions_and_points_agree():
    peer, rules = pyspiel.load_game("spades"), Rules(failed_nil_helps_partner=True)
    rng, spade_leads = random.Random(0), 0
    for _ in range(400):
        deck, state = rng.sample(range(52), 52), peer.new_initial_state()
        for card in deck:
            state.apply_action(card)
        game = Game(rules, 0, deal=[deck[seat::4] for seat in range(4)], dealer=3)
        while not state.is_terminal():
            ours, theirs = list(game.legal_actions), state.legal_actions()
            if game.phase == "play" and game.spades_broken and not game.trick:
                # OpenSpiel never lets spades be led from a hand that holds anything else.
                assert ours == list(game.hands[game.turn])
                ours = [card for card in ours if card // RANKS != SPADES] or ours
                spade_leads += len(ours) < len(game.legal_actions)
            assert (game.turn, ours) == (state.current_player(), theirs)
            action = rng.choice(theirs[:5] if game.phase == "bid" and rng.random() < 0.9 else theirs)
            game.step(action)
            state.apply_action(action)
        assert list(game.history[0].points) * 2 == state.returns()
    assert spade_leads > 100
