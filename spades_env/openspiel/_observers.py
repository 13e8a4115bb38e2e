"""What a player knows, in OpenSpiel's forms. Both are read from our encodings, which hide the rest."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from spades_env.actions import action_name
from spades_env.cards import NIL
from spades_env.encodings import Field, Layout, as_encoding
from spades_env.engine.table import ONLY_ROW
from spades_env.errors import whole_number
from spades_env.rules import Rules


class Observation:
    """An OpenSpiel observer without perfect recall: the `flat` encoding, and the view in words."""

    def __init__(self, rules: Rules) -> None:
        self._encoding = as_encoding("flat", rules)
        self.tensor = np.zeros(self._encoding.size, np.float32)
        self.dict = {"observation": self.tensor}

    def set_from(self, state: Any, player: int) -> None:
        """Write the player's observation to `tensor`."""
        self.tensor[:] = 0 if state.is_chance_node() else self._encoding.encode(state.view(player))

    def string_from(self, state: Any, player: int) -> str:
        """Return the player's view in words."""
        return f"seat {player}; dealing" if state.is_chance_node() else str(state.view(player))


class InformationState:
    """An OpenSpiel observer with perfect recall: the `history` encoding, one-hot over the cards in use."""

    def __init__(self, rules: Rules) -> None:
        self._rules, self._encoding = rules, as_encoding("history", rules)
        self._names = ["", *(action_name(rules, action) for action in range(rules.num_actions)), "?"]
        self._cards, self._high_to_low = np.array(rules.pack.cards), rules.pack.high_to_low(rules.pack.cards)
        self._tokens = 1 + np.append(self._cards, np.arange(NIL, rules.num_actions + 1))
        self._places = {"drawn": slice(0, 0), **self._encoding.layout}
        events, draws = self._places["actions"], self._places["drawn"]
        layout = Layout(
            [
                Field("player", (rules.players,), "The observer."),
                Field("hand", (len(self._cards),), "Its cards now."),
                Field("seats", (events.stop - events.start, rules.players), "Who took each action."),
                Field("actions", (events.stop - events.start, len(self._tokens)), "Each action."),
                Field("drawn", (draws.stop - draws.start, len(self._cards)), "Each card seen in the draw."),
            ]
        )
        self.tensor = np.zeros(layout.size, np.float32)
        self.dict = layout.split(self.tensor)

    def set_from(self, state: Any, player: int) -> None:
        """Write the player's information state to `tensor`."""
        self.tensor[:] = 0
        self.dict["player"][player] = 1
        if state.is_chance_node():
            return
        seen = self._encoding.layout.split(self._row(state, player))
        self.dict["hand"][:] = seen["hand"][self._cards]
        self.dict["seats"][:] = seen["seats"][:, None] == 1 + np.arange(self._rules.players)
        self.dict["actions"][:] = seen["actions"][:, None] == self._tokens
        if "drawn" in seen:
            self.dict["drawn"][:] = seen["drawn"].reshape(-1, 1) == 1 + self._cards

    def string_from(self, state: Any, player: int) -> str:
        """Return a text that identifies the player's information state."""
        if state.is_chance_node():
            return f"seat {player}; dealing"
        row, names = self._row(state, player).tolist(), self._names
        hand, drawn, actions = (row[self._places[field]] for field in ("hand", "drawn", "actions"))
        held = [names[1 + card] for card in self._high_to_low for _ in range(hand[card])]
        parts = [f"seat {player}", f"holds {' '.join(held) or 'nothing'}"]
        if drawn:
            parts.append(f"saw {' '.join(names[token] for token in drawn if token)}")
        parts.append(", ".join([names[token] for token in actions if token]))
        return "; ".join(filter(None, parts))

    def _row(self, state: Any, player: int) -> NDArray[np.int8]:
        """`encode_batch` with fewer checks, which would be most of the time that CFR takes."""
        encoding, seat = self._encoding, whole_number("player", player, 0, self._rules.players - 1)
        rows, masks = np.empty((1, encoding.size), np.int8), np.empty((1, encoding.num_actions), np.int8)
        encoding.write(state.tables(), ONLY_ROW, np.array([seat]), rows, masks)
        return rows[0]
