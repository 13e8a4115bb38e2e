"""OpenSpiel's policies and bots as our agents, and our agents as its policies."""

import random
from collections.abc import Sequence
from typing import Any

from open_spiel.python.policy import Policy

from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.openspiel._game import SpadesGame, state_of
from spades_env.rules import Rules, hand_differences
from spades_env.seats.agent import Agent, adapt, check_agent, deciding_table, member_at


def as_agent(player: Any) -> Agent:
    """Wrap an OpenSpiel policy or bot as an agent.

    At each decision it is given a state that agrees with its seat's view, in which the unseen cards are dealt
    again at random. So even a bot that reads the whole state can't see the real ones.

    Args:
        player: A policy, which has `action_probabilities`, or a bot, which has `step`. A list has one for
            each OpenSpiel player.

    Returns:
        An agent. If it wraps a policy, it also has `probabilities(view)`.
    """
    players = list(player) if isinstance(player, Sequence) else [player]
    if players and all(hasattr(each, "action_probabilities") for each in players):
        return _PolicyAgent(players)
    if players and all(hasattr(each, "step") for each in players):
        return _BotAgent(players)
    raise InputError(
        f"{player!r:.80} is neither an OpenSpiel policy, with action_probabilities, nor a bot, with step."
    )


def as_policy(game: Any, agent: Agent) -> Any:
    """Wrap an agent as an OpenSpiel policy, as for OpenSpiel's best responses.

    OpenSpiel asks about states in any order, so an agent with a memory starts afresh at each.

    Args:
        game: A game from `load_game`.
        agent: An agent object. Its `probabilities` are used if it acts by them, and otherwise its action.

    Returns:
        A `Policy` for every player of the game.
    """
    if not isinstance(game, SpadesGame):
        raise InputError(f"game must come from load_game, not be {game!r:.80}.")
    check_agent(agent, game.rules)
    return _AgentPolicy(game, agent)


class _Seated:
    def __init__(self, players: list[Any]) -> None:
        self._players = players

    def check_rules(self, rules: Rules) -> None:
        if len(self._players) not in (1, rules.players):
            raise InputError(f"Give one policy or bot, or {rules.players}, not {len(self._players)}.")
        if rules.blind_nil and rules.blind_nil_behind:
            raise InputError("An OpenSpiel game has no score, so with blind_nil it needs blind_nil_behind=0.")
        for game in (getattr(player, "game", None) for player in self._players):
            if isinstance(game, SpadesGame) and hand_differences(game.rules, rules):
                raise InputError(f"This OpenSpiel policy is for the rules ({game.rules}), not ({rules}).")

    def _on_turn(self, view: View) -> tuple[Any, Any]:
        """The policy or bot for this decision, and a state for it."""
        deciding_table(view)
        state = state_of(view.sample_game(view.seed))
        return self._players[state.current_player() % len(self._players)], state


class _BotAgent(_Seated):
    def act(self, view: View) -> int:
        bot, state = self._on_turn(view)
        return int(bot.step(state))


class _PolicyAgent(_Seated):
    def probabilities(self, view: View) -> dict[int, float]:
        policy, state = self._on_turn(view)
        return {int(action): float(chance) for action, chance in policy.action_probabilities(state).items()}

    def act(self, view: View) -> int:
        chances = self.probabilities(view)
        return random.Random(view.seed).choices(list(chances), list(chances.values()))[0]


class _AgentPolicy(Policy):  # type: ignore[misc]
    def __init__(self, game: SpadesGame, agent: Any) -> None:
        super().__init__(game, list(range(game.num_players())))
        self._agent = agent

    def action_probabilities(self, state: Any, player_id: int | None = None) -> dict[int, float]:
        view = state.view(state.current_player() if player_id is None else player_id)
        player = adapt(member_at(self._agent, view.rules, view.seat))
        if player.samples:
            return player.probabilities(view)
        return dict.fromkeys(view.legal_actions, 0.0) | {player.choice(view): 1.0}
