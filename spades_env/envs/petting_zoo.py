"""The PettingZoo environments: seats take turns, or for tools that accept nothing else, move in parallel."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv

from spades_env.engine import single
from spades_env.engine.direct import direct
from spades_env.envs._kernels import RUNNING, TERMINATED, TRUNCATED
from spades_env.envs.episodes import Episodes, Options, check_settings
from spades_env.envs.rendering import RENDERING, Screen
from spades_env.errors import IllegalAction, InputError, unknown
from spades_env.game.state import Game
from spades_env.rules import RulesLike


class SpadesAECEnv(AECEnv):  # type: ignore[misc]
    """The PettingZoo AEC environment, in which agent `player_s` plays seat `s`.

    It checks the order of calls itself, and needs no wrappers. See `spades_env.env` for the arguments.
    """

    metadata: ClassVar[dict[str, Any]] = {"name": "spades_v0", "is_parallelizable": False, **RENDERING}
    """PettingZoo's metadata, with the environment's name and render modes."""

    def __init__(
        self, rules: RulesLike = "standard", *, render_mode: str | None = None, **settings: Any
    ) -> None:
        check_settings(settings, SpadesAECEnv)
        self._episodes = episodes = Episodes(1, 1, rules, **settings)
        self._screen = Screen(render_mode)
        self.rules, self.encoding, self.render_mode = episodes.rules, episodes.encoding, self._screen.mode
        self.possible_agents = [f"player_{seat}" for seat in range(self.rules.players)]
        self.agents: list[str] = []
        self.agent_selection = self.possible_agents[0]  # so that an early `last()` asks for a reset
        self._seats = {agent: np.array([seat]) for seat, agent in enumerate(self.possible_agents)}
        actions = self.encoding.num_actions
        self.observation_spaces = {
            agent: _masked_space(self.encoding.space(episodes.dtype), actions) for agent in self._seats
        }
        self.action_spaces: dict[str, Any] = {agent: spaces.Discrete(actions) for agent in self._seats}
        self.state_space = episodes.state_encoding.space(episodes.dtype)
        self.state_layout = episodes.state_encoding.layout
        self._over = self._has_rewards = False

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return an agent's `Dict` space, which has `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[Any]":
        """Return an agent's `Discrete` space of the encoding's actions."""
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        """The live `Game`, hidden cards included. Step a `copy()` of it, never the game itself."""
        return self._started()

    def _started(self) -> Game:
        if self._episodes.game is None:
            raise InputError("Call reset() first: no episode is running.")
        return self._episodes.game

    def reset(self, seed: int | None = None, options: Options = None) -> None:
        """Start an episode.

        Args:
            seed: Start from episode 0 of this seed. By default, go on to the next episode.
            options: How this episode starts. The keys `deal`, `dealer`, `scores` and `bags` are as for
                `Game`. Or else `game` is an unfinished `Game` to start from.
        """
        if seed is None and options is None:
            self._episodes.start_next()
        else:
            self._episodes = self._episodes.renewed(seed, options)
        self.agents = list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {"illegal_action": False} for agent in self.agents}
        self._over = self._has_rewards = False
        self._pass_turn(self._episodes.tables["turn"].item())

    def agent_iter(self, max_iter: int = 2**63) -> Iterable[str]:
        """Iterate over the agents to act, until the episode is over or for `max_iter` turns."""
        self._started()
        return super().agent_iter(max_iter)

    def observe(self, agent: str) -> dict[str, NDArray[Any]]:
        """Return a dict of an agent's (D,) `observation` and (A,) `action_mask`, which is 0 off turn."""
        episodes, encoding, seats = self._episodes, self.encoding, self._seats.get(agent)
        if seats is None:
            raise unknown("agent", agent, self.possible_agents)
        tables, rows = (episodes.game or self._started()).tables, episodes.rows
        observations = np.empty((1, encoding.size), episodes.dtype)
        masks = np.empty((1, encoding.num_actions), np.int8)
        if episodes.calls_user:
            encoding.write(tables, rows, seats, observations, masks)
        else:
            write, starts = direct(encoding.kernel, episodes.dtype), encoding.layout.starts
            write(tables, episodes.book, starts, encoding.scale, rows, seats, observations, masks)
        if self._over:
            masks[:] = 0
        return {"observation": observations[0], "action_mask": masks[0]}

    def state(self) -> NDArray[Any]:
        """Return the (S,) full state for a critic, hidden cards included, from seat 0's point of view."""
        self._started()
        return self._episodes.state([0])[0]

    def step(self, action: Any) -> None:
        """Take an action for `agent_selection`, and pass the turn on.

        Args:
            action: A number in the encoding's numbering. Once the episode is over, each agent steps with
                None.

        Raises:
            IllegalAction: The action is out of range, or is masked and `illegal_action` is `"raise"`.
        """
        if not self.agents:
            raise InputError("Call reset() first: no episode is running.")
        # A wrapper may end the episode from outside, as a time limit does.
        self._over = (
            self._over or self.truncations[self.agent_selection] or self.terminations[self.agent_selection]
        )
        if self._over:
            if action is not None:
                raise IllegalAction(f"The episode is over, so the only action is None, not {action!r:.40}.")
            for agent in self.agents:
                self.truncations[agent] |= not self.terminations[agent]
            self._was_dead_step(action)
            return
        episodes, agent = self._episodes, self.agent_selection
        is_plain = type(action) is int and 0 <= action < self.encoding.num_actions
        move = action if is_plain else episodes.number(0, action)
        if self.encoding.merges_runs:
            move = self.encoding.to_game_batch(episodes.tables, episodes.rows, np.array([move])).item()
        outcome = direct(single.try_step)(episodes.tables, episodes.book, move)
        illegal = outcome == single.REFUSED
        if illegal:
            outcome = single.try_step(episodes.tables, episodes.book, episodes.replacement(0, action))
        self.infos[agent] = {"illegal_action": illegal}
        self._cumulative_rewards[agent] = 0.0
        if outcome == single.HAND_OVER:
            self._end_hand()
            outcome = episodes.tables["turn"].item()
        elif self._has_rewards:
            self.rewards, self._has_rewards = dict.fromkeys(self.agents, 0.0), False
        self._pass_turn(outcome)

    def _end_hand(self) -> None:
        episodes, rewards = self._episodes, np.zeros((1, self.rules.players), np.float32)
        agents, self.agents = self.agents, []  # stays so if a user's reward function raises
        episodes.end_hands(episodes.rows, rewards)
        self.agents = agents
        self.rewards, self._has_rewards = dict(zip(self.agents, rewards[0].tolist(), strict=True)), True
        self._accumulate_rewards()
        outcome = episodes.statuses["outcome"].item()
        self.terminations = dict.fromkeys(self.agents, bool(outcome & TERMINATED))
        self.truncations = dict.fromkeys(self.agents, bool(outcome & TRUNCATED))
        self._over = outcome != RUNNING

    def _pass_turn(self, seat: int) -> None:
        self.agent_selection = self.possible_agents[seat]
        if self.render_mode == "human":
            self.render()

    def render(self) -> Any:
        """Return text for the mode `"ansi"` or an image for `"rgb_array"`. `"human"` prints the table."""
        return self._screen.render(self.game)

    def close(self) -> None:
        """Do nothing. No render mode opens a window, so there is nothing to release."""


