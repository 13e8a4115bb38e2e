"""Deals in Portable Bridge Notation. North is seat 0, East 1, South 2 and West 3."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spades_env.cards import RANKS, SUIT_SYMBOLS, card_names, parse_card
from spades_env.deck import JOKERS, RANK_NAMES, TEN
from spades_env.errors import InputError, whole_number
from spades_env.files import replacing
from spades_env.rules import Rules, RulesLike, as_rules

__all__ = ["Board", "format_deal", "parse_deal", "read_pbn", "write_pbn"]

MAX_BYTES = 64_000_000
_SEATS = ("North", "East", "South", "West")
_LETTERS = "NESW"
_DEAL = re.compile(r"\s*([NESW])\s*:(.*)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(r'\[\s*+(?P<tag>\w++)\s*+"(?P<value>(?:[^"\\\n]|\\.|\n(?![ \t]*\[))*+)"\s*+\]')
_STRAY_DEAL = re.compile(
    r"(?:\.[0-9TJQKA-]{0,14}){3}[ \t]+(?=\.{0,3}[0-9TJQKA])(?:[0-9TJQKA-]{0,14}\.){3}", re.IGNORECASE
)
_TOKENS = {
    "comment": r"\{[^}]*+\}|^[ \t]*+%.*|;.*",
    "unclosed": r"\{",
    "pair": _TAG.pattern,
    "broken": r"\[\s*+deal(?:er)?\b.*",
    "quoting": r'\[[ \t]*+\w++[ \t]*+"[^\[\]\n]*"[ \t]*+\]',  # another tag, with quotes that aren't escaped
    "string": r'"(?:[^"\\\n]|\\.){0,255}+"',
    "bare": r"^[ \t]*+[NESW][ \t]*+:[^;{\n]*",
    "gap": r"^[ \t]*+\n",
    "stray": _STRAY_DEAL.pattern,
}
_TOKEN = re.compile("|".join(f"(?P<{kind}>{form})" for kind, form in _TOKENS.items()), re.I | re.MULTILINE)
_RANKS = {name: rank for rank, name in enumerate(RANK_NAMES)} | {"T": TEN}


class Board(NamedTuple):
    """One deal of a PBN file."""

    dealer: int
    """The dealer's seat."""
    deal: tuple[tuple[int, ...], ...]
    """Each seat's cards, as `Game(deal=...)` takes them."""


def parse_deal(text: str, rules: RulesLike = "standard") -> tuple[tuple[int, ...], ...]:
    """Read one PBN deal.

    Args:
        text: A deal such as `N:AKQ2.J3.T98.7654 ...`, bare or in its `[Deal "..."]` tag. One hand may be `-`,
            which stands for the remaining cards.
        rules: Rules for four seats and a deck without jokers.

    Returns:
        The cards of seats 0 to 3, each in ascending order.

    Raises:
        InputError: The text is no deal, or doesn't fit the rules.
    """
    rules = _pbn_rules(rules)
    tag = _TAG.match(text.lstrip())
    if not (found := _DEAL.match(tag["value"] if tag else text)):
        raise InputError(f"A PBN deal starts with N:, E:, S: or W:, and this is {text!r:.40}.")
    if len(written := found[2].split()) != len(_SEATS):
        raise InputError(f"A PBN deal has 4 hands with spaces between them, and this has {len(written)}.")
    first = _LETTERS.index(found[1].upper())
    written = written[-first:] + written[:-first]
    if written.count("-") > (len(rules.deck) == rules.cards_dealt):
        raise InputError(f"The deal leaves {_SEATS[written.index('-')]}'s hand unknown.")
    hands = [[] if each == "-" else parse_hand(each, rules) for each in written]
    dealt = Counter(card for hand in hands for card in hand)
    if repeated := sorted(card for card in dealt if dealt[card] > 1):
        raise InputError(f"The deal repeats {card_names(repeated, rules)}.")
    if foreign := sorted(dealt.keys() - rules.deck):
        raise InputError(f"The deal has {card_names(foreign, rules)}, which these rules leave out.")
    for name, hand, each in zip(_SEATS, hands, written, strict=True):
        if each != "-" and len(hand) != rules.hand_size:
            raise InputError(f"The deal gives {name} {len(hand)} cards, not {rules.hand_size}.")
    return tuple(tuple(sorted(hand or set(rules.deck) - dealt.keys())) for hand in hands)


def parse_hand(text: str, rules: Rules) -> list[int]:
    """Return the cards of a hand such as `AKQ2.J3.T98.7654`: spades, hearts, diamonds and clubs."""
    if len(suits := text.strip().split(".")) != len(SUIT_SYMBOLS):
        raise InputError(f"{text!r:.40} is not a PBN hand, which has four suits with dots between them.")
    cards, faces = [], rules.pack.faces
    for suit, ranks in zip(reversed(range(len(SUIT_SYMBOLS))), suits, strict=True):
        for rank in re.findall("10|.", "" if ranks == "-" else ranks):
            if rank.upper() not in _RANKS:
                raise InputError(f"{rank!r} in {text!r:.40} is not a rank.")
            card = RANKS * suit + _RANKS[rank.upper()]
            cards.append(card if faces[card] == card else parse_card(rank + SUIT_SYMBOLS[suit], rules))
    return cards


