"""The game and its states."""

import functools
import json
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any
from urllib.parse import quote, unquote

import numpy as np
import pyspiel

from spades_env.actions import action_name, refusal
from spades_env.cards import CARDS
from spades_env.engine import single
from spades_env.engine.bits import members
from spades_env.engine.score import BIG_CONTRACT_POINTS, TRICK_POINTS
from spades_env.engine.table import TABLE, Rulebooks, Tables, rulebook
from spades_env.errors import IllegalAction, InputError
from spades_env.game.position import actions_so_far, deal_of
from spades_env.game.state import Game, View
from spades_env.openspiel._observers import InformationState, Observation
from spades_env.rules import PRESETS, Rules, RulesLike, as_rules, changed_fields

NAME = "spades_env"
GAME_TYPE = pyspiel.GameType(
    short_name=NAME,
    long_name="Spades (spades-env)",
    dynamics=pyspiel.GameType.Dynamics.SEQUENTIAL,
    chance_mode=pyspiel.GameType.ChanceMode.EXPLICIT_STOCHASTIC,
    information=pyspiel.GameType.Information.IMPERFECT_INFORMATION,
    utility=pyspiel.GameType.Utility.ZERO_SUM,
    reward_model=pyspiel.GameType.RewardModel.TERMINAL,
    max_num_players=8,
    min_num_players=2,
    provides_information_state_string=True,
    provides_information_state_tensor=True,
    provides_observation_string=True,
    provides_observation_tensor=True,
    parameter_specification={"rules": "standard"},
)
_CHANCE, _TERMINAL = int(pyspiel.PlayerId.CHANCE), int(pyspiel.PlayerId.TERMINAL)


def load_game(rules: RulesLike = "standard") -> Any:
    """Load Spades as an OpenSpiel game.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file. `pyspiel.load_game`
            itself takes only the last two.

    Returns:
        A `pyspiel.Game` of one hand.
    """
    return _game_for(as_rules(rules))


def state_of(game: Game) -> Any:
    """Convert a game's current hand to an OpenSpiel state. The scores are left behind.

    Args:
        game: A `Game`, at any point of a hand.

    Returns:
        A `pyspiel.State` with the same deal and actions, in which player 0 is the seat after the dealer.
    """
    rules, deal = game.rules, deal_of(game)
    if rules.blind_nil and rules.blind_nil_behind and len(set(game.scores)) > 1:
        raise InputError("An OpenSpiel game has no score, so with blind_nil it needs blind_nil_behind=0.")
    first, state = (game.dealer + 1) % rules.players, _game_for(rules).new_initial_state()
    hands: Any = deal[first:] + deal[:first]
    cards = deal[: rules.cards_dealt] if rules.has_draw else _outcomes_for(hands)
    for action in (*cards, *actions_so_far(game)):
        state.apply_action(action)
    return state


class SpadesGame(pyspiel.Game):  # type: ignore[misc]
    """One hand of Spades as a `pyspiel.Game`. Its only parameter is `rules`."""

    def __init__(self, params: dict[str, Any] | None = None) -> None:
        given = (params or {}).get("rules", "standard")
        rules = _decoded(given) if given.startswith("%7B") else as_rules(given)
        # A file's rules are written out, so that a saved game doesn't depend on the file.
        self._code = _encoded(rules)
        most = _max_margin(rules)
        info = pyspiel.GameInfo(
            num_distinct_actions=rules.num_actions,
            max_chance_outcomes=CARDS * rules.decks,
            num_players=rules.players,
            min_utility=-most,
            max_utility=most,
            utility_sum=0.0,
            max_game_length=rules.cards_dealt + rules.players * (1 + rules.blind_nil + rules.most_passed),
        )
        super().__init__(GAME_TYPE, info, {"rules": self._code})

    @property
    def rules(self) -> Rules:
        """The `Rules` of the game."""
        return _decoded(self._code)

    def __reduce__(self) -> tuple[Any, ...]:
        return load_game, (self.rules,)

    def new_initial_state(self) -> "SpadesState":
        """Return the chance node at which the first card is dealt."""
        return SpadesState(self)

    def max_chance_nodes_in_history(self) -> int:
        """Return the number of cards dealt."""
        return self.rules.cards_dealt

    def make_py_observer(self, iig_obs_type: Any = None, params: Any = None) -> Any:
        """Return an observer of one player's information, with or without perfect recall."""
        if params:
            raise InputError(f"The observers take no parameters, not {params!r:.80}.")
        if not isinstance(iig_obs_type, pyspiel.IIGObservationType):
            return Observation(self.rules)
        if not iig_obs_type.public_info or iig_obs_type.private_info != pyspiel.PrivateInfoType.SINGLE_PLAYER:
            raise InputError("The observers show public information together with one player's own.")
        return (InformationState if iig_obs_type.perfect_recall else Observation)(self.rules)


