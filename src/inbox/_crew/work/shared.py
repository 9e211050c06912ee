"""What a runner's jobs share: its settings, its inbox, its command, and the signal to stop."""

from __future__ import annotations

import os
import shutil
import sysconfig
from collections.abc import Callable
from functools import cached_property

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._crew.patience import Patience
from inbox._crew.presets import AGENTS, Agent, Launch
from inbox._crew.work.settings import NO_LIMIT, Settings
from inbox._errors import InvalidInput, quoted
from inbox._model import ClaimResult
from inbox._text.safe import line
from inbox._workspace.worktrees import Worktrees


def cannot_start(program: str, cause: str) -> InvalidInput:
    return InvalidInput(
        f"cannot start {quoted(program)}: {cause}",
        "Name a program on PATH or an executable file (a script needs a #! line). No shell is involved; "
        "for one, use: inbox work -- sh -c '...'",
    )


def command_line(
    settings: Settings, db: str, agent: Agent | None = None, cap_usd: float | None = None
) -> list[str]:
    """The words to run. Without `agent`, those of a preset's first start."""
    if settings.agent is None:
        return list(settings.command)
    is_remote = "://" in db
    launch = Launch(
        extra=settings.command,
        # Never the git folder: the hooks there would run outside the agent's sandbox.
        writable=[] if is_remote else [os.path.dirname(db)],
        network=is_remote,
        budget_usd=cap_usd or (settings.budget_usd and settings.budget_usd / settings.concurrency),
    )
    return (agent or AGENTS[settings.agent]()).command(launch)


def preflight(settings: Settings) -> str:
    """Returns the path of the program that the runner would start. Raises `InvalidInput` if there is none."""
    program = command_line(settings, "")[0]
    if found := shutil.which(program):
        # Absolute, since a worktree is another working directory.
        return os.path.abspath(found)
    if settings.agent:
        raise InvalidInput(
            f"{program} is not on PATH", f"Install it, log in, and check that `{program}` starts."
        )
    raise cannot_start(program, "it is not executable" if os.path.exists(program) else "not found")


class Shared:
    def __init__(self, inbox: Inbox, settings: Settings, say: Callable[[str], None]) -> None:
        self.inbox, self.settings, self.say = inbox, settings, say
        self.program = preflight(settings)
        self.preset = AGENTS[settings.agent] if settings.agent else None
        self.idle_seconds = settings.idle_timeout_seconds or (
            self.preset.idle_seconds if self.preset else NO_LIMIT
        )
        for warning in self.worktrees.warnings if settings.worktree else ():
            say(f"warning: {line(warning)}")
        for warning in self.preset.warnings() if self.preset else ():
            say(f"warning: {warning}")
        self.session = Session(inbox)
        patience = Patience(say)
        self.patiently, self.stopping, self.hurry = patience.call, patience.stopping, patience.hurry

    @cached_property
    def worktrees(self) -> Worktrees:
        return Worktrees(".", self.settings.worktrees_in, self.settings.copy, self.settings.push)

    def environment(self, claim: ClaimResult) -> dict[str, str]:
        env = {
            **os.environ,
            **self.session.command_environment(claim),
            "INBOX_AGENT": claim.lease.agent,
            "INBOX_THREAD": claim.thread.thread_id,
            "INBOX_LEASE_TOKEN": claim.lease.lease_token,
        }
        env.pop("INBOX_NOTIFY_URLS", None)  # they hold secrets
        if shutil.which("inbox") is None:
            env["PATH"] = os.pathsep.join([env.get("PATH", os.defpath), sysconfig.get_path("scripts")])
        return env