def format_deal(deal: Sequence[Sequence[int]], rules: RulesLike = "standard", first: int = 0) -> str:
    """Write one deal in PBN.

    Args:
        deal: The card numbers of each of the four seats, which together hold the whole deck.
        rules: Rules for four seats and a deck without jokers.
        first: The seat whose hand is written first.

    Returns:
        Text that `parse_deal` reads back.
    """
    deck = sorted(_pbn_rules(rules).deck)
    if (
        len(deal) != len(_SEATS)
        or len(set(map(len, deal))) != 1
        or sorted(c for hand in deal for c in hand) != deck
    ):
        raise InputError("A PBN deal is four equal hands, which hold every card of the deck once.")
    first = whole_number("first", first, 0, len(_SEATS) - 1)
    hands = (
        ".".join(
            "".join("23456789TJQKA"[card % RANKS] for card in sorted(hand)[::-1] if card // RANKS == suit)
            for suit in reversed(range(len(SUIT_SYMBOLS)))
        )
        for hand in (*deal[first:], *deal[:first])
    )
    return f"{_LETTERS[first]}:{' '.join(hands)}"


def read_pbn(path: str | os.PathLike[str], rules: RulesLike = "standard") -> list[Board]:
    """Read the deals of a PBN file. Auctions, plays and results are ignored.

    Args:
        path: A PBN file, or a file with one deal on each line, of at most 64 MB.
        rules: Rules for four seats and a deck without jokers.

    Returns:
        A `Board` for each deal, in the file's order.

    Raises:
        InputError: The file can't be read, has no deals, or has a bad one. The message gives its line.
    """
    return list(boards_in(path, rules))


def boards_in(path: str | os.PathLike[str], rules: RulesLike) -> Iterator[Board]:
    """Like `read_pbn`, but each board is parsed only when it is asked for."""
    rules = _pbn_rules(rules)
    try:
        if os.path.getsize(path) > MAX_BYTES:
            raise InputError(f"{path} is over the limit of {MAX_BYTES:,} bytes for a PBN file.")
        # The standard says Latin-1 and many programs write UTF-8. They differ only in what is ignored here.
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 or Latin-1 text. Save it again as UTF-8.")
    found = False
    for tags in _games(text, path):
        at, written = tags.get("deal", (0, ""))
        if written in ("", "?"):
            continue
        try:
            deal = parse_deal(written, rules)
            at, dealer = tags.get("dealer", (0, ""))
            dealer = (dealer.strip("?") or written[0]).upper()
            if dealer not in (*_LETTERS, *map(str.upper, _SEATS)):
                raise InputError(f"The dealer must be N, E, S or W, not {dealer!r:.40}.")
        except InputError as error:
            raise InputError(f"{_place(path, text, at)}: {error}") from None
        found = True
        yield Board(_LETTERS.index(dealer[0]), deal)
    if not found:
        raise InputError(f'{path} holds no deals. In a PBN file each is written as [Deal "N:..."].')


def write_pbn(path: str | os.PathLike[str], boards: Iterable[Board], rules: RulesLike = "standard") -> None:
    """Write deals as a PBN file.

    Args:
        path: The file to write. One that exists is replaced only once the new one is complete.
        boards: Objects with a `dealer` and a `deal`, such as a `Board` or one of a record's `hands`.
        rules: Rules for four seats and a deck without jokers.
    """
    with replacing(path) as file:
        file.write(b"% PBN 2.1\n")
        for number, board in enumerate(boards, 1):
            deal = format_deal(board.deal, rules, board.dealer)
            file.write(f'[Board "{number}"]\n[Dealer "{deal[0]}"]\n[Deal "{deal}"]\n\n'.encode())


def _games(text: str, path: object) -> Iterator[dict[str, tuple[int, str]]]:
    """Yield each game's `deal` and `dealer` tags, as (offset in the text, value) pairs.

    A blank line ends a game, and of a tag that a game repeats, the first counts. Bare deals are no part of
    the standard, and need no blank lines between them.
    """
    tags: dict[str, tuple[int, str]] = {}
    earlier: dict[str, str] = {}
    has_bare = has_warned = False
    for token in _TOKEN.finditer(text):
        kind, at = token.lastgroup, token.start()
        if fault := _fault(token):
            raise InputError(f"{_place(path, text, at)}: {fault}")
        name = "deal" if kind == "bare" else (token["tag"] or "").lower()
        if kind == "gap" or (name in tags and (has_bare or kind == "bare")):
            yield tags
            tags, has_bare = {}, False
        if name not in ("deal", "dealer"):
            continue
        value = (token["bare"] or token["value"]).strip()
        if name not in tags:
            # `#` repeats the value from the last game that had one.
            earlier[name] = earlier.get(name, "") if value == "#" else value
            tags[name] = at, earlier[name]
            has_bare |= kind == "bare"
        elif name == "deal" and value != tags[name][1] and not has_warned:
            has_warned = True
            notice = "a game's second Deal tag is ignored. A blank line starts a new game."
            warnings.warn(f"{_place(path, text, at)}: {notice}", stacklevel=1)
    yield tags


def _fault(token: re.Match[str]) -> str | None:
    """What is wrong with a token, if passing over it could lose a deal."""
    if token["unclosed"]:
        return "A comment opens with { and is never closed."
    if token["broken"]:
        return f'{token[0]!r:.40} is not a tag, which looks like [Deal "N:..."].'
    if token["stray"] or _STRAY_DEAL.search(token["string"] or ""):
        return 'A deal must start its line with N:, E:, S: or W:, or be in [Deal "..."].'
    return None


def _place(path: object, text: str, offset: int) -> str:
    line = text.count("\n", 0, offset) + 1
    return f"{path}, line {line}"


def _pbn_rules(rules: RulesLike) -> Rules:
    rules = as_rules(rules)
    if rules.players != len(_SEATS) or set(JOKERS) & set(rules.pack.faces):
        raise InputError(f"PBN is for four seats and a deck without jokers, which {rules} is not.")
    return rules
