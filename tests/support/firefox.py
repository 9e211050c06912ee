"""A stock Firefox, driven over WebDriver BiDi. Playwright needs a build of its own."""

import itertools
import json
import os
import subprocess
from contextlib import contextmanager

from websockets.sync.client import connect

from support import PATIENCE, eventually

CONTROL, ENTER, TAB, ESCAPE = "\ue009", "\ue007", "\ue004", "\ue00c"
_PREFERENCES = {
    # Firefox asks many hosts for news at its start. The tests need only 127.0.0.1.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "permissions.default.desktop-notification": 1,
    # Processes and pages that it would start for nothing.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "extensions.webextensions.remote": False,
    "browser.newtab.preload": False,
    "browser.ml.enable": False,
    "ui.prefersReducedMotion": 1,
    "layout.frame_rate": 10,
}


@contextmanager
def firefox(program, profile):
    lines = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    words = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(words, env={**os.environ, "HOME": str(profile)}, **quiet) as process:
        try:
            told = profile / "WebDriverBiDiServer.json"
            port = json.loads(eventually(lambda: told.exists() and told.read_text(), "Firefox"))["ws_port"]
            with connect(f"ws://127.0.0.1:{port}/session", proxy=None, max_size=None) as line:
                yield Tab(line)
        finally:
            process.terminate()


class Tab:
    """Clicks and keys are the browser's own input, not events made by a script."""

    def __init__(self, line):
        self._line, self._ids = line, itertools.count()
        self.errors = []
        self.call("session.new", capabilities={})
        self.call("session.subscribe", events=["log.entryAdded"])
        self.context = self.call("browsingContext.create", type="tab")["context"]
        self.call(
            "browsingContext.setViewport", context=self.context, viewport={"width": 1200, "height": 900}
        )

    def call(self, method, **params):
        self._line.send(json.dumps({"id": (number := next(self._ids)), "method": method, "params": params}))
        while (answer := json.loads(self._line.recv(PATIENCE))).get("id") != number:
            if answer["params"]["level"] == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.call("browsingContext.navigate", context=self.context, url=url, wait="complete")
        self.sees("#connection", "Live")

    def evaluate(self, script):
        target = {"context": self.context}
        answer = self.call(
            "script.evaluate", expression=f"JSON.stringify({script})", target=target, awaitPromise=False
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"].get("value", "null"))

    def sees(self, selector, text=""):
        """Waits for such an element, and returns the script that finds it."""
        found = (
            f"[...document.querySelectorAll({json.dumps(selector)})]"
            f".find(each => (each.value + each.textContent).includes({json.dumps(text)}))"
        )
        # An element is there before the styles have put it in its place, and a click at it would go astray.
        is_there = f"document.readyState === 'complete' && !!{found}"
        eventually(lambda: self.evaluate(is_there), f"{selector} with {text!r}")
        return found

    def hover(self, selector, text=""):
        found = self.sees(selector, text)
        box = self.evaluate(
            f"({found}.scrollIntoView({{block: 'nearest'}}), {found}.getBoundingClientRect())"
        )
        self._act("pointer", {"type": "pointerMove", "x": round(box["x"]) + 9, "y": round(box["y"]) + 9})

    def click(self, selector=None, text=""):
        """Without a selector, it clicks where the pointer rests."""
        if selector:
            self.hover(selector, text)
        self._act("pointer", *({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")))

    def type(self, keys, held=""):
        strokes = [(kind, key) for key in keys for kind in ("keyDown", "keyUp")]
        strokes = [("keyDown", held), *strokes, ("keyUp", held)] if held else strokes
        self._act("key", *({"type": kind, "value": key} for kind, key in strokes))

    def _act(self, device, *actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.context, actions=[source])
