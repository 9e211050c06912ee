"""One claim, from its brief to its result."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from inbox._api.runner import ClaimState
from inbox._api.session import Session
from inbox._errors import InboxError, NoMatchingWork, UnreadMessages
from inbox._model import CLOSED, ClaimResult, Message, MessageResult
from inbox._runner import brief
from inbox._runner.lease import CLAIM_ENDED, OUTCOMES, Lease
from inbox._runner.shared import Shared, cannot_start
from inbox._text.records import SUBJECT_BYTES, thread_name
from inbox._text.safe import line
from inbox._workspace import output
from inbox._workspace.process import GRACE_SECONDS, Process

Writer = Callable[..., MessageResult]

# The outcome of a claim that was taken away.
LOST = "lost"
# A command that hands every thread straight back would otherwise spin.
_REST_SECONDS = 1.0


class Job:
    def __init__(self, shared: Shared, claim: ClaimResult) -> None:
        self._shared, self._claim = shared, claim
        self._thread_id, self._token = claim.thread.thread_id, claim.lease.lease_token
        self._stirred = threading.Event()
        self._lease = Lease(shared, claim, self.stir)
        self._worktree: str | None = None
        self._unseen: set[str] = set()
        self._result: Message | None = None
        # Deferred and never delivered: a refused `done` marks nothing read, so it is safe to repeat.
        self._writer = Session(shared.inbox, deferred=True)

    def stir(self) -> None:
        """Something that the job may be waiting for has happened."""
        self._stirred.set()

    def work(self, earlier: threading.Thread | None) -> str:
        """Returns the outcome. `earlier` is a job on the same thread, whose command may still be dying."""
        with ExitStack() as stack:
            return self._work(earlier, stack)

    def _work(self, earlier: threading.Thread | None, stack: ExitStack) -> str:
        thread, began = self._claim.thread, time.monotonic()
        attempt = f"attempt {thread.attempts} of {thread.max_attempts}"
        self._say(f"started ({attempt}): {line(thread.subject, SUBJECT_BYTES)}")
        self._lease.start()
        try:
            if earlier is not None:
                earlier.join()
            if self._shared.worktrees:
                occupied = self._shared.worktrees.occupied(self._thread_id, self._shared.stopping)
                self._worktree = stack.enter_context(occupied)
                self._writer = Session(self._shared.inbox, deferred=True, folder=self._worktree)
            while not self._is_interrupted() and self._run_once():
                self._resume()
            if self._lease.fault:
                raise self._lease.fault
            state = self._state()
            if state.ended is None:
                self._hand_back("its runner was stopped")
                state = self._state()
        except Exception as error:
            self._give_up(error)
            raise
        finally:
            self._lease.close()
        return self._conclude(state, time.monotonic() - began)

    def _say(self, text: str) -> None:
        self._shared.say(f"{thread_name(self._claim.thread.to_dict())} {text}")

    def _state(self) -> ClaimState:
        return self._shared.patiently(self._lease.look)

    def _is_interrupted(self) -> bool:
        return bool(self._shared.stopping.is_set() or self._lease.fault or self._lease.state.ended)

    def _sleep_until(self, condition: Callable[[], object], deadline: float = float("inf")) -> None:
        while not condition() and (left := deadline - time.monotonic()) > 0:
            self._stirred.wait(min(left, 3600))
            self._stirred.clear()

    def _brief(self) -> bytes:
        session = self._shared.session
        self._unseen |= {each.message_id for each in session.show(self._thread_id, unread=True).messages}
        shown = session.show(self._thread_id, mark_read=True)
        events = session.message_events(self._thread_id)
        data = brief.brief_data(shown.thread, shown.messages, self._claim.dependencies, events, self._unseen)
        return (brief.as_json if self._shared.settings.json_brief else brief.as_markdown)(data).encode()

    def _run_once(self) -> bool:
        """True if the command has to run again."""
        shared, text = self._shared, self._shared.patiently(self._brief)
        self._unseen.clear()
        env, folder = shared.environment(self._claim), None
        if shared.worktrees and self._worktree:
            env["PWD"] = folder = shared.worktrees.working_folder(self._worktree)
        try:
            run = Process(
                shared.words,
                watchdog=shared.watchdog,
                folder=folder,
                env=env,
                hide={env["INBOX_DB"]: shared.inbox.db},
                on_exit=self.stir,
            )
        except OSError as error:
            raise cannot_start(shared.settings.command[0], error.strerror or str(error)) from None
        try:
            try:
                # The brief comes second, so that no command sets to work unguarded.
                self._lease.guard(run)
                run.feed(text)
                self._attend(run)
                exited = run.has_exited()
            finally:
                run.finish(shared.hurry)
            if exited and run.code == 0:
                return self._succeed(run)
            if self._is_interrupted():
                return False
            limit = shared.settings.task_timeout_seconds
            return self._fail(run, run.cause if exited else f"Timed out after {limit:g} s")
        finally:
            run.discard()

    def _resume(self) -> None:
        summary = "Running again, with a message that the command had not seen"
        self._say(summary.lower())
        # It also ends `blocked`, which the command can no longer do for itself.
        self._write_if_held(self._writer.update, {"summary": summary}, status="in_progress")
        self._shared.patiently(lambda: self._shared.session.rewind_questions(self._thread_id, self._token))

    def _attend(self, run: Process) -> None:
        """Returns once the command has exited, or has to be ended."""
        deadline = time.monotonic() + self._shared.settings.task_timeout_seconds
        self._sleep_until(lambda: run.code is not None or self._is_interrupted(), deadline)
        state = self._lease.state
        if state.ended and self._lease.by_holder(state):
            # It may tidy up in peace, but only briefly if someone else can now take the thread.
            if state.ended.status not in CLOSED:
                deadline = min(deadline, time.monotonic() + GRACE_SECONDS)
            self._sleep_until(lambda: run.code is not None or self._shared.stopping.is_set(), deadline)

    def _succeed(self, run: Process) -> bool:
        try:
            state = self._state()
            if self._lease.by_holder(state):
                return False
            if state.unseen and state.ended is None:
                return True
            # Even after the lease has lapsed: that is accepted until someone else takes the thread.
            self._result = self._write(self._writer.done, output.result_content(run.stdout))
        except UnreadMessages:
            if self._state().ended is None:
                return True
            self._rescue(run)
        except CLAIM_ENDED:
            self._rescue(run)
        except InboxError:
            self._rescue(run)
            raise
        return False

    def _rescue(self, run: Process) -> None:
        if path := run.stdout.keep():
            self._say(f"finished, but its result could not be handed in; it is kept in {line(path)}")

    def _fail(self, run: Process, cause: str) -> bool:
        state = self._state()
        if state.ended:
            return False
        if state.unseen:
            return True
        if state.paused and run.code == NoMatchingWork.exit_code:
            self._say("waits for the answer to its question")
            self._sleep_until(lambda: self._is_interrupted() or not self._state().paused)
            return not self._is_interrupted()
        self._write_if_held(
            self._writer.fail, output.failure_content(cause, run.stdout, run.stderr), retry=True
        )
        return False

    def _write(self, method: Writer, content: dict[str, Any], **options: Any) -> Message:
        shared = self._shared
        if shared.worktrees and self._worktree and shared.worktrees.holds_work(self._worktree):
            options["payload"] = {"uncommitted_work_in": line(self._worktree)}
        options |= {"lease_token": self._token, "idempotency_key": os.urandom(16).hex()}
        return shared.patiently(lambda: method(self._thread_id, **content, **options)).message

    def _write_if_held(self, method: Writer, content: dict[str, Any], **options: Any) -> None:
        try:
            self._write(method, content, **options)
        except CLAIM_ENDED:
            pass  # it was taken away just now

    def _hand_back(self, why: str) -> None:
        self._write_if_held(self._writer.release, {"summary": line(f"Handed back: {why}", 1000)})

    def _give_up(self, error: Exception) -> None:
        """The fault is the runner's, so it stops and the thread loses no attempt."""
        self._shared.stopping.set()
        try:
            self._hand_back(str(error))
        except InboxError:
            pass  # the lease will lapse instead

    def _conclude(self, state: ClaimState, seconds: float) -> str:
        ended = state.ended
        assert ended is not None
        outcome = OUTCOMES[ended.type] if self._lease.by_holder(state) else LOST
        if self._result:
            outcome = "done"  # even if the lease had lapsed first
        what = {LOST: f"lost ({ended.type})", "retried": "failed, to be retried"}.get(outcome, outcome)
        self._say(f"{what} after {seconds:.1f} s: {line((self._result or ended).summary, SUBJECT_BYTES)}")
        # An open thread keeps its worktree for the next attempt.
        worktrees = self._shared.worktrees
        if worktrees and self._worktree and state.status in CLOSED and not worktrees.remove(self._worktree):
            self._say(f"left uncommitted work in {line(self._worktree)}")
        if outcome == "released":
            self._shared.stopping.wait(_REST_SECONDS)
        return outcome
