"""Runs the programs of one claim under its lease and its time limits: set-up, the command, and the check."""

from __future__ import annotations

import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO

from inbox._api.records import AgentSession
from inbox._api.session import Session
from inbox._crew.presets import Agent
from inbox._crew.work.brief import Brief, Situation
from inbox._crew.work.budget import Budget
from inbox._crew.work.execution import Execution
from inbox._crew.work.lease import Lease
from inbox._crew.work.outage import Outage
from inbox._crew.work.recorder import FLUSH_SECONDS, Recorder
from inbox._crew.work.shared import Shared, command_line
from inbox._crew.work.workplace import Workplace
from inbox._errors import StorageError
from inbox._exec.environment import inherited
from inbox._exec.process import GRACE_SECONDS, Finished, Launch, run
from inbox._model import CLOSED, ClaimResult

_BRIEF_BYTES_IN_MEMORY = 8 << 20
# After its verdict, an agent needs a last turn to report its usage.
_REVIEWER_GRACE_SECONDS = 60.0


class Attempt:
    """`on_change` is called, from any thread, when the claim's state has changed."""

    def __init__(
        self,
        shared: Shared,
        claim: ClaimResult,
        outage: Outage,
        budget: Budget,
        on_change: Callable[[], None],
    ) -> None:
        self._shared, self._claim, self._outage, self._budget = shared, claim, outage, budget
        self._on_change = on_change
        self._woken = threading.Event()
        self.lease = Lease(shared, claim, self._changed)
        self.place = Workplace(shared, claim)
        self.recorder = Recorder(shared, claim, AgentSession(session=None, briefed_through=0))
        # Why the latest start ended, if that was for a limit of time or for the budget.
        self.timed_out: str | None = None
        self.over_budget = False
        self.briefed_through = 0

    def wake(self) -> None:
        self._woken.set()

    def _changed(self) -> None:
        self.wake()
        self._on_change()

    def is_interrupted(self) -> bool:
        return bool(self._shared.stopping.is_set() or self.lease.fault or self.lease.state.ended)

    def sleep_until(self, condition: Callable[[], object], deadline: float = float("inf")) -> None:
        while not condition() and (left := deadline - time.monotonic()) > 0:
            self._woken.wait(min(left, 3600))
            self._woken.clear()

    def begin(self) -> None:
        shared, claim, settings = self._shared, self._claim, self._shared.settings
        self.recorder.session = shared.patiently(
            lambda: shared.session.begin_attempt(
                claim.thread.thread_id,
                lease_token=claim.lease.lease_token,
                preset=settings.agent,
                base_commit=self.place.base,
                budget_usd=settings.budget_usd,
                budget_tokens=settings.budget_tokens,
                check=None if self.place.is_review else settings.check,
            )
        )

    def run_shell(self, command: str) -> Finished:
        """Run the set-up command or the check. Neither gets a way to act on the inbox."""
        shared, recorder = self._shared, self.recorder
        env = inherited()

        def is_silent() -> bool:
            return time.monotonic() - recorder.heard_at > shared.idle_seconds

        def must_stop() -> bool:
            recorder.tick()
            return self.is_interrupted() or is_silent()

        recorder.note(f"$ {command}")
        finished = run(
            Launch(
                command,
                self.place.folder,
                self.place.environment({**env, "INBOX_THREAD": self._claim.thread.thread_id}),
            ),
            timeout_seconds=shared.settings.task_timeout_seconds,
            stop=must_stop,
            hurry=shared.hurry,
            on_start=self.lease.guard,
            on_output=recorder.add,
        )
        if finished.stopped and not self.is_interrupted():
            return Finished(None, self._silence(), finished.output)
        return finished

    def _silence(self) -> str:
        return f"Silent for {self._shared.idle_seconds:g} s"

    def run_command(self) -> Execution:
        """Start the command with its brief, and return once it has ended. The caller discards it."""
        shared, recorder = self._shared, self.recorder
        agent = shared.preset(recorder.session.session) if shared.preset else None
        earlier, cap = recorder.session, self._budget.share
        with shared.patiently(self._brief) as brief:
            env = self.place.environment(shared.patiently(lambda: shared.environment(self._claim)))
            env |= agent.environment(env) if agent else {}
            words = command_line(shared.settings, shared.inbox.db, agent, cap)
            words[0] = shared.program
            execution = Execution(shared, recorder, agent, words, self.place.folder, env, self.wake)
            try:
                # The brief comes second, so that no command sets to work unguarded.
                self.lease.guard(execution.process)
                execution.process.feed(brief)
                self._attend(execution)
            finally:
                execution.finish()
        if agent and (usage := execution.usage()):
            recorder.count(usage, is_final=True)
            self._remember(agent, execution, earlier)
            # The user's own arguments may have set a lower cap, and reaching that one is a failure.
            is_capped = agent.over_budget and cap is not None and (usage.cost_usd or 0) >= round(cap, 6)
            self.over_budget = is_capped or (self.over_budget and execution.code is None)
        return execution

    def _remember(self, agent: Agent, execution: Execution, earlier: AgentSession) -> None:
        has_failed = execution.code is not None and not (
            execution.succeeded or agent.limit or agent.over_budget
        )
        if agent.session is None or (earlier.session and has_failed):
            # The session itself may be what fails, as when it has outgrown the model's context.
            self.recorder.session = AgentSession(session=None, briefed_through=0)
        else:
            was_read = execution.succeeded or execution.has_tokens()
            through = self.briefed_through if was_read else earlier.briefed_through
            self.recorder.session = AgentSession(session=agent.session, briefed_through=through)

    def _brief(self) -> IO[bytes]:
        shared, place, thread_id = self._shared, self.place, self._claim.thread.thread_id
        reader = Session(shared.inbox, deferred=True)
        outline = reader.brief_outline(thread_id)
        situation = Situation(
            is_agent=shared.preset is not None,
            waits_for_answers=shared.settings.unattended,
            in_worktree=place.tree is not None,
            runner_commits=place.runner_commits,
            can_commit=shared.preset is None or shared.preset.can_commit,
            check=shared.settings.check,
            notes=[*place.tree.notes, *place.tree.warnings] if place.tree else [],
        )
        brief = Brief(outline, lambda ids, room: reader.brief_messages(thread_id, ids, room), situation)
        after = self.recorder.session.briefed_through
        file = tempfile.SpooledTemporaryFile(_BRIEF_BYTES_IN_MEMORY)  # noqa: SIM115  # the caller closes it
        try:
            for piece in brief.as_json() if shared.settings.json_brief else brief.as_markdown(after):
                file.write(piece.encode(errors="replace"))
            file.seek(0)
        except OSError as error:
            raise StorageError(
                f"there is no room for the brief of {thread_id} ({error.strerror})",
                "Free some space, or set TMPDIR to a folder that has some.",
            ) from None
        reader.delivered()
        self.briefed_through = outline.last_event_id
        return file

    def _attend(self, execution: Execution) -> None:
        """Returns once the command has exited, or has to be ended."""
        shared, process, agent = self._shared, execution.process, execution.agent
        limit = shared.settings.task_timeout_seconds
        now = blocked_at = time.monotonic()
        deadline, last_chance = now + limit, float("inf")
        self.timed_out, self.over_budget = None, False
        while process.code is None and not (shared.stopping.is_set() or self.lease.fault):
            was_blocked, before = self.lease.state.paused, now
            silent_at = max(process.heard_at, blocked_at) + shared.idle_seconds
            ends_at = float("inf") if was_blocked else min(deadline, silent_at)
            self._woken.wait(max(min(ends_at, last_chance, now + FLUSH_SECONDS) - now, 0.01))
            self._woken.clear()
            now, state = time.monotonic(), self.lease.state
            if was_blocked:
                blocked_at = now
                deadline += now - before if shared.settings.unattended else 0
            self._record(execution)
            if state.ended and not self.lease.by_holder(state):
                return
            # It may tidy up in peace, but only briefly if someone else can now take the thread.
            if state.ended and state.ended.status not in CLOSED:
                grace = _REVIEWER_GRACE_SECONDS if agent and self.place.is_review else GRACE_SECONDS
                last_chance = min(last_chance, now + grace)
            self.over_budget = self._budget.ends(execution.usage()) and not state.finished
            if self.over_budget or (agent and agent.limit):
                last_chance = min(last_chance, now + GRACE_SECONDS)
            if now >= deadline:
                self.timed_out = f"Timed out after {limit:g} s"
            elif now >= max(process.heard_at, blocked_at) + shared.idle_seconds and not state.paused:
                self.timed_out = self._silence()
            if self.timed_out or now >= last_chance:
                return

    def _record(self, execution: Execution) -> None:
        if usage := execution.usage():
            self.recorder.count(usage)
        if execution.agent and execution.has_tokens():
            # So that the session outlives a runner that is killed.
            self.recorder.session = AgentSession(
                session=execution.agent.session, briefed_through=self.briefed_through
            )
        if self.recorder.tick():
            self._shared.patiently(self._budget.refresh)
            if execution.has_tokens() and not (execution.agent and execution.agent.limit):
                self._outage.answered(self._claim)
                self._on_change()
