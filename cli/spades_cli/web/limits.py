"""How much a server takes. docs/browser.md states these."""

import time

OPEN_TABLES = 200
SAVED_TABLES = 10_000
CONNECTIONS_A_SEAT = 4
MESSAGE_BYTES = 1024
NAME_LENGTH = 40
UNSENT_MESSAGES = 1000
MESSAGES = (100, 20)
"""From one seat: at once, and then each second."""
NEW_TABLES = (100, 1)
"""From everyone together, likewise."""


class Allowance:
    """A token bucket."""

    def __init__(self, at_once: int, each_second: float) -> None:
        self._most, self._rate = at_once, each_second
        self._left, self._counted = float(at_once), time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._left, self._counted = min(self._most, self._left + (now - self._counted) * self._rate), now
        if self._left < 1:
            return False
        self._left -= 1
        return True
