"""One claim, from its worktree to its result."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from inbox._api.records import ClaimState
from inbox._api.session import Session
from inbox._crew.work.attempt import Attempt
from inbox._crew.work.budget import Budget
from inbox._crew.work.execution import Execution
from inbox._crew.work.lease import CLAIM_ENDED, OUTCOMES
from inbox._crew.work.outage import Outage, Unavailable
from inbox._crew.work.shared import Shared
from inbox._crew.work.workplace import as_unavailable
from inbox._errors import InboxError, InvalidInput, InvalidState, NoMatchingWork, UnreadMessages
from inbox._exec.output import rewound, storable
from inbox._git.command import printable
from inbox._model import CLOSED, ClaimResult, Message, MessageResult
from inbox._text.records import SUBJECT_BYTES, changes_words, thread_name
from inbox._text.safe import line
from inbox._workspace.worktrees import Worktree, WorktreeFailed

Content = dict[str, Any]

# The outcome of a claim that was taken away.
LOST = "lost"
# A command that hands every thread straight back would otherwise spin.
_REST_SECONDS = 1.0
_WORDS = {"retried": "failed, to be retried", "handed_in": "handed in"}
# The reasons for which `done` refuses work that is to land.
_UNLANDABLE = ("uncommitted", "no_changes", "has_changes")


class Job:
    def __init__(
        self,
        shared: Shared,
        claim: ClaimResult,
        outage: Outage,
        budget: Budget,
        on_change: Callable[[], None],
    ) -> None:
        self._shared, self._claim, self._outage, self._budget = shared, claim, outage, budget
        self._thread_id, self._token = claim.thread.thread_id, claim.lease.lease_token
        self._attempt = Attempt(shared, claim, outage, budget, on_change)
        self._lease, self._place = self._attempt.lease, self._attempt.place
        self.run = claim.thread.run_id
        self._result: Message | None = None
        # Whether the runner ended the claim, and not the command.
        self._has_written = False
        # The latest event by which an earlier start of the command said `done`.
        self._said_done_at = 0
        # An open thread keeps its worktree for the next attempt.
        self.tree_left: Worktree | None = None

    def wake(self) -> None:
        self._attempt.wake()

    @property
    def is_blocked(self) -> bool:
        return self._lease.state.paused

    def work(self, earlier: threading.Thread | None) -> str:
        """Returns the outcome. `earlier` is a job on the same thread, whose command may still be dying."""
        thread, began = self._claim.thread, time.monotonic()
        what = "started its review" if self._place.is_review else "started"
        subject = line(thread.subject, SUBJECT_BYTES)
        self._say(f"{what} (attempt {thread.attempts} of {thread.max_attempts}): {subject}")
        self._lease.start()
        with ExitStack() as stack:
            try:
                if earlier is not None:
                    earlier.join()
                self._try(stack)
                if self._lease.fault:
                    raise self._lease.fault
                state = self._state()
                if state.ended is None:
                    self._hand_back("its runner was stopped")
                    state = self._state()
                elif not self._has_written and self._lease.by_holder(state):
                    self._outage.worked(self._claim)
            except Exception as error:
                self._give_up(error)
                raise
            finally:
                self._lease.close()
                self._outage.ended(self._claim)
            return self._conclude(state, time.monotonic() - began)

    def _try(self, stack: ExitStack) -> None:
        try:
            with as_unavailable():
                self._set_up(stack)
                while not self._attempt.is_interrupted() and self._run_once():
                    self._resume()
        except CLAIM_ENDED:
            if self._state().ended is None:
                raise
        except WorktreeFailed as error:
            self._fail({"summary": line(error.message, 1000), "body": storable(error.hint)})
        except Unavailable as error:
            self._wait_out(error)

    def _say(self, text: str) -> None:
        self._shared.say(f"{thread_name(self._claim.thread.to_dict())} {text}")

    def _state(self) -> ClaimState:
        return self._shared.patiently(self._lease.look)

    def _set_up(self, stack: ExitStack) -> None:
        self._place.open(stack)
        self._attempt.begin()
        tree, prepare = self._place.tree, self._shared.settings.prepare
        for warning in tree.warnings if tree else ():
            self._say(f"warning: {line(warning)}")
        if tree and prepare and not tree.is_prepared:
            tree.before_set_up()
            finished = self._attempt.run_shell(prepare)
            self._attempt.recorder.flush()
            tree.after_set_up(finished.ok)
            if finished.ok or finished.stopped:
                return
            if not self._place.has_earlier_work:
                raise Unavailable(f"The command of --prepare failed. {finished.summary}", is_set_up=True)
            # That work may be the cause, and then waiting would mend nothing.
            tree.notes.append(f"The set-up command `{prepare}` failed here. {finished.summary}")

    def _run_once(self) -> bool:
        """Returns whether the command has to run again."""
        if self._budget.spent:
            self._hand_back_quietly("the budget is spent")
            return False
        execution = self._attempt.run_command()
        try:
            try:
                self._attempt.recorder.flush()
                state = self._state()
            except InboxError:
                self._rescue(execution)
                raise
            if state.ended is None:
                self._place.tidy()
            elif state.status in CLOSED:  # otherwise the worktree may be someone else's by now
                with suppress(WorktreeFailed):
                    self._place.tidy()
            said_done, self._said_done_at = state.finished > self._said_done_at, state.finished
            return self._judge(execution, state, said_done)
        finally:
            execution.discard()

    def _judge(self, execution: Execution, state: ClaimState, said_done: bool) -> bool:
        """Act on how the command ended. Returns whether it has to run again."""
        attempt, agent, settings = self._attempt, execution.agent, self._shared.settings
        if self._lease.by_holder(state):
            return False
        has_succeeded = execution.succeeded or said_done
        if not has_succeeded:
            if state.ended or attempt.is_interrupted():
                return False
            execution.raise_if_unavailable()
            if agent and agent.unknown_session:
                self._say("could not resume its session, and starts afresh")
                return True
            if attempt.over_budget:
                return True  # with another share of the budget, if any is left
        if state.unseen and state.ended is None:
            return True
        if state.paused and (
            execution.code == NoMatchingWork.exit_code or (execution.succeeded and settings.unattended)
        ):
            self._say("waits for the answer to its question")
            self._outage.worked(self._claim)
            attempt.sleep_until(lambda: attempt.is_interrupted() or not self._state().paused)
            return True
        if not has_succeeded:
            self._fail(execution.failure_content(attempt.timed_out))
        elif self._place.is_review:
            self._fail(
                execution.failure_content("No verdict, from neither `inbox approve` nor `inbox reject`")
            )
        else:
            return self._hand_in(execution, state, said_done)
        return False

    def _resume(self) -> None:
        if self._attempt.is_interrupted():
            return
        shared, state = self._shared, self._state()
        if state.unseen or state.status == "blocked":
            summary = "Running again, with a message that the command had not seen"
            self._say(summary.lower())
            # It also ends `blocked`, which the command can no longer do for itself.
            self._write_if_held(Session.update, {"summary": summary}, status="in_progress")
        shared.patiently(lambda: shared.session.rewind_questions(self._thread_id, self._token))
        shared.patiently(self._budget.refresh)

    def _hand_in(self, execution: Execution, state: ClaimState, said_done: bool) -> bool:
        """Returns whether the command has to run again."""
        try:
            if not self._passes(state):
                if self._attempt.is_interrupted():
                    self._rescue(execution)
                return False
            # Even after the lease has lapsed: that is accepted until someone else takes the thread.
            with self._place.blamed():
                self._result = self._write(Session.done, {} if said_done else execution.result_content())
            self._outage.worked(self._claim)
        except UnreadMessages:
            if self._state().ended is None:
                return True
            self._rescue(execution)
        except CLAIM_ENDED as error:
            if isinstance(error, InvalidState) and error.details.get("reason") in _UNLANDABLE:
                self._refused(error, execution)
            else:
                self._rescue(execution)
        except WorktreeFailed:
            raise
        except InboxError:
            self._rescue(execution)
            raise
        return False

    def _passes(self, state: ClaimState) -> bool:
        """Commit, check and publish the work. Returns whether it may be handed in."""
        place, check = self._place, self._shared.settings.check
        if state.ended:
            # The worktree may be someone else's by now.
            return not (check or place.runner_commits or self._shared.settings.push)
        place.commit()
        if check:
            finished = self._attempt.run_shell(check)
            self._attempt.recorder.flush()
            if self._lease.state.ended is None:
                with place.blamed():
                    place.undo_check()
            if not finished.ok:
                if not finished.stopped:
                    body = f"$ {check}\n{finished.output}"
                    self._fail({"summary": f"The check failed. {finished.summary}", "body": storable(body)})
                return False
        place.publish()
        return True

    def _refused(self, error: InvalidState, execution: Execution) -> None:
        if error.details["reason"] == "no_changes":
            summary = "Nothing was changed. If no change is needed, say so with: inbox done --no-changes"
        else:
            summary = line(f"{error.message}. {error.hint}", 1000)
        self._fail({**execution.result_content(), "summary": summary})

    def _rescue(self, execution: Execution) -> None:
        if execution.succeeded and (path := execution.keep_result()):
            self._say(f"finished, but its result could not be handed in; it is kept in {line(path)}")

    def _fail(self, content: Content) -> None:
        self._outage.judge(
            self._claim,
            content["summary"],
            lambda: self._write_if_held(Session.fail, content, retry=True),
            lambda: self._hand_back_quietly(f"its runner has an outage. {content['summary']}"),
        )

    def _wait_out(self, error: Unavailable) -> None:
        if not self._shared.settings.unattended:
            raise InvalidInput(
                str(error), "Put that right, and start the runner again. No attempt was spent."
            )
        if error.is_set_up and self._outage.is_suspect(self._claim):
            self._fail(
                {"summary": line(str(error), 1000)}
            )  # other threads get set up, so this one is to blame
        else:
            self._outage.hit(
                self._claim, error, lambda: self._hand_back_quietly(f"its runner has an outage. {error}")
            )

    def _write(self, method: Callable[..., MessageResult], content: Content, **options: Any) -> Message:
        shared, tree = self._shared, self._place.tree
        is_clean = tree is not None and not self._place.has_uncommitted_work()
        if tree and not is_clean:
            options["payload"] = {"uncommitted_work_in": printable(tree.path)}
        # Deferred and never delivered: a refused `done` marks nothing read, so it is safe to repeat.
        writer = Session(shared.inbox, deferred=True, folder=tree.path if tree else None, is_clean=is_clean)
        options |= {"lease_token": self._token, "idempotency_key": os.urandom(16).hex()}
        self._has_written = self._has_written or method is not Session.update
        return shared.patiently(
            lambda: method(writer, self._thread_id, **rewound(content), **options)
        ).message

    def _write_if_held(self, method: Callable[..., MessageResult], content: Content, **options: Any) -> None:
        with suppress(*CLAIM_ENDED):  # it was taken away just now
            self._write(method, content, **options)

    def _hand_back(self, why: str) -> None:
        self._write_if_held(Session.release, {"summary": _handed_back(why)})

    def _hand_back_quietly(self, why: str) -> None:
        release, summary = self._shared.session.release_quietly, _handed_back(why)
        self._has_written = True
        with suppress(*CLAIM_ENDED):
            self._shared.patiently(lambda: release(self._thread_id, lease_token=self._token, summary=summary))

    def _give_up(self, error: Exception) -> None:
        """The fault is the runner's, so it stops and the thread loses no attempt."""
        self._shared.stopping.set()
        with suppress(InboxError):  # the lease will lapse instead
            self._hand_back(str(error))

    def _conclude(self, state: ClaimState, seconds: float) -> str:
        ended, result, tree = state.ended, self._result, self._place.tree
        assert ended is not None
        outcome = OUTCOMES[ended.type] if self._lease.by_holder(state) else LOST
        if result and (result.kind == "result" or outcome == LOST):
            outcome = "done" if result.kind == "result" else "handed_in"  # even if the lease had lapsed first
        what = f"lost ({ended.type})" if outcome == LOST else _WORDS.get(outcome, outcome)
        changes = f" ({line(changes_words(result.changes.to_dict()))})" if result and result.changes else ""
        self._say(f"{what} after {seconds:.1f} s{changes}: {line((result or ended).summary, SUBJECT_BYTES)}")
        if tree and not self._place.is_review:
            if state.status not in CLOSED:
                self.tree_left = tree
            elif self._place.remove(state.landed_commit) == "uncommitted":
                self._say(f"left uncommitted work in {line(tree.path)}")
        if outcome == "released" and not self._has_written:
            self._shared.stopping.wait(_REST_SECONDS)
        return outcome


def _handed_back(why: str) -> str:
    return storable(line(f"Handed back: {why}", 1000))
