"""A stock Firefox behind the few calls of Playwright's that the pages' main tests use.

Playwright drives only its own build of Firefox, so this speaks W3C WebDriver BiDi.
"""

import base64
import itertools
import json
import os
import subprocess
import time
from contextlib import contextmanager
from types import SimpleNamespace

from websockets.sync.client import connect

KEYS = {"Enter": "\ue007", "ArrowLeft": "\ue012", "ArrowRight": "\ue014"}

OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "nimbus.rollouts.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
}
"""Left alone, it would call its makers' servers."""


@contextmanager
def launched(program, profile):
    (profile / "user.js").write_text(
        "".join(f"user_pref({json.dumps(each)[1:-1]});" for each in OFFLINE.items())
    )
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1", "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    options = ["--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen([program, *options], stderr=subprocess.DEVNULL, env=environment) as process:
        try:
            address = profile / "WebDriverBiDiServer.json"
            while not (address.exists() and address.stat().st_size):
                assert process.poll() is None, "Firefox didn't start."
                time.sleep(0.1)
            url = "ws://{ws_host}:{ws_port}/session".format(**json.loads(address.read_text()))
            with connect(url, proxy=None, max_size=None, open_timeout=120) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    def __init__(self, socket):
        self.socket, self.numbers, self.errors = socket, itertools.count(), []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])

    def call(self, method, **params):
        self.socket.send(
            json.dumps({"id": (number := next(self.numbers)), "method": method, "params": params})
        )
        while (reply := json.loads(self.socket.recv(120))).get("id") != number:
            # A socket's failure is logged in the same way as a script's.
            if reply["params"]["type"] == "javascript" and "ws://" not in reply["params"]["text"]:
                self.errors.append(reply["params"]["text"])
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['message']}")
        return reply["result"]


class FirefoxPage:
    """A window with cookies and storage of its own."""

    def __init__(self, firefox, viewport, script):
        self.firefox, self.user = firefox, firefox.call("browser.createUserContext")["userContext"]
        self.context = firefox.call("browsingContext.create", type="window", userContext=self.user)["context"]
        firefox.call(
            "script.addPreloadScript", functionDeclaration=f"() => {{ {script} }}", contexts=[self.context]
        )
        self.set_viewport_size(viewport)
        self.mouse, self.keyboard = SimpleNamespace(click=self._click), SimpleNamespace(press=self._press)

    def _call(self, method, **params):
        return self.firefox.call(method, context=self.context, **params)

    def set_viewport_size(self, viewport):
        self.viewport_size = viewport
        self._call("browsingContext.setViewport", viewport=viewport)

    def goto(self, url):
        self._call("browsingContext.navigate", url=url, wait="complete")

    def reload(self):
        self._call("browsingContext.reload", wait="complete")

    def evaluate(self, code):
        text = f"JSON.stringify((found => typeof found === 'function' ? found() : found)({code}) ?? null)"
        reply = self.firefox.call(
            "script.evaluate", expression=text, target={"context": self.context}, awaitPromise=False
        )
        if "result" not in reply:
            raise RuntimeError(reply["exceptionDetails"]["text"])
        return json.loads(reply["result"]["value"])

    def _click(self, x, y):
        steps = [{"type": "pointerMove", "x": round(x), "y": round(y)}]
        steps += [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._call("input.performActions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])

    def _press(self, key):
        steps = [{"type": kind, "value": KEYS.get(key, key)} for kind in ("keyDown", "keyUp")]
        self._call("input.performActions", actions=[{"type": "key", "id": "keys", "actions": steps}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("browsingContext.captureScreenshot")["data"]))

    def close(self):
        self.firefox.call("browser.removeUserContext", userContext=self.user)
