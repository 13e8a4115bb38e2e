"""The terminal side of `spades play`: what is shown, and what is typed."""

import dataclasses
import difflib
import math
import os
import shlex
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spades_agents.session import Session, state_of_play
from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import NIL
from spades_env.errors import InputError
from spades_env.game.state import View
from spades_env.game.words import (
    count,
    finished_tricks,
    last_draw,
    listed,
    outcome,
    plays_in_words,
    printable,
    question,
    team_name,
)
from spades_env.render import terminal
from spades_env.render.brief import rules_in_brief
from spades_env.render.scene import scene_of

_DEFAULT_FILE = "spades-game.jsonl"
_RUNNERS_UP = 3
_COMMANDS = {
    "hint": "what an agent would do (a review then won't compare your result with its own)",
    "last": "the last trick",
    "score": "the score sheet",
    "table": "the table again",
    "rules": "the rules of this game",
    "save": f"save the game, as in `save friday.jsonl` (by default {_DEFAULT_FILE})",
    "help": "this list",
    "quit": "leave",
}
_CARD = "a card (as in qs, 10h or A♦)"
_WANTED = {"draw": "a choice", "blind": "a choice", "bid": "a bid", "pass": _CARD, "play": _CARD}
_SHORTHAND = {"k": "keep", "d": "discard", "blind": "blind nil", "?": "help", "exit": "quit", "hand": "table"}


class PlayScreen:
    """Shows a session's table in the terminal, and reads the person's moves and commands."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._names = list(map(printable, session.names))
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._say = self._console.print

    def run(self) -> None:
        """Play until the game ends or the person leaves."""
        session = self._session
        self._say(f"You are in seat {session.seat}. Rules: {session.game.rules}. Type help for the commands.")
        try:
            while not session.game.is_over:
                before = session.view
                if before.turn == session.seat:
                    self._show_table()
                    self._keep_saved()
                    self._take_turn(before)
                else:
                    session.let_agent_act()
                self._report(before)
        except (KeyboardInterrupt, EOFError):
            self._say()
        # A Ctrl-C may fall between one hand and the next. The last save then stands.
        if session.game.phase != "scored":
            session.keep_saved()
        self._say_goodbye()

    def _keep_saved(self) -> None:
        try:
            self._session.keep_saved()
        except InputError as error:
            self._say(f"{error} Use `save FILE` to save it elsewhere.", style="yellow")

    def _take_turn(self, view: View) -> None:
        while True:
            try:
                line = input("> ").strip()
                line = _SHORTHAND.get(line.lower(), line)
                word, _, rest = line.partition(" ")
                if word.lower() in _COMMANDS:
                    self._run_command(word.lower(), rest.strip())
                    continue
                self._session.step(_legal_action(view, line))
                return
            except InputError as error:
                self._say(str(error), style="yellow")
            except UnicodeError:
                self._say("That was not readable text. Type it again.", style="yellow")

    def _run_command(self, command: str, argument: str) -> None:
        session = self._session
        game = session.game
        match command:
            case "hint":
                self._hint()
            case "last":
                tricks = finished_tricks(game) or (finished_tricks(game.history[-1]) if game.history else [])
                self._say(self._trick_in_words(*tricks[-1]) if tricks else "No trick has been played yet.")
            case "score":
                self._say(terminal.score_sheet(game.history) if game.history else "No hand is finished yet.")
            case "table":
                self._show_table()
            case "rules":
                self._say(rules_in_brief(game.rules))
            case "save":
                session.save(Path(os.path.expanduser(argument.strip("\"'") or session.path or _DEFAULT_FILE)))
                self._say(f"Saved in {session.path}, which is kept up to date from now on.")
            case "help":
                self._say(
                    "Type a card as qs, Q♠, 10h or th, a joker as bj or lj, and a bid as 3 or nil. "
                    "Enter makes a forced move."
                )
                self._say("\n".join(f"  {name:6} {meaning}" for name, meaning in _COMMANDS.items()))
            case "quit":
                raise EOFError

    def _hint(self) -> None:
        rules, (adviser, (best, values)) = self._session.game.rules, self._session.hint(self._session.view)
        self._say(f"{printable(adviser)} would choose {listed((action_name(rules, a) for a in best), 'or')}.")
        others = sorted(set(values) - set(best), key=lambda action: -values[action])[:_RUNNERS_UP]
        if others:
            gaps = (f"{action_name(rules, a)} ({values[a] - values[best[0]]:+.1f})" for a in others)
            self._say(f"Next best: {', '.join(gaps)}")
        if self._session.path and len(self._session.hints) == 1:
            self._say("After a hint, `spades review` can't compare your result with an agent's.")

    def _show_table(self) -> None:
        view, minutes = self._session.view, self._session.minutes_left
        scene = dataclasses.replace(scene_of(view), caption=" ".join(_state_of_play(self._session)))
        if minutes is not None:
            clock = f"{count(math.ceil(minutes), 'minute')} left" if minutes else "time is up: last hand"
            scene = dataclasses.replace(scene, title=f"{scene.title}; {clock}")
        self._say()
        self._say(terminal.table(scene, self._names))
        for verb, cards in (("passed", view.passed), ("received", view.received)):
            if cards and not any(view.tricks):
                self._say(f"You {verb}", terminal.coloured(cards, view.rules.pack))
        self._say(Text(question(view), "bold"), _choices(view))

    def _report(self, before: View) -> None:
        """Tell what the last action brought about, if the next table won't show it."""
        game, view = self._session.game, self._session.view
        if game.hands_played > before.hands_played:
            self._say(self._trick_in_words(*finished_tricks(game.history[-1])[-1]))
            self._say(terminal.score_sheet(game.history if game.is_over else game.history[-1:]))
        elif view.last_trick != before.last_trick:
            self._say(self._trick_in_words(*finished_tricks(view)[-1]))
        elif before.offered is not None and (draw := last_draw(view)):
            self._say("You took the {} and discarded the {}.".format(*map(view.rules.pack.name, draw)))

    def _trick_in_words(self, plays: tuple[tuple[int, int], ...], winner: int) -> str:
        return f"Seat {winner} won the trick: {plays_in_words(plays, self._session.game.rules)}."

    def _say_goodbye(self) -> None:
        game, path = self._session.game, self._session.path
        if game.is_over:
            yours = " Well played!" if game.winner == self._session.view.team else ""
            self._say(outcome(game) + yours, style="bold")
        if path:
            how = "To look back: spades replay" if game.is_over else "To go on: spades play --resume"
            self._say(f"The game is saved. {how} {shlex.quote(str(path))}", soft_wrap=True)
        elif not game.is_over:
            self._say("You left the game without saving it.")


