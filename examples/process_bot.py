"""A bot in another process. From this folder: spades eval process_bot:Piped random"""

import json
import subprocess
import sys


class Piped:
    """Sends a line of JSON for each decision, and reads back an action."""

    skip_forced = True

    def __init__(self, program=None):
        command = [program] if program else [sys.executable, __file__]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def act(self, view):
        position = {name: getattr(view, name) for name in ("phase", "hand", "bids", "trick", "legal_actions")}
        print(json.dumps(position), file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def close(self):
        self.process.communicate()


if __name__ == "__main__":  # the other side: it bids three, and plays its highest card
    for line in sys.stdin:
        position = json.loads(line)
        legal = position["legal_actions"]
        print(
            min(legal, key=lambda bid: abs(bid - 55)) if position["phase"] == "bid" else legal[-1], flush=True
        )
