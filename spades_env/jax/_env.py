"""The Pgx adapter: episodes and rewards over the pure core."""

import dataclasses
import functools
import os
from pathlib import Path
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import pgx
import svgwrite
from jax import Array

from spades_env.cards import card_name
from spades_env.deck import CARDS, RANKS
from spades_env.encodings import as_encoding
from spades_env.engine.score import POINTS_PER_REWARD
from spades_env.engine.table import NOBODY, OVER, SCORED
from spades_env.errors import InputError, choose, whole_number
from spades_env.game.state import Game
from spades_env.jax import _core, _flat
from spades_env.jax._core import NO_CARD, PLAYERS, SEATS, GameArrays
from spades_env.rules import Rules, RulesLike, as_rules, changed_fields

_POINTS = ("nil_points", "double_nil_bonus", "bag_penalty", "overtrick_points", "boston")
_MAX_POINTS = 10_000  # so that scores stay within 32 bits for thousands of hands
_SUPPORTED = (
    *_POINTS,
    *("teams", "target", "floor", "max_hands", "nil", "failed_nil_helps_partner", "failed_nil_bags"),
    *("set_penalty", "bag_limit", "bag_penalty_to", "ten_for_200", "cap_team_bid", "min_team_bid"),
    "spades_broken_by",
    *("blind_nil_behind", "blind_nil_pass", "identical_card_wins", "draw"),  # these have no effect here
)
_MAX_HANDS = 2**31 - 1


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class SpadesPgxState(pgx.State):  # type: ignore[misc]
    """The `pgx.State` of one table, or of a batch under `jax.vmap`.

    `current_player` is the seat to act, `observation` is its `flat` observation, and `rewards` has a number
    for each seat.
    """

    _board: GameArrays
    _first_hand: Array  # hands finished before the episode began

    @property
    def env_id(self) -> str:
        """The name `"spades"`."""
        return "spades"

    def replace(self, **changes: Any) -> Self:
        """Return a copy with the given fields changed."""
        return dataclasses.replace(self, **changes)

    def to_svg(self, **_style: Any) -> str:
        """Return an SVG that lists every seat's bid, tricks and cards. Of a batch it shows the first."""
        first = (0,) * self.terminated.ndim
        board = jax.tree.map(lambda array: np.asarray(array)[first], self._board)
        lines = [f"Scores {board.scores.tolist()}, bags {board.bags.tolist()}"]
        for seat, (bid, tricks, played) in enumerate(zip(board.bids, board.tricks, board.trick, strict=True)):
            cards = " ".join(map(card_name, np.flatnonzero(_core.hand_of(board, SEATS[seat]))[::-1]))
            in_trick = "" if played == NO_CARD else f", played {card_name(played)}"
            lines.append(f"Seat {seat}: bid {bid if bid >= 0 else '-'}, won {tricks}{in_trick} | {cards}")
        drawing = svgwrite.Drawing(size=(720, 24 * len(lines) + 12), font_family="monospace", font_size=14)
        drawing.add(drawing.rect(size=("100%", "100%"), fill="white"))
        for number, line in enumerate(lines, 1):
            drawing.add(drawing.text(line, insert=(8, 24 * number)))
        return drawing.tostring()

    def save_svg(self, filename: str | os.PathLike[str], **_style: Any) -> None:
        """Write `to_svg()` to `filename`. Pgx's style options are ignored."""
        Path(filename).write_text(self.to_svg(), encoding="utf-8")


