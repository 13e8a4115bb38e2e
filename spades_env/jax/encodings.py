"""The engine's `flat`, `slots` and `relative` encodings of one board, with its own layouts and scales.

Cards are mostly (4, 13) here, by suit and rank. Under `jit`, what two of these functions share is done once.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from spades_env.deck import CARDS, QUEEN_OF_SPADES, RANKS, SPADES, SUITS
from spades_env.encodings import as_encoding
from spades_env.encodings.write import COUNTDOWN, MAX_BYTE
from spades_env.engine.table import BID, NO_BID, PLAY
from spades_env.errors import InputError
from spades_env.jax import core
from spades_env.jax.core import ALL_SUITS, BIDS, DECK, NO_CARD, PLAYERS, SEATS, GameArrays
from spades_env.rules import Rules

_RANKS = np.arange(RANKS, dtype=np.int32)
_IS_ABOVE = _RANKS[None, :] > _RANKS[:, None]


def _by_suit(cards: Any) -> Any:
    return cards.reshape(*cards.shape[:-1], SUITS, RANKS)


def _above(cards: Array) -> Array:
    """How many of `cards` are higher than each card in its suit."""
    return (cards[:, None, :] & _IS_ABOVE).sum(2, dtype=jnp.int32)


def _moved(values: Array, cards: Array, places: Array, width: int = RANKS) -> Array:
    """(4, width): the `values` of some `cards`, each at its place in its suit, and 0 elsewhere."""
    lands = cards[:, None, :] & (places[:, None, :] == _RANKS[:width, None])
    return jnp.where(lands, values[:, None, :], 0).sum(2, dtype=jnp.int32)


class FlatArrays:
    """The `flat` encoding. The others change its fields, and the numbering of cards."""

    name = "flat"

    def __init__(self, rules: Rules) -> None:
        self.rules, self.encoding = rules, as_encoding(self.name, rules)

    def observe(self, board: GameArrays, seat: Array) -> Array:
        """Return the (D,) int8 observation, with seats and teams counted clockwise from `seat`."""
        fields = self._fields(board, seat, (seat + SEATS) % PLAYERS)
        return jnp.concatenate([fields[name].astype(jnp.int8).ravel() for name in self.encoding.layout])

    def mask(self, board: GameArrays) -> Array:
        """Return the (A,) bool mask of the seat to act."""
        return core.legal(self.rules, board)

    def to_game(self, board: GameArrays, action: Array) -> Array:
        """Convert an action that the mask allows to the game's numbering."""
        return action

    def from_game(self, board: GameArrays, action: Array) -> Array:
        """Convert a legal action from the game's numbering."""
        return action

    def hidden_cards(self, board: GameArrays, seat: Array) -> Array:
        """Return (3, ...) int8 flags for the other seats' cards, placed as the observer's own are."""
        return jnp.int8(((board.owner - seat) % PLAYERS == SEATS[1:, None]) & ~board.gone)

    def _fields(self, board: GameArrays, seat: Array, seats: Array) -> dict[str, Array]:
        rules = self.rules
        teams, in_trick = seats[: rules.teams] % rules.teams, (board.trick != NO_CARD).any()
        tens, ones = jnp.divmod(board.scores[teams].clip(-10 * MAX_BYTE, 10 * MAX_BYTE), 10)
        hands_left = rules.max_hands - board.hands if rules.max_hands else jnp.int32(COUNTDOWN + 1)
        return {
            "phase": jnp.stack([board.phase == BID, board.phase == PLAY, board.phase > PLAY]),
            "turn": (seats == board.turn) & (board.phase <= PLAY),
            "broken": board.broken,
            "score_tens": tens,
            "score_ones": ones,
            "to_target": (rules.target - board.scores[teams] + 9).clip(0, 10 * MAX_BYTE) // 10,
            "bags": board.bags[teams].clip(max=MAX_BYTE),
            "last_hands": (COUNTDOWN + 1 - hands_left.clip(0)).clip(0),
            "hand": core.hand_of(board, seat),
            "played": (board.owner == seats[:, None]) & board.gone,
            "trick": board.trick[seats][:, None] == DECK,
            "led": (board.led == ALL_SUITS) & in_trick,
            "winning": (seats == board.best_seat) & in_trick,
            "dealer": seats == board.dealer,
            "bids": board.bids[seats][:, None] == BIDS,
            "tricks": board.tricks[seats],
            "voids": board.voids[seats],
        }


