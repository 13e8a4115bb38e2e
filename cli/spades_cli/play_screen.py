"""The terminal side of `spades play`: what is shown, and what is typed."""

import difflib
import math
import shlex
from pathlib import Path

from rich.console import Console
from rich.text import Text

from spades_agents._sitting import Sitting
from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import card_name
from spades_env.errors import InputError
from spades_env.render import terminal
from spades_env.render.brief import rules_in_brief
from spades_env.render.describe import plays_in_words, question
from spades_env.render.scene import scene_of
from spades_env.render.wording import count, finished_tricks, outcome
from spades_env.view import View

_DEFAULT_FILE = "spades-game.jsonl"
_COMMANDS = {
    "hint": "what an agent would do in your place",
    "last": "the last trick",
    "score": "the score sheet",
    "table": "the table again",
    "rules": "the rules of this game",
    "save": f"save the game, as in `save friday.jsonl` (by default {_DEFAULT_FILE})",
    "help": "this list",
    "quit": "leave",
}
_SHORTHAND = {"k": "keep", "d": "discard", "blind": "blind nil", "?": "help", "exit": "quit"}


class Screen:
    def __init__(self, sitting: Sitting) -> None:
        self._sitting = sitting
        self._names = [name if name.isprintable() else repr(name) for name in sitting.names]
        self._console = Console(markup=False, emoji=False, highlight=False)
        self._say = self._console.print

    def run(self) -> None:
        """Play until the game ends or the person leaves."""
        sitting = self._sitting
        self._say(f"You are in seat {sitting.seat}. Rules: {sitting.game.rules}. Type help for the commands.")
        try:
            while not sitting.game.is_over:
                before = sitting.view
                if before.turn == sitting.seat:
                    sitting.keep_saved()
                    self._show_table()
                    self._take_turn(before)
                else:
                    sitting.let_agent_act()
                self._report(before)
        except (KeyboardInterrupt, EOFError):
            self._say()
        # A Ctrl-C may fall between one hand and the next. The last save then stands.
        if sitting.game.phase != "scored":
            sitting.keep_saved()
        self._say_goodbye()

    def _take_turn(self, view: View) -> None:
        while True:
            line = input("> ").strip()
            line = _SHORTHAND.get(line.lower(), line)
            word, _, rest = line.partition(" ")
            try:
                if word.lower() in _COMMANDS:
                    self._obey(word.lower(), rest.strip())
                    continue
                self._sitting.step(_legal_action(view, line))
                return
            except (InputError, OSError) as error:
                self._say(str(error), style="yellow")

    def _obey(self, command: str, argument: str) -> None:
        sitting = self._sitting
        game = sitting.game
        match command:
            case "hint":
                adviser, action = sitting.hint()
                self._say(f"{adviser!r} would choose: {action_name(game.rules, action)}")
            case "last":
                tricks = finished_tricks(game) or (finished_tricks(game.history[-1]) if game.history else [])
                self._say(_trick_in_words(*tricks[-1]) if tricks else "No trick has been played yet.")
            case "score":
                self._say(terminal.score_sheet(game.history) if game.history else "No hand is finished yet.")
            case "table":
                self._show_table()
            case "rules":
                self._say(rules_in_brief(game.rules))
            case "save":
                sitting.save(Path(argument.strip("\"'") or sitting.path or _DEFAULT_FILE).expanduser())
                self._say(f"Saved in {sitting.path}, which is kept up to date from now on.")
            case "help":
                self._say("Type a card as qs, Q♠, 10h or th, and a bid as 3 or nil. Enter makes a forced move.")
                self._say("\n".join(f"  {name:6} {meaning}" for name, meaning in _COMMANDS.items()))
            case "quit":
                raise EOFError

    def _show_table(self) -> None:
        view, minutes = self._sitting.view, self._sitting.minutes_left
        self._say()
        self._say(terminal.table(scene_of(view), self._names))
        if minutes is not None:
            self._say(f"{count(math.ceil(minutes), 'minute')} left." if minutes else "Time is up: last hand.")
        for verb, cards in (("passed", view.passed), ("received", view.received)):
            if cards and not any(view.tricks):
                self._say(f"You {verb}", terminal.coloured(cards))
        self._say(Text(question(view), "bold"), _choices(view))

    def _report(self, before: View) -> None:
        """Tell what the last action brought about, if the next table won't show it."""
        game, view = self._sitting.game, self._sitting.view
        if game.hands_played > before.hands_played:
            self._say(_trick_in_words(*finished_tricks(game.history[-1])[-1]))
            self._say(terminal.score_sheet(game.history if game.is_over else game.history[-1:]))
        elif view.last_trick != before.last_trick:
            self._say(_trick_in_words(*finished_tricks(view)[-1]))
        elif before.offered is not None:
            (taken,) = set(view.hand) - set(before.hand)
            (discarded,) = set(view.discards) - set(before.discards)
            self._say(f"You took the {card_name(taken)} and discarded the {card_name(discarded)}.")

    def _say_goodbye(self) -> None:
        game, path = self._sitting.game, self._sitting.path
        if game.is_over:
            yours = " Well played!" if game.winner == self._sitting.view.team else ""
            self._say(outcome(game) + yours, style="bold")
        if path:
            how = "To look back: spades replay" if game.is_over else "To go on: spades play --resume"
            self._say(f"The game is saved. {how} {shlex.quote(str(path))}", soft_wrap=True)
        elif not game.is_over:
            self._say("You left the game without saving it.")


def _legal_action(view: View, line: str) -> int:
    """The move that was typed, or an error that explains the slip or the rule."""
    if not line and len(view.legal_actions) == 1:
        return view.legal_actions[0]
    try:
        action = parse_action(view.rules, line)
    except InputError as error:
        nearest = difflib.get_close_matches(line[:20].lower(), _COMMANDS, n=1)
        advice = f"Did you mean {nearest[0]}?" if nearest else "Type help for the commands."
        raise InputError(f"{error if line else question(view)} {advice}") from None
    if action not in view.legal_actions:
        raise InputError(f"Not allowed: {broken_rule(view, action)}. {_choices(view)}")
    return action


def _choices(view: View) -> Text:
    if view.phase in ("pass", "play"):
        return Text.assemble("Choose from: ", terminal.coloured(reversed(view.legal_actions)))
    names = (action_name(view.rules, action).removeprefix("bid ") for action in view.legal_actions)
    return Text(f"Choose from: {', '.join(names)}")


def _trick_in_words(plays: tuple[tuple[int, int], ...], winner: int) -> str:
    return f"Seat {winner} won the trick: {plays_in_words(plays)}."
