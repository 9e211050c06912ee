"""One attempt, from its claim to its outcome."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from inbox._api.records import Assignment
from inbox._api.session import Session
from inbox._clones.clone import CloneFailed
from inbox._crew.check import Interrupted
from inbox._crew.events import News, Tone
from inbox._crew.work.base import Base
from inbox._crew.work.brief import written_brief
from inbox._crew.work.budget import Budget
from inbox._crew.work.claim import CLAIM_ENDED, OWN_ENDINGS, Claim
from inbox._crew.work.cloned import LastingPlace, ThrowawayPlace
from inbox._crew.work.execution import Content, Execution
from inbox._crew.work.instructions import Situation
from inbox._crew.work.outage import Outage, Streak, Unavailable
from inbox._crew.work.outcome import Exit, Facts, Hold, Outcome, Step, next_step
from inbox._crew.work.recorder import Recorder
from inbox._crew.work.workplace import TurnedDown, Workplace
from inbox._errors import InboxError, UnreadMessages
from inbox._exec.output import rewound, storable
from inbox._git.command import GitFailed
from inbox._model import Checkout, ClaimResult, Message, MessageResult
from inbox._text.records import SUBJECT_BYTES, changes_words
from inbox._text.safe import line

# A command that hands every thread straight back would otherwise spin.
_REST_SECONDS = 1.0
# For what became of the thread, as a runner counts it: the words, and their tone.
_TOLD = {
    **{each: (each.replace("_", " "), Tone.GOOD) for each in ("done", "handed_in", "approved", "split")},
    "released": ("released", Tone.NOTE),
    "retried": ("failed, to be retried", Tone.BAD),
}
# For each role whose command has to end its claim itself, what it means if it did not.
_UNSAID = {
    **dict.fromkeys(("review", "verify"), "No verdict, from neither `inbox approve` nor `inbox reject`"),
    "plan": "No plan was handed in with `inbox split`",
}


class Job:
    def __init__(
        self,
        base: Base,
        taken: ClaimResult,
        outage: Outage,
        streak: Streak,
        budget: Budget,
        on_change: Callable[[], None],
    ) -> None:
        self._base, self._outage, self._streak, self._budget = base, outage, streak, budget
        self.claim = Claim(base, taken, on_change)
        self._thread = taken.thread
        self._recorder = Recorder(base, taken)
        self.has_clone, self._role, self._is_done_in_parts = False, "work", False
        self._result: Message | None = None
        self._place: Workplace | None = None
        # The latest event by which an earlier start of the command said `done`.
        self._said_done_at = 0
        # Whether it did before it was reminded of something. What it said then still stands.
        self._had_said_done = False

    def work(self, earlier: threading.Thread | None) -> str:
        """Returns what became of the thread. `earlier` is a job on it, whose command may still be dying."""
        thread, claim, began = self._thread, self.claim, time.monotonic()
        what = "started its review" if thread.step == "review" else "started"
        again = f"round {thread.round}, " if (thread.round or 1) > 1 else ""
        self._tell(
            f"{what} ({again}attempt {thread.attempts} of {thread.max_attempts}): "
            f"{line(thread.subject, SUBJECT_BYTES)}"
        )
        try:
            with claim, ExitStack() as stack:
                if earlier is not None:
                    earlier.join()
                try:
                    outcome = self._attempt(stack)
                finally:
                    self._leave()
                if claim.fault:
                    raise claim.fault
                outcome = self._settle(outcome)
        except Exception as error:
            # The fault is the runner's, so it stops and the thread loses no attempt.
            self._base.service.stopping.set()
            with suppress(InboxError):  # the lease will lapse instead
                self._hand_back(str(error))
            raise
        finally:
            self._outage.ended(claim.taken)
        return self._conclude(outcome, time.monotonic() - began)

    def _leave(self) -> None:
        if self._place:
            self._place.leave()

    def _tell(self, text: str, tone: Tone = Tone.NOTE) -> None:
        self._base.tell(News(text, tone, self._thread))

    def _attempt(self, stack: ExitStack) -> Outcome | None:
        """Returns None if it was not the runner that brought the attempt to an end."""
        try:
            place = self._open(stack)
            if self._is_done_in_parts and self._closes_on_its_parts(place):
                return Outcome.DONE
            while not self.claim.is_interrupted():
                if self._budget.spent:
                    return self._hand_back_quietly(Outcome.OVER_BUDGET, "the budget is spent")
                if outcome := self._run_once(place):
                    return outcome
                self._resume()
        except Interrupted:
            pass
        except TurnedDown as refusal:
            return self._fail(refusal.outcome, refusal.content)
        except CloneFailed as error:
            return self._fail(
                Outcome.FAILED, {"summary": line(error.message, 1000), "body": storable(error.hint)}
            )
        except GitFailed as error:
            return self._wait_out(Unavailable(f"{error.message}. {error.hint}"))
        except Unavailable as error:
            return self._wait_out(error)
        except CLAIM_ENDED:
            if self.claim.refresh().ended is None:
                raise
        return None

    def _open(self, stack: ExitStack) -> Workplace:
        base, thread, settings = self._base, self._thread, self._base.settings

        def begin(base_commit: str | None = None) -> Assignment:
            return base.patiently(
                lambda: base.session.begin_attempt(
                    thread.thread_id,
                    lease_token=self.claim.token,
                    preset=settings.worker.preset,
                    base_commit=base_commit,
                    budget_usd=settings.budget_usd,
                    budget_tokens=settings.budget_tokens,
                    check=settings.check.command if settings.check and thread.step == "work" else None,
                )
            )

        assignment = begin()
        if assignment.is_only_handed_back:
            # That spends no attempt, and in a run nobody else comes for it: it would go on for ever.
            raise TurnedDown(Outcome.FAILED, "Its agent does nothing but hand it back with `inbox release`")
        self._role, self._is_done_in_parts = assignment.role, assignment.is_done_in_parts
        if thread.step == "review":
            kind = ThrowawayPlace if settings.worktree and thread.commit else Workplace
        elif self._role in _UNSAID:
            kind = ThrowawayPlace if settings.worktree or assignment.branch else Workplace
        else:
            # Its commits would go onto the runner's own branch, and a task's check runs nowhere but in a
            # sandbox.
            kind = LastingPlace if settings.worktree or thread.land or assignment.check else Workplace
        place = kind(base, self.claim, self._recorder, assignment)
        if place.keeps_sessions:
            self._recorder.remember(assignment.session, assignment.briefed_through)
        self.has_clone = kind is not Workplace
        place.open(stack)
        self._place = place
        if place.base_commit:
            begin(place.base_commit)
        return place

    def _closes_on_its_parts(self, place: Workplace) -> bool:
        """If not, the place's notes tell the command what is left to do."""
        place.save()
        left = "You split this task, and its parts are done and here."
        if place.has_changes():
            place.notes.append(f"{left} So are your edits from before the split: finish them, or undo them.")
            return False
        try:
            if (delivery := place.deliver("", no_changes=True)) is None:
                raise Interrupted
        except TurnedDown as refusal:
            place.notes.append(f"{left} Mend this: {refusal.content['summary']}\n{refusal.content['body']}")
            return False
        if delivery.doubts:
            said = " ".join(each.summary for each in delivery.doubts)
            place.notes.append(f"{left} {said} Mend that, unless the task calls for it.")
            return False
        self._recorder.flush()
        git = delivery.checkout.git if delivery.checkout else None
        return self._base.patiently(
            lambda: self._base.session.close_split(
                self._thread.thread_id, lease_token=self.claim.token, commit=git.commit if git else None
            )
        )

    def _run_once(self, place: Workplace) -> Outcome | None:
        """Returns None if the command has to run again, unless the claim has ended."""
        base, claim, session = self._base, self.claim, self._recorder.session
        agent = base.program.preset(session.session) if base.program.preset else None
        situation = Situation(
            is_agent=agent is not None,
            in_clone=place.clone is not None,
            keeps_work=place.keeps_work,
            check=base.settings.check.command if base.settings.check else None,
            notes=place.notes,
        )
        execution = Execution(base, claim, self._recorder, self._budget, self._outage, agent)
        brief, through = base.patiently(
            lambda: written_brief(base, self._thread.thread_id, situation, session.briefed_through)
        )
        with brief, place.launch(agent, execution.cap_usd) as launch:
            execution.run(launch, brief, through)
        try:
            place.save()
            self._recorder.flush()
            state = claim.refresh()
            said_done, self._said_done_at = state.finished > self._said_done_at, state.finished
            facts = Facts(
                execution.exit,
                claim.hold,
                said_done=said_done,
                has_news=bool(state.unseen),
                is_asking=state.asking,
                wants_verdict=self._role in _UNSAID,
                is_stopping=claim.is_interrupted(),
            )
            return self._take(next_step(facts), facts, execution, place)
        except (InboxError, Interrupted):
            self._rescue(execution)
            raise
        finally:
            execution.discard()

    def _take(self, step: Step, facts: Facts, execution: Execution, place: Workplace) -> Outcome | None:
        if step is Step.WAIT_OUT:
            raise execution.unavailability()
        if step is Step.HAND_IN:
            if self._may_ask_again(facts) and place.reminds():
                self._had_said_done = facts.said_done
                return None
            return self._hand_in(execution, place, facts.said_done or self._had_said_done)
        if step is Step.MISS_VERDICT:
            return self._fail(Outcome.NO_VERDICT, execution.failure_content(_UNSAID[self._role]))
        if step is Step.FAIL:
            execution.require_started()
            outcome = Outcome.TIMED_OUT if facts.exit is Exit.TIMED_OUT else Outcome.FAILED
            # A model that has answered has seen the task, and so its failure may be the task's.
            is_programs = outcome is Outcome.FAILED and not execution.has_model_answered
            return self._fail(outcome, execution.failure_content(), is_programs)
        if step is Step.AWAIT_ANSWER:
            self._tell("waits for the answer to its question")
            self._outage.got_through(self.claim.taken)
            while (
                not self.claim.is_interrupted()
                and (state := self.claim.refresh()).asking
                and not state.unseen
            ):
                self.claim.nap(3600)
        elif facts.exit is Exit.SESSION_GONE:
            self._tell("could not resume its session, and starts afresh")
        return None

    def _may_ask_again(self, facts: Facts) -> bool:
        """A plain program would only do the same again, and finished work must not wait for a new budget."""
        if not self._base.program.preset or facts.hold is not Hold.HELD or facts.is_stopping:
            return False
        self._base.patiently(self._budget.refresh)
        return not self._budget.spent

    def _resume(self) -> None:
        if self.claim.is_interrupted():
            return
        base, state = self._base, self.claim.refresh()
        if state.unseen or state.status == "blocked":
            summary = "Running again, with a message that the command had not seen"
            self._tell(summary.lower())
            # It also ends `blocked`, which the command can no longer do for itself.
            self._write(Session.update, {"summary": summary}, status="in_progress")
        base.patiently(lambda: base.session.rewind_questions(self._thread.thread_id, self.claim.token))
        base.patiently(self._budget.refresh)

    def _hand_in(self, execution: Execution, place: Workplace, said_done: bool) -> Outcome | None:
        content = {} if said_done else execution.result_content()
        said = self.claim.state.said if said_done else None
        account = said.account if said else content.get("body", "")
        if (delivery := place.deliver(account, bool(said and said.no_changes))) is None:
            raise Interrupted
        self._recorder.flush()
        try:
            self._result = self._write(Session.conclude, content, **delivery.arguments())
        except UnreadMessages:
            if self.claim.refresh().ended:
                raise Interrupted from None
            return None
        return Outcome.DONE if self._result.kind == "result" else Outcome.HANDED_IN

    def _rescue(self, execution: Execution) -> None:
        if execution.exit is Exit.SUCCEEDED and (path := execution.keep_result()):
            self._tell(f"finished, but its result could not be handed in; it is kept in {path}", Tone.WARNING)

    def _fail(self, outcome: Outcome, content: Content, is_programs: bool = False) -> Outcome | None:
        self._leave()  # first, since the failure names the commit
        self._recorder.flush()
        checkout = Checkout(git=self._recorder.work, changes=None)
        with self._streak.lock, suppress(*CLAIM_ENDED):
            self._write(Session.fail, content, retry=True, checkout=checkout)
            self._streak.add(self.claim.taken, content["summary"] if is_programs else None)
            return outcome
        return None

    def _wait_out(self, error: Unavailable) -> Outcome | None:
        if self._base.service.stopping.is_set():
            return None
        # Under the lock, so that no other thread is claimed in its place. The leaders of pending ones are
        # told.
        with self._outage.lock:
            outcome = self._hand_back_quietly(Outcome.UNAVAILABLE, f"its runner has an outage. {error}")
            self._outage.hit(self.claim.taken, error)
        return outcome

    def _write(self, method: Callable[..., MessageResult], content: Content, **options: Any) -> Message:
        # Deferred and never delivered: a refused `done` marks nothing read, so it is safe to repeat.
        writer, thread_id = Session(self._base.session, deferred=True), self._thread.thread_id
        options |= {"lease_token": self.claim.token, "idempotency_key": os.urandom(16).hex()}
        return self._base.patiently(lambda: method(writer, thread_id, **rewound(content), **options)).message

    def _hand_back(self, why: str) -> None:
        with suppress(*CLAIM_ENDED):  # it was taken away just now
            self._write(Session.release, {"summary": _handed_back(why)})

    def _hand_back_quietly(self, outcome: Outcome, why: str) -> Outcome | None:
        release, thread_id = self._base.session.release_quietly, self._thread.thread_id
        with suppress(*CLAIM_ENDED):
            self._base.patiently(
                lambda: release(thread_id, lease_token=self.claim.token, summary=_handed_back(why))
            )
            return outcome
        return None

    def _settle(self, outcome: Outcome | None) -> Outcome:
        """End the claim if it still stands, and record the attempt's outcome."""
        base, claim = self._base, self.claim
        if claim.refresh().ended is None:
            self._hand_back("its runner was stopped")
            outcome = Outcome.STOPPED if claim.refresh() and claim.hold is Hold.ENDED else None
        assert claim.state.ended is not None
        if outcome is None and claim.hold is Hold.LAPSED:
            # This runner lives, so it was asleep or cut off, and the thread is not to blame.
            why = "Its attempt was given back: the runner had been asleep or cut off."
            base.patiently(
                lambda: base.session.give_back_attempt(self._thread.thread_id, claim.taken.event_id, why)
            )
            outcome = Outcome.LAPSED
        elif outcome is None:
            outcome = OWN_ENDINGS[claim.state.ended.type] if claim.hold is Hold.ENDED else Outcome.LOST
        if outcome not in (
            Outcome.UNAVAILABLE,
            Outcome.OVER_BUDGET,
            Outcome.STOPPED,
            Outcome.LAPSED,
            Outcome.LOST,
        ):
            self._outage.got_through(claim.taken)
            if outcome is not Outcome.FAILED:
                with self._streak.lock:
                    self._streak.add(claim.taken, None)
        self._recorder.flush(outcome)
        return outcome

    def _conclude(self, outcome: Outcome, seconds: float) -> str:
        ended, result = self.claim.state.ended, self._result
        assert ended is not None
        if result:
            count = outcome.value  # even if the lease had lapsed first
        else:
            count = ended.type.replace("retry", "retried") if self.claim.hold is Hold.ENDED else "lost"
        what, tone = _TOLD.get(count, (f"lost ({ended.type})" if count == "lost" else count, Tone.BAD))
        if (self._role, count) == ("verify", "done"):
            what, tone = "gave its verdict", Tone.NOTE
        elif count == "lost" and ended.type == "reassigned" and (work := self._recorder.work):
            what, tone = f"was taken over, with its work on the branch {work.branch},", Tone.NOTE
        changes = f" ({changes_words(result.changes.to_dict())})" if result and result.changes else ""
        self._tell(
            f"{what} after {seconds:.1f} s{changes}: {line((result or ended).summary, SUBJECT_BYTES)}", tone
        )
        if outcome is Outcome.RELEASED:
            self._base.service.stopping.wait(_REST_SECONDS)
        return count


def _handed_back(why: str) -> str:
    return storable(line(f"Handed back: {why}", 1000))
