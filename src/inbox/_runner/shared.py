"""What a runner's jobs share: its settings, its inbox, and the word to stop."""

from __future__ import annotations

import os
import shutil
import sysconfig
import threading
import time
from collections.abc import Callable
from typing import TypeVar

from inbox._api.inbox import Inbox
from inbox._api.runner import RunnerSession
from inbox._errors import InboxError, InvalidInput, StorageError, quoted
from inbox._model import ClaimResult
from inbox._runner.settings import Settings
from inbox._text.safe import line
from inbox._workspace.watchdog import Watchdog
from inbox._workspace.worktrees import Worktrees

T = TypeVar("T")

# A storage error that is not known to pass, such as a commit in doubt, gets this many more tries.
_DOUBTFUL_TRIES = 3
# How long a runner that was told to stop still waits for its database.
_PARTING_SECONDS = 10.0


def cannot_start(program: str, cause: str) -> InvalidInput:
    return InvalidInput(
        f"cannot start {quoted(program)}: {cause}",
        "Name a program on PATH or an executable file (a script needs a #! line). No shell is involved; "
        "for one, use: inbox work -- sh -c '...'",
    )


def preflight(settings: Settings) -> list[str]:
    """The command line that the runner would start. Raises `InvalidInput` if it could not."""
    program, *arguments = settings.command
    found = shutil.which(program)
    if found is None:
        raise cannot_start(program, "it is not executable" if os.path.exists(program) else "not found")
    # Absolute, since a worktree is another working directory.
    return [os.path.abspath(found), *arguments]


class Shared:
    def __init__(self, inbox: Inbox, settings: Settings, say: Callable[[str], None]) -> None:
        self.inbox, self.settings, self.say = inbox, settings, say
        self.words = preflight(settings)
        self.worktrees = Worktrees() if settings.worktree else None
        self.session = RunnerSession(inbox)
        self.session.check_in()
        self.watchdog = Watchdog()
        # Set in this order: hand the threads back; wait for nothing any more.
        self.stopping, self.hurry = threading.Event(), threading.Event()
        self._away = False

    def environment(self, claim: ClaimResult) -> dict[str, str]:
        env = {
            **os.environ,
            "INBOX_DB": self.session.target,
            "INBOX_AGENT": claim.lease.agent,
            "INBOX_THREAD": claim.thread.thread_id,
            "INBOX_LEASE_TOKEN": claim.lease.lease_token,
            "INBOX_JOB": f"{claim.thread.thread_id}:{claim.lease.agent}",
        }
        if shutil.which("inbox") is None:
            env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])
        return env

    def patiently(self, call: Callable[[], T], wanted: Callable[[], bool] = lambda: True) -> T:
        """Repeat `call`, which must be safe to repeat, until the database is back or it is not `wanted`."""
        pause, doubts, give_up_at = 0.05, 0, float("inf")
        while True:
            try:
                result = call()
            except InboxError as error:
                if self.stopping.is_set():
                    give_up_at = min(give_up_at, time.monotonic() + _PARTING_SECONDS)
                doubts += not error._transient
                may_pass = error._transient or (isinstance(error, StorageError) and doubts <= _DOUBTFUL_TRIES)
                if not may_pass or not wanted() or time.monotonic() > give_up_at or self.hurry.wait(pause):
                    raise
                if not self._away:
                    self._away = True
                    self.say(f"waiting for the database: {line(error.message)}")
                pause = min(pause * 2, 1.0)
            else:
                if self._away:
                    self._away = False
                    self.say("the database is back")
                return result