def _state_of_play(session: Session) -> Iterator[str]:
    """The sentences under the table."""
    view, history = session.view, session.game.history
    rules = view.rules
    yield from state_of_play(view)
    if view.phase != "play" and history and not view.discards:
        # On a small screen the new table has pushed the score sheet out of sight.
        points = (f"{team_name(rules, team)}: {won:+}" for team, won in enumerate(history[-1].points))
        yield f"Last hand: {', '.join(points)}."


def _legal_action(view: View, line: str) -> int:
    """The move that was typed, or an error that explains the mistake or the rule."""
    if not line and len(view.legal_actions) == 1:
        return view.legal_actions[0]
    try:
        action = parse_action(view.rules, line)
    except InputError:
        nearest = difflib.get_close_matches(line[:20].lower(), _COMMANDS, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else "Type help for the commands."
        mistake = f"{line!r:.40} is not {_WANTED[view.phase]}." if line else question(view)
        raise InputError(f"{mistake} {_choices(view)}. {advice}") from None
    if action not in view.legal_actions:
        raise InputError(f"Not allowed: {broken_rule(view, action)}. {_choices(view)}")
    return action


def _choices(view: View) -> Text:
    if view.phase in ("pass", "play"):
        pack = view.rules.pack
        return Text.assemble("Choose from: ", terminal.coloured(pack.high_to_low(view.legal_actions), pack))
    names = [action_name(view.rules, action).removeprefix("bid ") for action in view.legal_actions]
    if len(names) > 4:  # only bids come in such numbers, and those above nil have no gaps
        first = int(view.legal_actions[0] == NIL and view.rules.nil)
        names[first:] = [f"{names[first]} to {names[-1]}"]
    return Text(f"Choose from: {', '.join(names)}")
