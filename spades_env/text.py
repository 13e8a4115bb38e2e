"""Spades for language models: a view as a prompt, and a reply as an action."""

import contextlib
import re
from collections.abc import Iterable

from spades_env.actions import action_name, broken_rule, parse_action
from spades_env.cards import RANK_NAMES, SUIT_NAMES, SUIT_SYMBOLS
from spades_env.errors import IllegalAction, InputError, UnclearReply
from spades_env.game.state import View
from spades_env.game.words import legal_moves, listed
from spades_env.render.brief import rules_in_brief
from spades_env.seats.agent import deciding_table

__all__ = ["parse_reply", "prompt", "rules_in_brief"]

MAX_REPLY_LENGTH = 1_000_000

_NUMBERS = (
    *("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven"),
    *("twelve", "thirteen", "fourteen", "fifteen", "sixteen", "seventeen"),
)
_SHORT_FORMS = (
    {word: str(number) for number, word in enumerate(_NUMBERS)}
    | dict(zip(("jack", "queen", "king", "ace"), RANK_NAMES[-4:], strict=True))
    | dict(zip(SUIT_NAMES, SUIT_SYMBOLS, strict=True))
    | {"big joker": "BJ", "little joker": "LJ", "small joker": "LJ", "deuce": "2"}
)
_LONG_FORM = re.compile(rf"\b({'|'.join(_SHORT_FORMS)})\b", re.IGNORECASE | re.ASCII)

_RANK, _SUIT = "(?:10|[2-9tjqka])", "[♣♦♥♠♧♢♡♤]"
# "as", "ah" and "ad" are also words, so within a sentence those three need capitals.
_CARD = rf"{_RANK}(?: of )?{_SUIT}|{_SUIT}{_RANK}|(?!(?-i:[Aa][shd])){_RANK}[cdhs]|[bl]j"
_BID = rf"nil|(?<!\.)(?<![^0-9]-)(?<!^-)[0-9]+(?!\.[0-9]| ?(?:of )?{_SUIT}| (?:point|bag|card))"
_MOVES = {
    "draw": r"(?:keep|discard)(?! the next)",
    "blind": r"blind(?: (?:nil|-?[0-9]+))?|look",
    "bid": rf"blind (?:nil|-?[0-9]+)|{_BID}",
    "pass": _CARD,
    "play": _CARD,
}
_MINUS = re.compile(r"[\u2010-\u2015\ufe58\ufe63\uff0d]|\u2212 ?|\b(?:minus|negative) (?=[0-9])", re.I)
_BLIND_BID = re.compile(
    r"\bblind(?:ly)?[ -]?(?:(?:bid|of|for) ){0,2}(nil|[0-9]+)\b"
    r"|\b(nil|[0-9]+)[ -]\(?blind(?:ly)?\b(?! nil)\)?",
    re.IGNORECASE,
)
_LABEL = re.compile(r"\b(?:move|answer|action)\"? ?(:|is\b:?)\s*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[;:!?()\n]|,(?! or\b)|\.(?![0-9])|\b(?:so|but)\b", re.IGNORECASE)
_INTENT = re.compile(
    r"\b(?:I|let|my)(?:'\w+)? (?:\w+ ){0,3}(?:play|lead|bid|pass|choose|pick|go|keep|discard|look)",
    re.IGNORECASE,
)
# What follows one of these in a clause is a move ruled out, a card held back, or someone else's move.
_ASIDE = re.compile(
    r"n't\b|\b(?:not|no|cannot|never|avoid|instead|rather|if|unless|could|might|maybe|because|since|after"
    r"|partner|seat|opponents?|they|beats?|covers?|over|under|against"
    r"|have(?! to)|hold|holding|save|saving)\b",
    re.IGNORECASE,
)
_KEEPING = re.compile(r"\bkeep", re.IGNORECASE)


