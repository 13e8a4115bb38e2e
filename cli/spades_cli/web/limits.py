"""The server's limits on tables, connections and messages. The manual states the same numbers."""

import time

OPEN_TABLES = 200
SAVED_TABLES = 10_000
CONNECTIONS_PER_SEAT = 4
MESSAGE_BYTES = 1024
NAME_LENGTH = 40
ANSWER_LENGTH = 2000
FORM_BYTES = 2_000_000
UNSENT_MESSAGES = 1000
MESSAGES = (100, 20)
"""The rate limit for one seat: a burst of this many, and then this many each second."""
NEW_TABLES = (100, 1)
"""The same for new tables, from all visitors together."""


class TokenBucket:
    """A rate limit that allows a burst of `at_once` requests, and then `each_second`."""

    def __init__(self, at_once: int, each_second: float) -> None:
        self._most, self._rate = at_once, each_second
        self._left, self._counted = float(at_once), time.monotonic()

    def take(self) -> bool:
        """Count one request, and return whether it is within the limit."""
        now = time.monotonic()
        self._left, self._counted = min(self._most, self._left + (now - self._counted) * self._rate), now
        if self._left < 1:
            return False
        self._left -= 1
        return True