class Spades(pgx.Env):  # type: ignore[misc]
    """Spades as a `pgx.Env`, for four players and one deck, with the `flat` observation.

    Observations, masks and rewards match the other environments', but a key doesn't give the deals of any
    seed of theirs. The key given to `init` decides every deal of the episode, so `step` needs none. States
    have 32-bit types, with or without `jax_enable_x64`.

    Args:
        rules: Rules with four players, the whole deck and free bidding. Any scoring option may change.
        episode: `"hand"` or `"game"`.
        reward: `"win"`, `"margin"` or `"points"`, as for `spades_env.env`. The default is `"margin"` for
            hands and `"win"` for games.
        truncate_after: The number of hands after which a game is truncated. None never truncates.

    Raises:
        InputError: The port doesn't play these rules. The message names the fields.
    """

    def __init__(
        self,
        rules: RulesLike = "standard",
        episode: str = "hand",
        *,
        reward: str | None = None,
        truncate_after: int | None = 100,
    ) -> None:
        self.rules = _check_supported(as_rules(rules))
        self.encoding = as_encoding("flat", self.rules)
        self._one_hand = choose("episode", episode, ("game", "hand")) == "hand"
        usual = "margin" if self._one_hand else "win"
        self._reward = choose("reward", usual if reward is None else reward, ("win", "margin", "points"))
        limit = _MAX_HANDS if truncate_after is None else truncate_after
        self._truncate_after = whole_number("truncate_after", limit, 1, _MAX_HANDS)

    @property
    def id(self) -> str:
        """The name `"spades"`."""
        return "spades"

    @property
    def version(self) -> str:
        """The version of the environment's observations, rewards and rules."""
        return "v0"

    @property
    def num_players(self) -> int:
        """The number of seats, which is 4."""
        return PLAYERS

    def init_staggered(self, key: Array) -> SpadesPgxState:
        """Like `init`, followed by 0 to 55 random moves, so that a batch's tables don't all end together.

        Args:
            key: A JAX random key, which decides the deals and the moves.

        Returns:
            A state somewhere in the first hand.
        """
        key, length_key, moves_key = jax.random.split(key, 3)

        def play(number: Array, board: GameArrays) -> GameArrays:
            logits = jnp.where(_core.legal(self.rules, board), jnp.float32(0), -jnp.inf)
            action = jax.random.categorical(jax.random.fold_in(moves_key, number), logits)
            return _core.move(self.rules, board, jnp.int32(action))

        moves = jax.random.randint(length_key, (), 0, PLAYERS + CARDS, jnp.int32)
        return self._observed(jax.lax.fori_loop(0, moves, play, _core.new_game(self.rules, key)))

    def step(self, state: SpadesPgxState, action: Any, key: Array | None = None) -> SpadesPgxState:
        """Take one action at one table. Use `jax.vmap` for many.

        Args:
            state: The table's state.
            action: An integer scalar. As in all of Pgx, an illegal one ends the episode, with a reward of -1
                for its seat and +3 for each other.
            key: Not used.

        Returns:
            The next state.
        """
        action = jnp.asarray(action)
        if action.shape or not jnp.issubdtype(action.dtype, jnp.integer):
            raise InputError(
                f"An action is one whole number, not {action.dtype} {action.shape}. For many, use jax.vmap."
            )
        # Pgx looks the action up in the mask, and JAX would take an index out of range for the nearest.
        in_range = (action >= 0) & (action < self.rules.num_actions)
        mask = state.legal_action_mask & in_range | state.terminated | state.truncated
        return super().step(state.replace(legal_action_mask=mask), jnp.int32(action), key)

    def _init(self, key: Array) -> SpadesPgxState:
        return self._state(_core.new_game(self.rules, key))

    def _step(self, state: SpadesPgxState, action: Array, key: Array | None) -> SpadesPgxState:
        played = _core.move(self.rules, state._board, action)
        hand_ended, settled = played.phase == SCORED, _core.settle(self.rules, played)
        board, truncated = _core.select(hand_ended, settled, played), jnp.bool_(False)
        terminated = hand_ended if self._one_hand else board.phase == OVER
        if not self._one_hand:
            goes_on = hand_ended & ~terminated
            truncated = goes_on & (board.hands - state._first_hand >= self._truncate_after)
            board = _core.select(goes_on, _core.next_hand(self.rules, board), board)
        return state.replace(
            current_player=board.turn,
            rewards=jnp.where(hand_ended, self._rewards(played, settled)[SEATS % self.rules.teams], 0),
            terminated=terminated,
            truncated=truncated,
            legal_action_mask=_core.legal(self.rules, board) | truncated,
            _board=board,
        )

    def _observe(self, state: SpadesPgxState, player_id: Array) -> Array:
        return _flat.observe(self.encoding, state._board, player_id)

    def _rewards(self, before: GameArrays, after: GameArrays) -> Array:
        """(teams,), for a hand before and after it is settled."""
        rules, others = self.rules, self.rules.teams - 1
        # In parts of a point, so that each bag's share of a penalty is a whole number.
        points, parts = (after.scores - before.scores) * rules.bag_limit, rules.bag_limit * POINTS_PER_REWARD
        if self._one_hand:
            points -= _core.paid_for(rules, after.bags - before.bags) * rules.bag_penalty
        if self._reward == "points":
            return jnp.float32(points) / parts
        if self._reward == "margin":
            return jnp.float32(points * rules.teams - points.sum()) / (parts * others)
        winner = _core.leader(points if self._one_hand else after.scores)
        is_decided = (winner != NOBODY) & (self._one_hand | (after.phase == OVER))
        return jnp.float32(jnp.where(winner == SEATS[: rules.teams], 1, -1 / others) * is_decided)

    def _state(self, board: GameArrays) -> SpadesPgxState:
        """An episode that begins at this board, not yet observed."""
        return SpadesPgxState(
            current_player=board.turn,
            observation=jnp.zeros(self.encoding.size, jnp.float32),
            rewards=jnp.zeros(PLAYERS, jnp.float32),
            terminated=board.phase == OVER,
            truncated=jnp.bool_(False),
            legal_action_mask=_core.legal(self.rules, board) | (board.phase == OVER),
            _step_count=jnp.int32(0),
            _board=board,
            _first_hand=board.hands,
        )

    def _observed(self, board: GameArrays) -> SpadesPgxState:
        return self._state(board).replace(observation=_flat.observe(self.encoding, board, board.turn))