def prompt(view: View) -> str:
    """Write a self-contained prompt for one decision.

    Args:
        view: The view of the seat to act.

    Returns:
        The rules in brief, all that the seat knows, its legal moves, and how to answer.

    Raises:
        InputError: It isn't that seat's turn.
    """
    deciding_table(view)
    return (
        f"You are playing the card game Spades.\n\nRules:\n{rules_in_brief(view.rules)}\n\n{view}\n\n"
        'Choose one of the legal moves. End your reply with a line of the form "Move: <your move>".'
    )


def parse_reply(view: View, reply: str) -> int:
    """Find the move that a model's reply chooses. It never guesses between moves.

    Args:
        view: The view that the prompt was made from.
        reply: The model's text. Reasoning in `<think>` tags is ignored, and the last `Move:` line counts.
            Without such a line, the reply must propose exactly one move.

    Returns:
        One of `view.legal_actions`.

    Raises:
        InputError: The reply names no move, or several.
        IllegalAction: It names an illegal move. Either message gives the reason and the legal moves, and can
            be sent back to the model.
    """
    deciding_table(view)
    if not isinstance(reply, str) or len(reply) > MAX_REPLY_LENGTH:
        raise UnclearReply(f"A reply must be text of at most {MAX_REPLY_LENGTH:,} characters.")
    try:
        action = _chosen_move(view, _answer_text(view, reply))
    except InputError as error:
        raise UnclearReply(f"{error} {legal_moves(view)}") from None
    if action not in view.legal_actions:
        name = action_name(view.rules, action)
        raise IllegalAction(f"{name} is illegal: {broken_rule(view, action)}. {legal_moves(view)}")
    return action


def _answer_text(view: View, reply: str) -> str:
    """Without reasoning blocks or markup: the line after the last `Move:`, or else all of it."""
    text = reply.rpartition("</think>")[2].partition("<think>")[0]
    text = re.sub(r"[*_`$\ufe0e\ufe0f]", "", text).replace("’", "'")
    text = _LONG_FORM.sub(lambda word: _SHORT_FORMS[word[0].lower()], text)
    text = _BLIND_BID.sub(lambda bid: f"blind {bid[1] or bid[2]}", _MINUS.sub("-", text))
    _, *parts = _LABEL.split(text)
    for joint, rest in zip(parts[-2::-2], parts[::-2], strict=True):
        line = rest.partition("\n")[0]
        # "My move is Q♠" is a label, and "this move is safe" is not.
        if joint.endswith(":") or _moves_named(view, _CLAUSE_END.split(line)):
            return line
    return text


def _chosen_move(view: View, answer: str) -> int:
    with contextlib.suppress(InputError):
        return parse_action(view.rules, answer.strip(" \t\r\n.!\"'<>[]{}").replace(" of ", ""))
    clauses = _CLAUSE_END.split(answer)
    named = _moves_named(view, filter(_INTENT.search, clauses)) or _moves_named(view, clauses)
    if len(named) > 1:
        names = listed(action_name(view.rules, action) for action in named)
        raise InputError(f'The reply is ambiguous: it names {names}. End with "Move: <your move>".')
    if not named:
        raise InputError('The reply chooses no move. End with "Move: <your move>".')
    return named[0]


def _moves_named(view: View, clauses: Iterable[str]) -> list[int]:
    """The different moves, of the kind now called for, that these clauses put forward."""
    move = re.compile(rf"(?<!\w)(?:{_MOVES[view.phase]})(?!\w)", re.IGNORECASE)
    words = set()
    for clause in clauses:
        proposal = _ASIDE.split(clause, maxsplit=1)[0]
        if view.phase != "draw":
            proposal = _KEEPING.split(proposal, maxsplit=1)[0]
        words |= {word.lower().replace(" of ", "") for word in move.findall(proposal)}
    names = ("blind nil" if word == "blind" else word for word in sorted(words))
    return sorted({parse_action(view.rules, name) for name in names})
