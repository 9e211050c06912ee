"""`inbox demo --code`: `inbox run --goal` in a scratch repository. The demo gives the person's reviews."""

from __future__ import annotations

import sys
import time
from pathlib import Path

from inbox._api.session import Session
from inbox._demo import shop
from inbox._demo.leader import LEADER
from inbox._demo.play import Outcome, Play
from inbox._demo.stage import OWN_GIT_SETTINGS
from inbox._errors import InvalidInput
from inbox._exec.sandbox import Reach, open_sandbox
from inbox._git.command import git
from inbox._model import Event, Message, Thread
from inbox._text.safe import block


class CodePlay(Play):
    title = f'$ inbox run --goal "{shop.GOAL}"'
    subtitle = "Scripts stand in for the agents. The processes, the commits and the tests are real."
    sequel = "inbox run --help"

    def begin(self) -> None:
        self._root = root = self._stage.shop
        for name, text in shop.FILES.items():
            (root / name).write_text(text, encoding="utf-8")
        self._git("init", "--initial-branch=main")
        self._git("config", "user.name", "inbox demo")
        self._git("config", "user.email", "demo@example.invalid")
        self._git("add", ".")
        self._git("commit", "--message", "Open the shop")
        words = ["--db", self._inbox.db, "--agent", LEADER, "run", "--goal", shop.GOAL, "--land", "main"]
        words += ["--check", f"{Path(sys.executable).name} -m unittest"]
        words += ["--worktrees-in", str(self._stage.folder / "clones")]
        try:
            open_sandbox(root, Reach(), (), is_wanted=True)
        except InvalidInput:
            words.append("--no-sandbox")
            text = "finds no sandbox here, so the demo's own scripts run unconfined"
            self.on_beat(self._narrator.aside("inbox", "started", text))
        agent = [sys.executable, "-P", "-m", shop.__name__, str(self._pause)]
        self._run = self._stage.start("run", "inbox", *words, "--", *agent, folder=root)

    def _git(self, *words: str) -> str:
        return git(self._root, *words, env=OWN_GIT_SETTINGS)

    def _react(self, event: Event, thread: Thread, message: Message | None) -> Outcome | None:
        if event.type == "review_wanted" and not self._on_board:
            time.sleep(3 * self._pause)
            leader = Session(self._inbox, agent=LEADER)
            if thread.key == "plan":
                leader.approve(thread.thread_id, summary="Go ahead")
            else:
                leader.reject(thread.thread_id, summary="That test was right. Put it back, and make it pass")
        if not (message and message.kind == "result" and self._events[-2].type == "met"):
            return None
        self._run.wait()
        self._stage.check()
        commits = self._git("log", "--abbrev=12", "--format=%h %s", "main").splitlines()
        files = {name: self._git("show", f"main:{name}") for name in self._git("ls-files").splitlines()}
        criteria = message.payload_json["criteria"]
        evidence = block("\n".join(f"{each['text']}: {each['evidence']}" for each in criteria))
        details = "\n".join(
            [evidence, "main now has, each tested before it landed:", block("\n".join(commits))]
        )
        return Outcome(
            "The goal is met:", details, {"commits": commits, "files": files, "criteria": criteria}
        )