class SpadesParallelEnv(ParallelEnv):  # type: ignore[misc]
    """The PettingZoo parallel environment. Every seat observes at every step, but only the seat on turn acts.

    There is one more action than in the AEC form, numbered `wait`, which is all that the other seats' masks
    allow. See `spades_env.env` for the arguments.
    """

    metadata = SpadesAECEnv.metadata | {"is_parallelizable": True}
    """PettingZoo's metadata, with the environment's name and render modes."""

    def __init__(self, rules: RulesLike = "standard", **settings: Any) -> None:
        self._aec = aec = SpadesAECEnv(rules, **settings)
        self.rules, self.encoding, self.render_mode = aec.rules, aec.encoding, aec.render_mode
        self.possible_agents, self.state_space = aec.possible_agents, aec.state_space
        self.state_layout = aec.state_layout
        self.agents: list[str] = []
        self.wait = self.encoding.num_actions
        self.observation_spaces = {
            agent: _masked_space(self.encoding.space(aec.state_space.dtype), self.wait + 1)
            for agent in self.possible_agents
        }
        self.action_spaces: dict[str, Any] = {
            agent: spaces.Discrete(self.wait + 1) for agent in self.possible_agents
        }

    def observation_space(self, agent: str) -> spaces.Dict:
        """Return an agent's `Dict` space, which has `observation` and `action_mask`."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> "spaces.Discrete[Any]":
        """Return an agent's `Discrete` space of the encoding's actions and `wait`."""
        return self.action_spaces[agent]

    @property
    def game(self) -> Game:
        """The live `Game`, hidden cards included. Step a `copy()` of it, never the game itself."""
        return self._aec.game

    def reset(
        self, seed: int | None = None, options: Options = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Start an episode as `SpadesAECEnv.reset` does, and return observations and infos by agent."""
        self._aec.reset(seed, options)
        self.agents = list(self.possible_agents)
        return self._observations(), {agent: {"illegal_action": False} for agent in self.agents}

    def step(self, actions: Mapping[str, Any]) -> tuple[dict[str, Any], ...]:
        """Take the action of the seat on turn.

        Args:
            actions: Actions by agent. Those of the other seats are ignored, and may be left out.

        Returns:
            Observations, rewards, terminations, truncations and infos, each by agent.

        Raises:
            IllegalAction: The seat on turn has no action, or an illegal one while `illegal_action` is
                `"raise"`.
        """
        aec = self._aec
        if not (self.agents and aec.agents):
            raise InputError("Call reset() first: no episode is running.")
        actor = aec.agent_selection
        if not isinstance(actions, Mapping) or actor not in actions:
            raise IllegalAction(f"It is {actor}'s turn, so actions must be a dict with an action for it.")
        action = actions[actor]
        waits = np.shape(action) == () and action == self.wait
        if waits and not aec._episodes.replaces:
            raise IllegalAction(f"It is {actor}'s turn, so it can't wait (action {self.wait}).")
        # Waiting on turn is illegal like any masked action, and is replaced in the same way.
        aec.step(aec.observe(actor)["action_mask"].argmin() if waits else action)
        infos = {agent: {"illegal_action": False} for agent in self.agents} | {actor: dict(aec.infos[actor])}
        self.agents = [] if aec.terminations[actor] or aec.truncations[actor] else self.agents
        return self._observations(), dict(aec.rewards), dict(aec.terminations), dict(aec.truncations), infos

    def _observations(self) -> dict[str, Any]:
        seen = {agent: self._aec.observe(agent) for agent in self.possible_agents}
        for each in seen.values():
            each["action_mask"] = np.append(each["action_mask"], not each["action_mask"].any())
        return seen

    def state(self) -> NDArray[Any]:
        """Return the (S,) full state for a critic, hidden cards included, from seat 0's point of view."""
        return self._aec.state()

    def render(self) -> Any:
        """Return text for the mode `"ansi"` or an image for `"rgb_array"`. `"human"` prints the table."""
        return self._aec.render()

    def close(self) -> None:
        """Do nothing, as there is nothing to release."""
        self._aec.close()


