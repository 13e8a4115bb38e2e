"""The `flat` observation of a board. The layout and the scale are the engine's own."""

import jax.numpy as jnp
from jax import Array

from spades_env.encodings import Encoding
from spades_env.encodings.write import COUNTDOWN, MAX_BYTE
from spades_env.engine.table import BID, PLAY
from spades_env.jax._core import ALL_SUITS, BIDS, DECK, NO_CARD, PLAYERS, SEATS, GameArrays, hand_of


def observe(encoding: Encoding, board: GameArrays, seat: Array) -> Array:
    """Return the (D,) float32 observation, with seats and teams counted clockwise from `seat`."""
    rules, seats = encoding.rules, (seat + SEATS) % PLAYERS
    teams, in_trick = seats[: rules.teams] % rules.teams, (board.trick != NO_CARD).any()
    tens, ones = jnp.divmod(board.scores[teams].clip(-10 * MAX_BYTE, 10 * MAX_BYTE), 10)
    hands_left = rules.max_hands - board.hands if rules.max_hands else jnp.int32(COUNTDOWN + 1)
    fields = {
        "phase": jnp.stack([board.phase == BID, board.phase == PLAY, board.phase > PLAY]),
        "turn": (seats == board.turn) & (board.phase <= PLAY),
        "broken": board.broken,
        "score_tens": tens,
        "score_ones": ones,
        "to_target": (rules.target - board.scores[teams] + 9).clip(0, 10 * MAX_BYTE) // 10,
        "bags": board.bags[teams].clip(max=MAX_BYTE),
        "last_hands": (COUNTDOWN + 1 - hands_left.clip(0)).clip(0),
        "hand": hand_of(board, seat),
        "played": (board.owner == seats[:, None]) & board.gone,
        "trick": board.trick[seats][:, None] == DECK,
        "led": (board.led == ALL_SUITS) & in_trick,
        "winning": (seats == board.best_seat) & in_trick,
        "dealer": seats == board.dealer,
        "bids": board.bids[seats][:, None] == BIDS,
        "tricks": board.tricks[seats],
        "voids": board.voids[seats],
    }
    numbers = jnp.concatenate([fields[name].astype(jnp.int8).ravel() for name in encoding.layout])
    return numbers * jnp.asarray(encoding.scale)
