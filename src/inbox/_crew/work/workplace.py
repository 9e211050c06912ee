"""Where one claim's commands run, and how their work gets from there to a hand-in."""

from __future__ import annotations

import os
import shutil
import sysconfig
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from inbox._access.channel import Channel
from inbox._api.records import Assignment
from inbox._clones.clone import Clone
from inbox._crew.check import Subject, Supervisor, summary_of
from inbox._crew.doubt import Doubt, first_check_id, question
from inbox._crew.events import News, Tone
from inbox._crew.presets import Preset
from inbox._crew.work.base import Base
from inbox._crew.work.claim import Claim
from inbox._crew.work.outcome import Outcome
from inbox._crew.work.recorder import Recorder
from inbox._exec.environment import inherited
from inbox._exec.output import storable
from inbox._exec.process import Launch
from inbox._exec.sandbox import Reach
from inbox._git.files import checkout_root
from inbox._model import Checkout
from inbox._results import Check

# Of a failed check's output. Every later brief repeats it, and the check's own record has more.
_TOLD_CHARACTERS = 8000


class TurnedDown(Exception):
    """The work cannot be handed in as it is, which spends the attempt.

    `body` is Markdown unless `printed`.
    """

    def __init__(self, outcome: Outcome, summary: str, body: str = "", printed: bool = False) -> None:
        self.outcome = outcome
        self.content = {"summary": storable(summary), "body": storable(body), "printed": printed}


@dataclass(frozen=True)
class Delivery:
    """What goes along with a result. Without a `checkout`, that of the runner's own folder does."""

    checkout: Checkout | None = None
    # By kind.
    findings: dict[str, str] = field(default_factory=dict)
    # Why someone has to be asked before it counts as done.
    doubts: list[Doubt] = field(default_factory=list)

    def arguments(self) -> dict[str, Any]:
        """For `conclude`."""
        by_kind = {x.kind: [each for each in self.doubts if each.kind == x.kind] for x in self.doubts}
        summaries = {kind: " ".join(each.summary for each in doubts) for kind, doubts in by_kind.items()}
        return {
            "findings": self.findings | summaries,
            "question": storable(question(self.doubts)) if self.doubts else None,
            "check_ids": {kind: x for kind, doubts in by_kind.items() if (x := first_check_id(doubts))},
            **({"checkout": self.checkout} if self.checkout else {}),
        }


def require_pass(check: Check) -> None:
    if not check.has_passed:
        which = "The task's own check" if check.kind == "own" else "The check"
        summary = f"{which} failed. {summary_of(check)}"
        end = (check.output or "")[-_TOLD_CHARACTERS:]
        raise TurnedDown(Outcome.CHECK_FAILED, summary, f"$ {check.command}\n{end}", printed=True)


class Workplace:
    """The runner's own folder, where the command is the user's own program. A clone is a subclass."""

    # Sentences for the brief.
    notes: list[str]
    # Whether what the command leaves is taken as its work, and so need not be committed.
    keeps_work = False
    # Whether an agent's session outlasts the attempt.
    keeps_sessions = True
    base_commit: str | None = None
    clone: Clone | None = None

    def __init__(self, base: Base, claim: Claim, recorder: Recorder, assignment: Assignment) -> None:
        self._base, self._claim, self._recorder, self._assignment = base, claim, recorder, assignment
        thread = claim.thread
        self._about = Subject([thread.thread_id], thread.run_id, thread.land)
        self.notes = []
        # The set-up and the check have the command's limits of time.
        self._execute = Supervisor(
            base.settings.task_timeout_seconds,
            self._must_stop,
            base.service.hurrying,
            claim.guard,
            recorder.add,
            base.program.idle_seconds,
        )

    def _must_stop(self) -> bool:
        self._recorder.tick()
        return self._claim.is_interrupted()

    def _warn(self, text: str) -> None:
        self._base.tell(News(text, Tone.WARNING, self._claim.thread))

    def open(self, stack: ExitStack) -> None:
        """Make it ready for the command, until `stack` is closed."""

    def save(self) -> None:
        """Make what the command has left safe, once it has ended."""

    def leave(self) -> None:
        """Take any secrets out of what was saved and not handed in. The command is not run here again."""

    def reminds(self) -> bool:
        """Whether its notes now tell the agent of something that would be missing from a hand-in."""
        return False

    def has_changes(self) -> bool:
        """Whether what was saved holds any work of the thread's own."""
        return False

    def deliver(self, account: str, no_changes: bool) -> Delivery | None:
        """Raises `TurnedDown` unless the work may be handed in. Returns None if it is too late to tell."""
        if (shell := self._base.settings.check) is None:
            return Delivery()
        if self._claim.state.ended:
            return None
        began, env = time.monotonic(), {**inherited(), "INBOX_THREAD": self._claim.thread.thread_id}
        folder = checkout_root(os.getcwd()) if shell.from_file else None
        finished = self._execute(Launch(shell.command, folder, env), shell.command)
        seconds = time.monotonic() - began
        require_pass(self._base.checker.record(finished, None, shell.command, "work", self._about, seconds))
        return Delivery()

    @contextmanager
    def launch(self, agent: Preset | None, cap_usd: float | None) -> Iterator[Launch]:
        """How to start the command, and its way to the inbox for as long as it runs."""
        program, role = self._base.program, {"INBOX_ROLE": self._assignment.role}
        if self.clone is None and agent is None:
            yield self._with_the_inbox([program.path(), *program.words()[1:]], role)
            return
        with ExitStack() as stack:
            if self.clone:
                # Always the same, since a resumed session may remember it.
                folder = self.clone.place.admin / "channel"
                shutil.rmtree(folder, ignore_errors=True)
            else:
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="inbox-")), "channel")
            channel = stack.enter_context(Channel(self._base.session, self._claim.taken, folder))
            words = [program.path(), *program.words(agent, self.clone, (folder,), cap_usd)[1:]]
            reach = Reach(write=(folder,), env={**channel.environment, **role})
            launch = stack.enter_context(program.launch(words, agent, self.clone, reach))
            channel.hide = launch.hide
            yield replace(launch, env=_with_inbox_on_path(launch.env or {}))

    def _with_the_inbox(self, words: list[str], more: dict[str, str]) -> Launch:
        base, claim = self._base, self._claim
        access = base.patiently(lambda: base.session.command_environment(claim.taken))
        own = {"INBOX_AGENT": claim.taken.lease.agent, "INBOX_THREAD": claim.thread.thread_id}
        env = {**os.environ, **access, **own, "INBOX_LEASE_TOKEN": claim.token, **more}
        env.pop("INBOX_NOTIFY_URLS", None)  # they hold secrets
        # A command that prints its environment must not publish the database's password or a token.
        hide = {env["INBOX_DB"]: base.session.db, **({t: "***"} if (t := env.get("INBOX_TOKEN")) else {})}
        return Launch(words, None, _with_inbox_on_path(env), hide)


def _with_inbox_on_path(env: dict[str, str]) -> dict[str, str]:
    path = env.get("PATH", os.defpath)
    if shutil.which("inbox", path=path):
        return env
    return {**env, "PATH": os.pathsep.join([path, sysconfig.get_path("scripts")])}
