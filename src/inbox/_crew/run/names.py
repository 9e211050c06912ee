"""Names for a run's runners and landers, which the same command gets again after a kill."""

from __future__ import annotations

import hashlib
import platform
import sys
import uuid
from contextlib import ExitStack, suppress

from inbox._crew.run.crew import Crew
from inbox._git.command import GitFailed
from inbox._workspace.worktrees import Worktrees


class Names:
    """They are made from a folder that this process holds a lock on, so no living process has the same.

    Whatever they hold at the start was therefore left by a dead one. Without such a lock they are random.
    """

    def __init__(self, crew: Crew, tag: str, worktrees_in: str | None, stack: ExitStack) -> None:
        self._seed: object = uuid.uuid4()
        # Whether another process is running the same plan from this checkout.
        self.has_twin = False
        if sys.platform != "win32":
            with suppress(GitFailed):
                folder = stack.enter_context(Worktrees(".", worktrees_in).scratch(f"run-{tag}"))
                self._seed, self.has_twin = (platform.node(), str(folder)), not folder.name.endswith("-1")
        self.made: list[str] = []
        self.runners = [
            post.name or self._make("runner" if post.step == "work" else "reviewer", post.queues)
            for post in crew.posts
        ]
        self.landers = [self._make("lander", [each.branch]) for each in crew.landers]

    def _make(self, role: str, serves: list[str]) -> str:
        digest = hashlib.sha256(repr((self._seed, role, serves)).encode()).hexdigest()
        self.made.append(f"{role}-{digest[:6]}")
        return self.made[-1]
