"""`inbox demo --code`: `inbox run` in a scratch repository. The demo answers, and kills a coder."""

from __future__ import annotations

import json
import shlex
import sys
import time
from pathlib import Path

from inbox._api.session import Session
from inbox._demo import shop
from inbox._demo.leader import LEADER
from inbox._demo.narration import CodeNarrator
from inbox._demo.play import Outcome, Play
from inbox._demo.stage import OWN_GIT_SETTINGS, Stage
from inbox._exec.watchdog import ProcessTree
from inbox._git.command import git
from inbox._model import Event, Message, Thread
from inbox._text.safe import block

_CHECK = f"{Path(sys.executable).name} -m unittest"
_RUN = ["run", "plan.yaml", "--concurrency", "4", "--check", _CHECK, "--land", "main"]


class CodePlay(Play):
    title = f"$ inbox {shlex.join(_RUN)}"
    subtitle = "Scripts stand in for the agents. The processes, the commits and the tests are real."
    sequel = "inbox run --help"
    key_width = 8

    def __init__(self, stage: Stage, pause: float, on_board: bool) -> None:
        super().__init__(stage, pause, on_board)
        self._narrator = CodeNarrator()
        self._root = stage.folder / "shop"
        self._statuses: dict[str, str | None] = {}

    def begin(self) -> None:
        agent = [sys.executable, "-P", "-m", "inbox._demo.coder", str(self._pause)]
        pools = (
            f"[pools.{pool}]\ncommand = {json.dumps(agent, ensure_ascii=False)}\n" for pool in shop.POOLS
        )
        self._root.mkdir()
        for name, text in {**shop.FILES, "inbox.toml": "".join(pools)}.items():
            (self._root / name).write_text(text, encoding="utf-8")
        self._git("init", "--initial-branch=main")
        self._git("config", "user.name", "inbox demo")
        self._git("config", "user.email", "demo@example.invalid")
        self._git("add", ".")
        self._git("commit", "--message", "Open the shop")
        self._run = self._stage.start(
            "run", "inbox", "--db", self._inbox.db, "--agent", LEADER, *_RUN, folder=self._root
        )

    def _git(self, *words: str) -> str:
        return git(self._root, *words, env=OWN_GIT_SETTINGS)

    def _react(self, event: Event, thread: Thread, message: Message | None) -> Outcome | None:
        if message and (process := message.payload_json.get(shop.DOOMED)) and event.type == "progress":
            ProcessTree(process).kill()
            self.on_beat(self._narrator.aside("coder", "killed", "is killed in mid-task", thread.key or ""))
        self._statuses[thread.thread_id] = event.status
        if event.type == "blocked" and not self._on_board:
            time.sleep(self._pause)
            Session(self._inbox, agent=LEADER).reply(thread.thread_id, summary=shop.ANSWER)
        return self._outcome() if set(self._statuses.values()) == {"done"} else None

    def _outcome(self) -> Outcome:
        self._run.wait()
        self._stage.check()
        commits = self._git("log", "--first-parent", "--abbrev=12", "--format=%h %s", "main").splitlines()
        files = {name: self._git("show", f"main:{name}") for name in self._git("ls-files").splitlines()}
        headline = "main now has, each merge tested before it landed:"
        return Outcome(headline, block("\n".join(commits)), {"commits": commits, "files": files})