class SlotsArrays(FlatArrays):
    """The `slots` encoding."""

    name = "slots"

    def mask(self, board: GameArrays) -> Array:
        """Return the (66,) bool mask of the seat to act."""
        legal = core.legal(self.rules, board)
        playable = self._offered(board) & _by_suit(legal[:CARDS]).any(1, keepdims=True)
        return jnp.concatenate([playable.ravel(), legal[CARDS:]])

    def to_game(self, board: GameArrays, action: Array) -> Array:
        """Convert an action that the mask allows to the game's numbering."""
        card = jnp.where(action == DECK, self._slots(board)["card"].ravel(), 0).sum(dtype=jnp.int32)
        return jnp.where(action < CARDS, card, action)

    def from_game(self, board: GameArrays, action: Array) -> Array:
        """Convert a legal action from the game's numbering."""
        cards = self._slots(board)["card"]
        reaches = self._offered(board) & (cards <= action) & (ALL_SUITS[:, None] == action // RANKS)
        return jnp.where(action < CARDS, jnp.int32(reaches.argmax()), action)

    def hidden_cards(self, board: GameArrays, seat: Array) -> Array:
        """Return (3, 4, 13) int8 flags for the slots that the other seats hold."""
        slots = self._slots(board)
        return jnp.int8(((slots["owner"] - seat) % PLAYERS == SEATS[1:, None, None]) & slots["in_hand"])

    def _slots(self, board: GameArrays) -> dict[str, Array]:
        """(4, 13) facts about each slot. They move from the cards together, as the bits of one number."""
        in_trick = board.order > PLAYERS * board.tricks.sum()
        facts = ~board.gone + 2 * in_trick + 4 * core.beating(board) + 8 * jnp.int32(board.owner) + 32 * DECK
        live = _by_suit(~board.gone | in_trick)
        facts = _moved(_by_suit(facts), live, _above(live))
        flags = {name: facts >> bit & 1 == 1 for bit, name in enumerate(("in_hand", "in_trick", "wins"))}
        return flags | {"owner": facts >> 3 & 3, "card": facts >> 5}

    def _offered(self, board: GameArrays) -> Array:
        slots = self._slots(board)
        held = slots["in_hand"] & (slots["owner"] == board.turn)
        return held & ~jnp.pad(held[:, 1:], ((0, 0), (0, 1)))

    def _fields(self, board: GameArrays, seat: Array, seats: Array) -> dict[str, Array]:
        slots = self._slots(board)
        held = slots["in_hand"] & (slots["owner"] == seat)
        return super()._fields(board, seat, seats) | {
            "leads": board.order % PLAYERS == 1,
            "winners": board.won,
            "off_suit": board.off_suit,
            "order": board.order,
            "slot_held": held,
            "slot_unseen": slots["in_hand"] & ~held,
            "slot_trick": slots["in_trick"] & (slots["owner"] == seats[:, None, None]),
            "slot_wins": held & slots["wins"],
            "slot_playable": self.mask(board)[:CARDS] & (seat == board.turn),
        }


class RelativeArrays(FlatArrays):
    """The `relative` encoding."""

    name = "relative"
    _DEPTH = (RANKS + 1) // 2
    _SHIFT = CARDS - SUITS * _DEPTH  # from the game's bids to its own

    def mask(self, board: GameArrays) -> Array:
        """Return the (42,) bool mask of the seat to act."""
        legal = core.legal(self.rules, board)
        return jnp.concatenate([self._by_run(board, _by_suit(legal[:CARDS])).ravel() > 0, legal[CARDS:]])

    def to_game(self, board: GameArrays, action: Array) -> Array:
        """Convert an action that the mask allows to the game's numbering."""
        cards = self._by_run(board, jnp.asarray(_by_suit(DECK))).ravel()
        return jnp.where(action < len(cards), cards[action], action + self._SHIFT)

    def from_game(self, board: GameArrays, action: Array) -> Array:
        """Convert a legal action from the game's numbering."""
        slots = self._DEPTH * self._order(board, board.turn).argmax(0)[:, None] + _above(self._runs(board))
        return jnp.where(action < CARDS, jnp.int32(slots.ravel()[action]), action - self._SHIFT)

    def hidden_cards(self, board: GameArrays, seat: Array) -> Array:
        """Return (3, 4, 13) int8 flags for the other seats' cards, placed as in `hand`."""
        places = self._ranked(board, _by_suit((board.owner - seat) % PLAYERS))
        return jnp.int8(self._sorted(board, seat, places) == SEATS[1:, None, None])

    def _ranked(self, board: GameArrays, values: Array) -> Array:
        live = _by_suit(~board.gone)
        return _moved(values, live, _above(live))

    def _order(self, board: GameArrays, seat: Array) -> Array:
        """(positions, suits) flags. The side suits go by: led, longer, stronger, less played."""
        hand = _by_suit(core.hand_of(board, seat))
        key = 32 * ((board.led == ALL_SUITS) & (board.trick != NO_CARD).any()) + hand.sum(1)
        key = key << RANKS | (self._ranked(board, hand) << _RANKS[::-1]).sum(1)
        key = (key * 16 + (_by_suit(~board.gone) & ~hand).sum(1)) * SUITS + ALL_SUITS
        key = jnp.where(ALL_SUITS == SPADES, -1, key)
        return (key[None, :] > key[:, None]).sum(1) == ALL_SUITS[:, None]

    def _sorted(self, board: GameArrays, seat: Array, rows: Array) -> Array:
        """(suits, n) numbers, with the suits in the seat's order."""
        return (self._order(board, seat)[:, :, None] * rows).sum(1, dtype=jnp.int32)

    def _runs(self, board: GameArrays) -> Array:
        """The lowest card of each run that the seat to act holds."""
        hand = core.hand_of(board, board.turn)
        parts = ~board.gone & ~hand | (board.best_card == DECK) & (board.trick != NO_CARD).any()
        if self.rules.spades_broken_by == "heart_or_queen":
            parts |= hand & (DECK == QUEEN_OF_SPADES) & ~board.broken
        hand, run = _by_suit(hand), 2 * _above(_by_suit(parts)) + _by_suit(parts)
        return hand & ~(hand[:, None, :] & _IS_ABOVE.T & (run[:, None, :] == run[:, :, None])).any(2)

    def _by_run(self, board: GameArrays, values: Array) -> Array:
        runs = self._runs(board)
        return self._sorted(board, board.turn, _moved(values, runs, _above(runs), self._DEPTH))

    def _fields(self, board: GameArrays, seat: Array, seats: Array) -> dict[str, Array]:
        cards, contracts = self._cards(board, seat, seats), self._contracts(board, seats)
        return super()._fields(board, seat, seats) | cards | contracts

    def _cards(self, board: GameArrays, seat: Array, seats: Array) -> dict[str, Array]:
        hand, by_role = _by_suit(core.hand_of(board, seat)), functools.partial(self._sorted, board, seat)
        out, in_trick = _by_suit(~board.gone) & ~hand, (board.trick != NO_CARD).sum()
        length, unseen, over = hand.sum(1, keepdims=True), out.sum(1, keepdims=True), _above(out)
        on_turn = (seat == board.turn) & (board.phase <= PLAY)
        playable = _by_suit(core.legal(self.rules, board)[:CARDS]) & self._runs(board) & on_turn
        wins = playable & (_by_suit(core.beating(board)) | (in_trick == 0) & (over == 0))
        best_over = over.ravel()[board.best_card] * (in_trick > 0)
        return {
            "hand": by_role(self._ranked(board, hand)),
            "length": by_role(length),
            "short": by_role(length == SEATS),
            "out": by_role(unseen),
            "under": by_role(_moved(unseen - over, hand, length - 1 - _above(hand), 3)),
            "voids": by_role(board.voids[seats[1:]].T | (unseen == 0)).T,
            "slot_over": self._by_run(board, 1 + over) * on_turn,
            "slot_wins": self._by_run(board, wins),
            "can_win": wins.any(),
            "can_lose": (playable & ~wins).any(),
            "trick_size": (in_trick == SEATS) & (board.phase == PLAY),
            "spades_led": (in_trick > 0) & (board.led == SPADES),
            "trumped": (in_trick > 0) & (board.best_card // RANKS == SPADES) & (board.led != SPADES),
            "best_over": best_over,
            "best_is_top": (in_trick > 0) & (best_over == 0),
        }

    def _contracts(self, board: GameArrays, seats: Array) -> dict[str, Array]:
        rules, bids, tricks = self.rules, board.bids[seats], board.tricks[seats]
        contract, counted, stray = (
            x[seats[: rules.teams] % rules.teams] for x in core.progress(rules, board)
        )
        needed, left, is_nil = (contract - counted).clip(0), RANKS - tricks.sum(), (bids == 0) & rules.nil
        return {
            "has_bid": bids != NO_BID,
            "bids": bids.clip(0),
            "short_of_bid": bids.clip(0) - tricks,
            "live_nil": is_nil & (tricks == 0),
            "failed_nil": is_nil & (tricks > 0),
            "needed": needed,
            "nearly": (needed[:, None] == SEATS) & (board.phase == PLAY),
            "is_set": needed > left,
            "overtricks": (counted - contract).clip(0) + stray,
            "tricks_left": left,
            "spare": (left - (needed * (needed <= left)).sum()).clip(-RANKS, RANKS),
        }


_PORTED = {each.name: each for each in (FlatArrays, SlotsArrays, RelativeArrays)}


@functools.lru_cache(maxsize=64)
def ported(name: str, rules: Rules) -> FlatArrays:
    """Return the encoding of this name. One that isn't ported raises `InputError`."""
    if name not in _PORTED:
        raise InputError(f"The JAX port has the encodings {', '.join(_PORTED)}, and not {name!r:.80}.")
    return _PORTED[name](rules)
