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
from numpy.typing import DTypeLike

from spades_env.cards import card_name
from spades_env.deck import CARDS, RANKS, SPADES
from spades_env.encodings.base import as_dtype
from spades_env.engine.table import OVER, SCORED
from spades_env.envs.episodes import hand_limit
from spades_env.errors import InputError, choose
from spades_env.files import write_file
from spades_env.game.state import Game
from spades_env.jax import _rewards, _sampling, core
from spades_env.jax.core import NO_CARD, PLAYERS, SEATS, GameArrays
from spades_env.jax.encodings import ported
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

    `current_player` is the seat to act, `observation` is what it sees, and `rewards` has a number for each
    seat.
    """

    _board: GameArrays  # Pgx allows no other public fields
    _first_hand: Array  # hands finished before the episode began
    _paid: Array  # (teams,): the sum of the episode's `chance` rewards
    _rules: Rules = dataclasses.field(metadata={"static": True})
    _encoding: str = dataclasses.field(metadata={"static": True})

    @property
    def board(self) -> GameArrays:
        """The whole table, with every hand."""
        return self._board

    @property
    def rules(self) -> Rules:
        """The `Rules`, which are the same for a whole batch."""
        return self._rules

    @property
    def encoding(self) -> str:
        """The name of the encoding, which also numbers the actions."""
        return self._encoding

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
        board = jax.tree.map(lambda array: np.asarray(array)[first], self.board)
        lines = [f"Scores {board.scores.tolist()}, bags {board.bags.tolist()}"]
        for seat, (bid, tricks, played) in enumerate(zip(board.bids, board.tricks, board.trick, strict=True)):
            cards = " ".join(map(card_name, np.flatnonzero(core.hand_of(board, SEATS[seat]))[::-1]))
            in_trick = "" if played == NO_CARD else f", played {card_name(played)}"
            lines.append(f"Seat {seat}: bid {bid if bid >= 0 else '-'}, won {tricks}{in_trick} | {cards}")
        drawing = svgwrite.Drawing(size=(720, 24 * len(lines) + 12), font_family="monospace", font_size=14)
        drawing.add(drawing.rect(size=("100%", "100%"), fill="white"))
        for number, line in enumerate(lines, 1):
            drawing.add(drawing.text(line, insert=(8, 24 * number)))
        return drawing.tostring()

    def save_svg(self, filename: str | os.PathLike[str], **_style: Any) -> None:
        """Write `to_svg()` to `filename`. Pgx's style options are ignored."""
        write_file(Path(filename), self.to_svg())


