"""`spades serve` on loopback, and a seat that talks to it without a browser."""

import http.client
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import uvicorn
from websockets.sync.client import connect

from spades_cli.main import app

LINK = re.compile(r"https?://\S+")


def request(url, method="GET", form=None, **headers):
    """The status, the headers and the text."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    try:
        connection.request(method, parts.path, form and urlencode(form), headers=headers)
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


class Host:
    """Servers on threads of this process, one at a time."""

    def __init__(self, capsys):
        self.capsys, self.server, self.guests = capsys, None, []

    def start(self, *options):
        self.stop()
        self.pool = ThreadPoolExecutor(1)
        self.running = self.pool.submit(
            app, ["serve", "--port", "0", *map(str, options)], standalone_mode=False
        )
        while not (self.server and self.server.started):
            if self.running.done():
                self.running.result()
            time.sleep(0.005)
        self.printed = self.capsys.readouterr().out
        return LINK.findall(self.printed)

    def guest(self, link, **options):
        self.guests.append(Guest(link, **options))
        return self.guests[-1]

    def stop(self):
        while self.guests:
            self.guests.pop().close()
        if self.server:
            self.server.should_exit = True
            self.server = None
            self.running.result(60)


@contextmanager
def hosting(monkeypatch, capsys):
    host, make = Host(capsys), uvicorn.Server
    monkeypatch.setattr(
        uvicorn, "Server", lambda config: setattr(host, "server", make(config)) or host.server
    )
    try:
        yield host
    finally:
        host.stop()


def moved(link, front):
    """The same seat at a server on another port."""
    return LINK.match(front)[0].split("/seat/")[0].rstrip("/") + link[link.index("/seat/") :]


def play_out(guest, pick=lambda legal: legal[0], hints=False):
    while guest.wait_for_turn():
        if hints:
            assert "hint" in guest.ask(hint=guest.frame["at"])
        assert "frames" in guest.move(pick(guest.frame["legal"]))


def start_process(folder, *options, **popen):
    """A real server, and the links that it printed."""
    command = [
        sys.executable,
        "-c",
        "from spades_cli.main import main; main()",
        "serve",
        "--folder",
        str(folder),
    ]
    process = subprocess.Popen(
        [*command, *map(str, options)], stdout=subprocess.PIPE, encoding="utf-8", **popen
    )
    printed = ""
    while "Ctrl-C" not in printed:
        line = process.stdout.readline()
        assert line, "The server didn't start."
        printed += line
    process.stdout.close()
    return process, LINK.findall(printed)