class SpadesState(pyspiel.State):  # type: ignore[misc]
    """A `pyspiel.State`. OpenSpiel deep-copies every attribute at each clone, so they are few and small."""

    def __init__(self, game: SpadesGame) -> None:
        super().__init__(game)
        self._code, self._player = game._code, _CHANCE
        self._cards = b""  # the chance outcomes so far; after the last of them, the table's record

    def view(self, player: int) -> View:
        """Return a player's `View`, as this package's agents take it."""
        if self._player == _CHANCE:
            raise InputError("There is no view until the cards are dealt.")
        return Game.from_tables(_decoded(self._code), self.tables()).view(player)

    def current_player(self) -> int:
        """Return the seat to act, or OpenSpiel's id for chance or for a terminal state."""
        return self._player

    def is_terminal(self) -> bool:
        """Whether the hand has been played out."""
        return self._player == _TERMINAL

    def chance_outcomes(self) -> list[tuple[int, float]]:
        """Return the (outcome, probability) pairs for the next card to deal."""
        return _outcomes(_decoded(self._code), tuple(self._cards))

    def returns(self) -> list[float]:
        """Return each player's margin in points over the other teams' mean, or zeros before the end."""
        rules = _decoded(self._code)
        points = (
            self.tables()["points"][0, : rules.teams].tolist() if self.is_terminal() else [0] * rules.teams
        )
        return [(rules.teams * own - sum(points)) / (rules.teams - 1) for own in points] * rules.team_size

    def resample_from_infostate(self, player_id: int, probability_sampler: Callable[[], float]) -> Any:
        """Return a state in the same information set, with the unseen cards dealt again."""
        return state_of(self.view(player_id).sample_game(int(probability_sampler() * 2**53)))

    def _legal_actions(self, player: int) -> list[int]:
        first, choices = single.choices(self.tables(), _book(self._code))
        return members(choices << first)

    def _apply_action(self, action: int) -> None:
        if self._player == _CHANCE:
            self._deal(action)
            return
        tables = self.tables()
        turn = single.try_step(tables, _book(self._code), action)
        if turn == single.REFUSED:
            raise refusal(self.view(max(self._player, 0)), action)
        self._cards, self._player = tables.tobytes(), _TERMINAL if turn == single.HAND_OVER else turn

    def _deal(self, outcome: int) -> None:
        rules = _decoded(self._code)
        if outcome not in (allowed := dict(self.chance_outcomes())):
            raise IllegalAction(f"Chance can't deal {outcome} now. Its outcomes are {list(allowed)}.")
        self._cards += bytes([outcome])
        if len(self._cards) == rules.cards_dealt:
            self._cards, self._player = (
                _dealt(rules, [each % CARDS for each in self._cards]).tables.tobytes(),
                0,
            )

    def _action_to_string(self, player: int, action: int) -> str:
        rules = _decoded(self._code)
        if player != _CHANCE:
            return action_name(rules, action)
        return f"deal {action_name(rules, action % CARDS)}" + " (second deck)" * (action >= CARDS)

    def tables(self) -> Tables:
        return np.frombuffer(bytearray(self._cards), TABLE)

    def __str__(self) -> str:
        rules, history = _decoded(self._code), self.history()
        names = [action_name(rules, outcome % CARDS) for outcome in history[: rules.cards_dealt]]
        size = rules.cards_dealt if rules.has_draw else rules.hand_size
        hands = [" ".join(names[first : first + size]) for first in range(0, len(names), size)]
        actions = ", ".join(action_name(rules, action) for action in history[rules.cards_dealt :])
        return f"dealt {' | '.join(hands)}; {actions}"


def _outcomes(rules: Rules, dealt: tuple[int, ...]) -> list[tuple[int, float]]:
    """Return the (outcome, probability) pairs of the next chance node, after the outcomes `dealt`.

    An outcome is a card's number, plus 52 for its second copy. Each seat is dealt its outcomes in rising
    order, with odds that keep all deals equally likely, so a deal is one history, not one for each order.
    """
    every = (card + CARDS * copy for copy in range(rules.decks) for card in rules.pack.cards)
    left = [outcome for outcome in every if outcome not in dealt]
    if rules.has_draw:  # the order of a stock matters
        return [(outcome, 1 / len(left)) for outcome in left]
    held = len(dealt) % rules.hand_size
    left, wanted = [each for each in left if not held or each > dealt[-1]], rules.hand_size - held
    hands = math.comb(len(left), wanted)
    return [
        (outcome, math.comb(len(left) - 1 - place, wanted - 1) / hands)
        for place, outcome in enumerate(left[: len(left) - wanted + 1])
    ]


def _outcomes_for(hands: Iterable[Iterable[int]]) -> list[int]:
    """Return the chance outcomes that deal these hands, in order."""
    seen: Counter[int] = Counter()
    found = []
    for hand in hands:
        own = []
        for card in hand:
            own.append(card + CARDS * seen[card])
            seen[card] += 1
        found += sorted(own)
    return found


def _dealt(rules: Rules, cards: list[int]) -> Game:
    hands = [cards[first : first + rules.hand_size] for first in range(0, len(cards), rules.hand_size)]
    return Game(rules, 0, deal=cards if rules.has_draw else hands, dealer=rules.players - 1)


def _max_margin(rules: Rules) -> float:
    """A bound: twice the most that a team can win or lose in a hand."""
    tricks = rules.hand_size
    contract = TRICK_POINTS * tricks * (1 if rules.cap_team_bid else rules.team_size)
    contract = max(contract, BIG_CONTRACT_POINTS * rules.ten_for_200, rules.boston or 0)
    nils = (
        max(rules.nil_points * (rules.team_size + rules.blind_nil), rules.double_nil_bonus or 0) * rules.nil
    )
    bags = tricks * abs(rules.overtrick_points) + tricks // rules.bag_limit * rules.bag_penalty
    return 2.0 * (contract + nils + bags)


def _encoded(rules: Rules) -> str:
    """Without the commas, brackets and equals signs that would break OpenSpiel's game strings."""
    return (
        str(rules)
        if str(rules) in PRESETS
        else quote(json.dumps(changed_fields(rules), separators=(",", ":")))
    )


@functools.lru_cache(maxsize=256)
def _decoded(code: str) -> Rules:
    return Rules.preset(code) if code in PRESETS else Rules(**json.loads(unquote(code)))


@functools.lru_cache(maxsize=256)
def _book(code: str) -> Rulebooks:
    return rulebook(_decoded(code))


@functools.lru_cache(maxsize=256)
def _game_for(rules: Rules) -> Any:
    return pyspiel.load_game(NAME, {"rules": _encoded(rules)})
