"""`search` and `expert-v1` are part of published results, so their moves never change."""

import zlib

import pytest

from spades_agents.search import Search
from spades_env import Game


def checksum(agent, hands):
    moves = []
    for seed in range(hands):
        game = Game(seed=seed, scores=(130 * (seed % 4), 90 * (seed % 5)), bags=(seed % 10, 8))
        while not game.hands_played:
            moves.append(agent.act(game.view(game.turn)))
            game.step(moves[-1])
    return zlib.crc32(bytes(moves))


@pytest.mark.parametrize(
    ("kind", "options", "hands", "released"),
    [
        (Search, {}, 1, 306815415),
        pytest.param(Search, {}, 6, 408510337, marks=pytest.mark.slow),
    ],
)
def test_it_plays_as_release_0_1_0_did(kind, options, hands, released):
    assert checksum(kind(**options), hands) == released
