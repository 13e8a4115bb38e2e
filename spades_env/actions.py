"""Converting actions between numbers and names, and explaining why one is illegal."""

import numbers
import operator
from typing import Any

from spades_env.cards import CLUBS, NIL, SPADES, SUIT_NAMES, card_name, parse_card
from spades_env.deck import parse_face
from spades_env.errors import IllegalAction, InputError, whole_number
from spades_env.game.position import SeatPosition
from spades_env.rules import Rules

__all__ = ["action_name", "parse_action"]


def action_name(rules: Rules, action: int) -> str:
    """Name an action, as in `Q♠`, `BJ`, `nil`, `bid 3`, `keep`, `discard`, `blind nil` or `look`.

    Args:
        rules: The `Rules` of the game, which decide how actions are numbered.
        action: A number from 0 to `rules.num_actions - 1`.

    Returns:
        The name, which `parse_action` reads back.

    Raises:
        InputError: The number is out of range.
    """
    action = whole_number("An action", action, 0, rules.num_actions - 1)
    if action < NIL:
        return card_name(action, rules)
    if action <= NIL + rules.hand_size:
        return f"bid {action - NIL}" if action > NIL or not rules.nil else "nil"
    return rules.extra_actions[action - NIL - rules.hand_size - 1]


def parse_action(rules: Rules, text: str) -> int:
    """Read an action's name. This doesn't check that the action is legal.

    Args:
        rules: The `Rules` of the game.
        text: A name as `action_name` gives it, in either case. A bare number is a bid, and a card may be
            written in any form that `parse_card` reads.

    Returns:
        The action's number.

    Raises:
        InputError: The text names no action of these rules.
    """
    words = " ".join(text.lower().split())
    names = {action_name(rules, action): action for action in range(NIL, rules.num_actions)}
    names |= {f"{word}{bid}": NIL + bid for bid in range(rules.hand_size + 1) for word in ("", "bid ")}
    names |= {"bid nil": NIL} if rules.nil else {}
    if words in names:
        return names[words]
    try:
        parse_face(text)
    except InputError:
        bids = f"a bid ({'nil, or 1' if rules.nil else 0} to {rules.hand_size})"
        forms = ("a card (qs, 10h, A♦)", bids, *rules.extra_actions)
        raise InputError(f"{text!r:.40} is not an action. Write {' or '.join(forms)}.") from None
    return parse_card(text, rules)


def action_number(action: Any) -> int:
    """Convert any kind of integer, such as a model's 0-d array, to an int, or raise `IllegalAction`."""
    try:
        if not isinstance(action, bool):
            return operator.index(action)
    except TypeError:
        pass
    raise IllegalAction(f"An action is a whole number, not {action!r:.40}.")


def refusal(view: SeatPosition, action: Any) -> IllegalAction:
    """Build the error for an illegal `action` by the view's seat, with the reason and the legal actions."""
    if not view.legal_actions:
        return IllegalAction("The game is over: no action is legal.")
    rules = view.rules
    try:
        action = action_number(action)
        if 0 <= action < rules.num_actions:
            reason = (
                f"Action {action} ({action_name(rules, action)}) is illegal: {broken_rule(view, action)}."
            )
        else:
            reason = f"Action {action} is out of range: actions run from 0 to {rules.num_actions - 1}."
    except IllegalAction as error:
        reason = str(error)
    legal: list[int] = list(view.legal_actions)
    if isinstance(action, numbers.Real):
        wanted = 0.0 if action < 0 else float(action) if action < 255 else 255.0  # a huge int has no float
        nearest = min(legal, key=lambda choice: abs(wanted - choice))
        reason += f" The nearest legal action is {nearest} ({action_name(rules, nearest)})."
    choices = ", ".join(f"{choice} ({action_name(rules, choice)})" for choice in legal)
    return IllegalAction(f"{reason} Seat {view.seat} may choose from: {choices}.")


def broken_rule(view: SeatPosition, action: int) -> str:
    """Return the rule that keeps `action` out of `view.legal_actions`, as a clause for a message."""
    rules = view.rules
    if view.phase == "draw":
        return "you must keep the top card or discard it"
    if view.phase == "blind":
        return "you must first bid blind nil or look at your cards"
    if view.phase == "bid":
        if not NIL <= action <= NIL + rules.hand_size:
            return "it is your turn to bid"
        spades = len(rules.pack.in_suit(view.hand, SPADES))
        if rules.bidding == "whiz":
            return f"in whiz you must bid your count of spades ({spades}) or nil"
        if rules.bidding == "mirrors":
            return f"in mirrors you must bid your count of spades ({spades})"
        if rules.bidding == "suicide":
            return "in suicide one partner must bid nil and the other 4 or more"
        if action > view.legal_actions[-1]:
            return f"a team's bids can't add up to more than {rules.hand_size} (cap_team_bid)"
        return f"a team's bids must add up to at least {rules.min_team_bid} (min_team_bid)"
    if action >= NIL:
        return f"the bidding is over, and you must {view.phase} a card"
    if action not in view.hand:
        return f"you don't hold the {card_name(action, rules)}"
    if rules.first_trick == "lowest_club" and not view.last_trick:
        if rules.pack.in_suit(view.hand, CLUBS):
            return "you must play your lowest club to the first trick"
        return "with no club, you must play a heart or a diamond to the first trick"
    name = card_name(action, rules)
    aside = f" (the {name} is a spade)" if rules.pack.suits[action] == SPADES and "♠" not in name else ""
    if view.trick:
        return f"you must follow suit, and {SUIT_NAMES[rules.pack.suits[view.trick[0][1]]]} were led{aside}"
    return f"spades can't be led until they are broken, unless you hold nothing else{aside}"
