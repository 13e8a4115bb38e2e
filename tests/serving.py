"""`spades serve` on loopback, and a seat that talks to it without a browser."""

import http.client
import json
import re
import subprocess
import sys
from urllib.parse import urlsplit

from websockets.sync.client import connect

LINK = re.compile(r"http://\S+")


def request(url, method="GET", **headers):
    """The status, the headers and the text."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    try:
        connection.request(method, parts.path, headers=headers)
        response = connection.getresponse()
        return response.status, response.headers, response.read().decode()
    finally:
        connection.close()


def new_link(front):
    return front.rstrip("/") + request(front + "tables", "POST")[1]["location"]


class Guest:
    """`heard` has every message as it came, and `frame` is the latest."""

    def __init__(self, link, **options):
        self.link, self.heard, self.frame = link, [], None
        self._opened = connect(f"ws{link[4:]}socket", proxy=None, max_queue=None, **options)
        self.socket = self._opened.__enter__()

    def hear(self, *keys):
        """The next message that has one of these keys."""
        while True:
            self.heard.append(self.socket.recv(30))
            message = json.loads(self.heard[-1])
            self.frame = (message.get("frames") or [self.frame])[-1]
            if message.keys() & set(keys):
                return message

    def ask(self, **request):
        self.socket.send(json.dumps(request))
        return self.hear("frames", "refused", "hint", "setting")

    def wait_for_turn(self):
        """False once the game is over."""
        while not (self.frame and (self.frame["legal"] or self.frame["phase"] == "over")):
            self.hear("frames")
        return bool(self.frame["legal"])

    def move(self, name=None, **more):
        return self.ask(move=name or self.frame["legal"][0], at=self.frame["at"], **more)

    def close(self):
        self._opened.__exit__(None, None, None)


def start_process(folder, *options):
    """A real server, and the links that it printed."""
    command = [
        sys.executable,
        "-c",
        "from spades_cli.main import main; main()",
        "serve",
        "--folder",
        str(folder),
    ]
    process = subprocess.Popen([*command, *map(str, options)], stdout=subprocess.PIPE, encoding="utf-8")
    printed = ""
    while "Ctrl-C" not in printed:
        line = process.stdout.readline()
        assert line, "The server didn't start."
        printed += line
    process.stdout.close()
    return process, LINK.findall(printed)