def _masked_space(observation: spaces.Box, actions: int) -> spaces.Dict:
    """Return PettingZoo's usual space, a `Dict` of `observation` and an `action_mask` of this length."""
    return spaces.Dict({"observation": observation, "action_mask": spaces.Box(0, 1, (actions,), np.int8)})


def env(rules: RulesLike = "standard", **settings: Any) -> SpadesAECEnv:
    """Make the PettingZoo AEC environment.

    All the other environments take these settings too.

    Args:
        rules: A `Rules`, a dict of its fields, a preset name or the path of a TOML file.
        **settings: Any of the keywords below.

    Keyword Args:
        episode: `"game"`, the default, plays until a team wins. `"hand"` plays one deal.
        reward: `"win"` pays +1 to the winners and shares -1 among the other teams. `"chance"`, the default
            for games, pays the same total hand by hand, as the change in the chance to win. `"margin"`, the
            default for hands, pays a team's points less the others' mean, over 100, after each hand.
            `"points"` pays its own points over 100. A function is given each `FinishedHand`, and returns a
            number for each team.
        encoding: Anything that `as_encoding` takes. The default is `"flat"`.
        dtype: `"float32"`, the default, or `"int8"` for the same observations unscaled.
        illegal_action: `"raise"`, the default, or `"random"` to play a random legal action instead.
        truncate_after: The number of hands after which a game is cut off, and goes to the leader. The
            default, `"auto"`, suits the target, and is 30 in the standard game. None never cuts a game off.
        scores: Each team's score at the start of every episode, or `"random"`.
        bags: Each team's bags at the start of every episode, or `"random"`.
        render_mode: `"ansi"`, `"rgb_array"`, `"human"` or None. `BatchEnv` doesn't take it.

    Returns:
        A `SpadesAECEnv`. Call `reset` on it first.

    Raises:
        InputError: A setting is unknown or invalid.
    """
    return SpadesAECEnv(rules, **settings)


def parallel_env(rules: RulesLike = "standard", **settings: Any) -> SpadesParallelEnv:
    """Return a `SpadesParallelEnv`, PettingZoo's parallel form. The arguments are those of `env`."""
    return SpadesParallelEnv(rules, **settings)
