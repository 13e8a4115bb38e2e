"""Write a readable game under each preset to tests/playthroughs: `python scripts/playthroughs.py`.

A test compares them with what the engine plays now, so a change in deals, rules or wording shows as a diff.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from spades_env import FinishedHand, Game
from spades_env.actions import action_name
from spades_env.cards import NIL, card_names
from spades_env.game.words import outcome, team_name
from spades_env.render.score_sheet import entries
from spades_env.rules import PRESETS, Rules
from spades_env.text import rules_in_brief

FOLDER = Path(__file__).resolve().parent.parent / "tests" / "playthroughs"
SEED = 1
HANDS = 6


def playthrough(preset: str) -> str:
    return "".join(f"{line}\n" for line in _lines(preset))


def _lines(preset: str) -> Iterator[str]:
    rules, rng = Rules.preset(preset), random.Random(preset)
    # Blind nil is open only to a team that trails.
    game = Game(rules, SEED, scores=(0, rules.blind_nil_behind) if rules.blind_nil else None)
    yield f"# {preset}, seed {SEED}: random cards and modest bids, with the first hand in full"
    yield rules_in_brief(rules)
    yield from _first_hand(game, rng)
    while not game.is_over and game.hands_played < HANDS:
        game.step(_choose(game, rng))
    yield "\n## Score sheet"
    for hand in game.history:
        yield from _sheet(hand)
    yield outcome(game) if game.is_over else "The game goes on."


def _first_hand(game: Game, rng: random.Random) -> Iterator[str]:
    rules, phase, listed = game.rules, "", game.hands[:0]
    while not game.hands_played:
        seat = game.turn or 0
        if game.phase != phase:
            phase = game.phase
            yield f"\n## Phase: {phase}"
            if game.hands != listed and any(listed := game.hands):
                yield from (
                    f"Seat {holder} holds {card_names(cards, rules)}" for holder, cards in enumerate(listed)
                )
        if phase == "play" and not game.trick:
            yield f"\nTrick {sum(game.tricks) + 1}"
        if len(game.plays) == 2 * rules.players + 1:
            yield "\n".join(f"    | {line}" for line in str(game.view(seat)).splitlines())
        action, offered = _choose(game, rng), game.view(seat).offered
        legal = ", ".join(action_name(rules, choice).removeprefix("bid ") for choice in game.legal_actions)
        top = "" if offered is None else f"; the top card is the {action_name(rules, offered)}"
        yield f"  seat {seat}: {action_name(rules, action):9} (action {action:2}) from {legal}{top}"
        game.step(action)


def _choose(game: Game, rng: random.Random) -> int:
    if game.phase == "blind" and not game.hands_played:
        return game.legal_actions[0]
    fair_share = NIL + game.rules.hand_size // game.rules.players
    modest = [action for action in game.legal_actions if NIL <= action <= fair_share + 1]
    return rng.choice(modest or game.legal_actions)


def _sheet(hand: FinishedHand) -> Iterator[str]:
    yield f"Hand {hand.hands_played}"
    for team, entry in enumerate(entries(hand)):
        yield (
            f"  {team_name(hand.rules, team)}: bid {entry.bids}, won {entry.tricks}; {entry.points} "
            f"({entry.parts or 'nothing'}); score {entry.score}, bags {entry.bags}"
        )


if __name__ == "__main__":
    for name in PRESETS:
        (FOLDER / f"{name}.txt").write_text(playthrough(name), encoding="utf-8", newline="\n")