def _check_supported(rules: Rules) -> Rules:
    changed = changed_fields(rules)
    if others := [f"{name}={value!r}" for name, value in changed.items() if name not in _SUPPORTED]:
        raise InputError(
            f"The JAX port doesn't play {', '.join(others)} (the rules: {rules}). It has four players, the "
            "whole deck, free bidding and the scoring options. BatchEnv plays all rules."
        )
    for name in _POINTS:
        if abs(changed.get(name) or 0) > _MAX_POINTS:
            raise InputError(f"The JAX port's limit for {name} is {_MAX_POINTS:,}, not {changed[name]:,}.")
    return rules


def state_of(game: Game, episode: str = "hand") -> SpadesPgxState:
    """Convert a `Game` to a Pgx state in the same position. Later hands get other deals than the game's.

    Args:
        game: A game whose rules the port plays.
        episode: `"hand"` or `"game"`, as given to `Spades`.

    Returns:
        A state for `Spades(game.rules, episode)`.
    """
    if not isinstance(game, Game):
        raise InputError(f"state_of takes a Game, not {game!r:.80}. From a view, use view.sample_game().")
    observed, table = _observer(game.rules, choose("episode", episode, ("game", "hand"))), game.tables[0]
    dealt = (table["hand"] | table["played"])[:PLAYERS, None] >> np.arange(CARDS) & 1
    trick = dict(game.trick)
    numbers = {
        **{
            name: table[name]
            for name in ("phase", "turn", "dealer", "led", "best_card", "best_seat", "hands")
        },
        **{name: table[name][:PLAYERS] for name in ("bids", "tricks")},
        "scores": game.scores,
        "bags": game.bags,
        "trick": [trick.get(seat, NO_CARD) for seat in range(PLAYERS)],
    }
    board: dict[str, Any] = {name: np.array(value, np.int32) for name, value in numbers.items()} | {
        "broken": table["broken"],
        "owner": dealt.argmax(0).astype(np.int8),
        "gone": (table["gone"] >> np.arange(CARDS) & 1).astype(bool),
        "voids": (table["voids"][:PLAYERS, None] >> np.arange(CARDS // RANKS) & 1).astype(bool),
        "deal_key": np.array([table["deal_key"]]).view(np.uint32),
    }
    return observed(GameArrays(**board))


@functools.lru_cache(maxsize=64)
def _observer(rules: Rules, episode: str) -> Any:
    return jax.jit(Spades(rules, episode)._observed)