class Spades(pgx.Env):  # type: ignore[misc]
    """Spades as a `pgx.Env`, for four players and one deck.

    Observations, masks and rewards match the other environments', but a key doesn't give the deals of any
    seed of theirs. The key given to `init` decides every deal of the episode, so `step` needs none. States
    have 32-bit types, with or without `jax_enable_x64`.

    Args:
        rules: Rules with four players, the whole deck and free bidding. Any scoring option may change.
        episode: `"hand"` or `"game"`.
        encoding: `"flat"`, `"slots"` or `"relative"`. It numbers the actions too.
        dtype: Of observations: `"float32"` or `"int8"`.
        reward: `"chance"`, `"win"`, `"margin"` or `"points"`, as for `spades_env.env`. The default is
            `"margin"` for hands and `"chance"` for games.
        truncate_after: The number of hands after which a game is cut off, as for `spades_env.env`.

    Raises:
        InputError: The port doesn't play these rules. The message names the fields.
    """

    def __init__(
        self,
        rules: RulesLike = "standard",
        episode: str = "hand",
        *,
        encoding: str = "flat",
        dtype: DTypeLike = "float32",
        reward: str | None = None,
        truncate_after: int | str | None = "auto",
    ) -> None:
        self.rules = _check_supported(as_rules(rules))
        self._arrays = ported(
            encoding.strip().lower() if isinstance(encoding, str) else repr(encoding), self.rules
        )
        self.encoding, self._dtype = self._arrays.encoding, as_dtype(dtype)
        self.episode = choose("episode", episode, ("game", "hand"))
        usual = "margin" if self.episode == "hand" else "chance"
        self._reward = choose("reward", usual if reward is None else reward, _rewards.NAMES)
        self._truncate_after = min(hand_limit(self.rules, truncate_after), _MAX_HANDS)

    @property
    def id(self) -> str:
        """The name `"spades"`."""
        return "spades"

    @property
    def version(self) -> str:
        """The version of the environment's observations, rewards and rules."""
        return "v1"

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
            logits = jnp.where(core.legal(self.rules, board), jnp.float32(0), -jnp.inf)
            action = jax.random.categorical(jax.random.fold_in(moves_key, number), logits)
            return core.move(self.rules, board, jnp.int32(action))

        moves = jax.random.randint(length_key, (), 0, PLAYERS + CARDS, jnp.int32)
        return self.state_at(jax.lax.fori_loop(0, moves, play, core.new_game(self.rules, key)))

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
        self._check_is_own(state)
        # Pgx looks the action up in the mask, and JAX would take an index out of range for the nearest.
        in_range = (action >= 0) & (action < self.encoding.num_actions)
        mask = state.legal_action_mask & in_range | state.terminated | state.truncated
        return super().step(state.replace(legal_action_mask=mask), jnp.int32(action), key)

    def state_at(self, board: GameArrays) -> SpadesPgxState:
        """Return the state of an episode that begins at a board of `spades_env.jax.core`."""
        state = self._state(board)
        return state.replace(observation=self._observe(state, board.turn))

    def hidden_cards(self, state: SpadesPgxState) -> Array:
        """Return int8 labels of who holds the cards that the seat to act can't see, as `BatchEnv` does."""
        self._check_is_own(state)
        return self._arrays.hidden_cards(state.board, state.current_player)

    def resample(self, state: SpadesPgxState, key: Array) -> SpadesPgxState:
        """Deal again all that the seat to act hasn't seen, which is known as a determinization.

        Args:
            state: One table's state.
            key: A JAX random key.

        Returns:
            A state with the same observation and mask. Every deal that agrees with the voids shown so far is
            equally likely, whatever the bids and plays suggest. Later hands are dealt anew too.
        """
        self._check_is_own(state)
        return state.replace(_board=_sampling.resample(self.rules, state.board, key))

    def _check_is_own(self, state: SpadesPgxState) -> None:
        if (state.rules, state.encoding) != (self.rules, self.encoding.name):
            raise InputError(
                f"This environment has the rules ({self.rules}) and the {self.encoding.name} encoding, but "
                f"the state has ({state.rules}) and {state.encoding}."
            )

    def _init(self, key: Array) -> SpadesPgxState:
        return self._state(core.new_game(self.rules, key))

    def _step(self, state: SpadesPgxState, action: Array, key: Array | None) -> SpadesPgxState:
        rules = self.rules
        played = core.move(rules, state.board, self._arrays.to_game(state.board, action))
        hand_ended, settled = played.phase == SCORED, core.settle(rules, played)
        board, truncated = core.select(hand_ended, settled, played), jnp.bool_(False)
        if self.episode == "hand":
            terminated, paid = hand_ended, state._paid
            rewards = _rewards.for_a_hand(rules, self._reward, played, settled)
        else:
            goes_on = hand_ended & (board.phase != OVER)
            truncated = goes_on & (board.hands - state._first_hand >= self._truncate_after)
            # Once the leader has been paid its win, there is nothing left to bootstrap.
            terminated = (board.phase == OVER) | truncated & (self._reward in _rewards.BY_RESULT)
            rewards = _rewards.in_a_game(rules, self._reward, played, settled, terminated, state._paid)
            paid = jnp.where(hand_ended, state._paid + rewards, state._paid)
            board = core.select(goes_on, core.next_hand(rules, board), board)
        return state.replace(
            current_player=board.turn,
            rewards=jnp.where(hand_ended, rewards[SEATS % rules.teams], 0),
            terminated=terminated,
            truncated=truncated,
            legal_action_mask=self._arrays.mask(board) | truncated,
            _board=board,
            _paid=paid,
        )

    def _observe(self, state: SpadesPgxState, player_id: Array) -> Array:
        numbers = self._arrays.observe(state.board, player_id)
        return numbers if self._dtype == np.int8 else numbers * jnp.asarray(self.encoding.scale)

    def _state(self, board: GameArrays) -> SpadesPgxState:
        """An episode that begins at this board, not yet observed."""
        return SpadesPgxState(
            current_player=board.turn,
            observation=jnp.zeros(self.encoding.size, self._dtype),
            rewards=jnp.zeros(PLAYERS, jnp.float32),
            terminated=board.phase == OVER,
            truncated=jnp.bool_(False),
            legal_action_mask=self._arrays.mask(board) | (board.phase == OVER),
            _step_count=jnp.int32(0),
            _board=board,
            _first_hand=board.hands,
            _paid=jnp.zeros(self.rules.teams, jnp.float32),
            _rules=self.rules,
            _encoding=self.encoding.name,
        )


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


def state_of(game: Game, episode: str = "hand", **settings: Any) -> SpadesPgxState:
    """Convert a `Game` to a Pgx state in the same position. Later hands get other deals than the game's.

    Args:
        game: A game whose rules the port plays.
        episode: `"hand"` or `"game"`, as given to `Spades`.
        **settings: Its `encoding` and `dtype`.

    Returns:
        A state for `Spades(game.rules, episode, **settings)`.
    """
    if not isinstance(game, Game):
        raise InputError(f"state_of takes a Game, not {game!r:.80}. From a view, use view.sample_game().")
    observed = _observer(game.rules, choose("episode", episode, ("game", "hand")), **settings)
    table, cards = game.tables[0], [card for _, card in game.plays]
    dealt = (table["hand"] | table["played"])[:PLAYERS, None] >> np.arange(CARDS) & 1
    trick = dict(game.trick)
    tricks = [cards[first : first + PLAYERS] for first in range(0, len(cards), PLAYERS)]
    off_suit = [card for each in tricks for card in each if card // RANKS != each[0] // RANKS]
    winners = [max(set(each) - {card for card in off_suit if card // RANKS != SPADES}) for each in tricks]
    order = np.zeros(CARDS, np.int8)
    order[cards] = 1 + np.arange(len(cards))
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
        "order": order,
        "off_suit": np.isin(core.DECK, off_suit),
        "won": np.isin(core.DECK, winners[: len(cards) // PLAYERS]),
        "voids": (table["voids"][:PLAYERS, None] >> np.arange(CARDS // RANKS) & 1).astype(bool),
        "deal_key": np.array([table["deal_key"]]).view(np.uint32) << np.array([0, 1], np.uint32),
    }
    return observed(GameArrays(**board))


@functools.lru_cache(maxsize=64)
def _observer(rules: Rules, episode: str, **settings: Any) -> Any:
    return jax.jit(Spades(rules, episode, **settings).state_at)
