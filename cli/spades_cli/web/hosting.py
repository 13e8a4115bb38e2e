"""What the host has chosen for the tables."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from spades_agents.deals import GivenDeal, read_deals
from spades_env import Game, InputError, Rules
from spades_env.settings import Settings

MAX_FIXED_HANDS = 200


class Terms(Settings):
    """The options of one table. They are saved with it, and a later server's options don't change them."""

    version: Literal[1] = 1
    hide_names: bool = False
    hints: bool = True
    delay: float = Field(default=0, ge=0, le=60)
    """The least time that an agent's move takes, in seconds."""
    invited: bool = False
    """Whether the host made the table and handed out its links."""
    deals: tuple[tuple[Any, ...], ...] = ()
    """The cards of each hand, if they are fixed."""


@dataclass(frozen=True)
class Hosting:
    """The options of `spades serve` from which each new table is made."""

    rules: Rules
    people: Sequence[int]
    names: Sequence[str]
    """By seat."""
    adviser: str
    terms: Terms
    seed: int | None = None
    start: GivenDeal | None = None
    trust: bool = False

    @property
    def agents(self) -> set[str]:
        """The only agents that this server loads."""
        return {self.adviser, *(name for seat, name in enumerate(self.names) if seat not in self.people)}

    def new_game(self) -> Game:
        """Return the game for a new table."""
        if self.start is None:
            return Game(self.rules, self.seed)
        dealer, scores, bags, hands = self.start
        return Game(self.rules, self.seed, deal=hands[0], dealer=dealer, scores=scores, bags=bags)


def seats_in(text: str) -> list[int]:
    """Parse the value of `--people`."""
    if not re.fullmatch(r"\s*[0-9]([\s,]+[0-9])*[\s,]*", text):
        raise InputError(f"--people takes seat numbers, as in 0,2, not {text!r:.40}.")
    return list(map(int, re.findall("[0-9]", text)))


def fixed_deals(path: Path, rules: Rules) -> tuple[GivenDeal, tuple[Any, ...]]:
    """Read `--deals`. Returns how the first game starts, and all the hands in order, as one game's."""
    games = read_deals(path, rules, one_hand=False)
    hands = [(game.dealer + place, deal) for game in games for place, deal in enumerate(game.hands)]
    hands = hands[: min(rules.max_hands or MAX_FIXED_HANDS, MAX_FIXED_HANDS)]
    if any((dealer - place - games[0].dealer) % rules.players for place, (dealer, _) in enumerate(hands)):
        notice = (
            f"The deal passes to the left after each hand, so some will have another dealer than in {path}."
        )
        warnings.warn(notice, stacklevel=1)
    return games[0], tuple(deal for _, deal in hands)
