"""`ask`: block on a question, wait for its answer, and carry on. Safe to repeat after a time-out."""

from __future__ import annotations

import json

from inbox._core import cursors, transitions
from inbox._core.idempotency import replay
from inbox._core.view import messages_query
from inbox._core.wait import Wait
from inbox._errors import InvalidInput
from inbox._input import values
from inbox._input.content import gather
from inbox._model import DEFAULT_TIMEOUT_SECONDS
from inbox._rules.mail import hold
from inbox._rules.mail.wait_reply import LeaseKeeper, woken
from inbox._wording import TEXT, command, option

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Unpack

    from inbox._core.change import Change
    from inbox._core.context import Context
    from inbox._core.rows import ThreadRow
    from inbox._core.view import View
    from inbox._errors import NoMatchingWork
    from inbox._input.content import Content, ContentArguments
    from inbox._model import Message, ReplyResult
    from inbox._store import Query, Row

_SINCE = (
    "thread_id = ? AND kind = 'question' AND summary = ? AND event_id >= "
    "(SELECT COALESCE(question_event_id, claim_event_id) FROM threads WHERE thread_id = ?) ORDER BY event_id"
)


def ask(
    context: Context,
    thread: str,
    *,
    timeout_seconds: float = DEFAULT_TIMEOUT_SECONDS,
    lease_token: str | None = None,
    **content: Unpack[ContentArguments],
) -> ReplyResult:
    """Block on a question and sleep until it is answered.

    Repeating it, or calling it with no content, waits on without asking twice.
    """
    thread_id, token = hold.checked(context, thread, lease_token)
    said = gather(content) if any(value is not None for value in content.values()) else None
    question = _Question(context, thread_id, token, values.timeout(timeout_seconds), said)
    hold.expect_holder(context, thread_id, said.idempotency_key if said else None, *question.expected())
    context.write(question.put)
    return question.wait.until([f"thread:{thread_id}"], question.look, question.timed_out)


class _Question:
    def __init__(
        self, context: Context, thread_id: str, token: str | None, seconds: float, content: Content | None
    ) -> None:
        self.context, self.thread_id, self.token, self.content = context, thread_id, token, content
        self.wait = Wait(context, seconds)
        self.keeper = LeaseKeeper(self.wait)
        self.event_id = 0
        self.message_id = ""
        self.answered = False

    def expected(self) -> list[Query]:
        return [_asked_before_query(self.thread_id, self.content)] if self.content else []

    def put(self, change: Change) -> None:
        self.wait.observe(change)
        thread = change.thread(self.thread_id)
        content = self.content
        replayed = replay(change, content, ["update", "blocked"], thread) if content else None
        transitions.require_lease(change, thread, self.token)
        self.token = thread.lease_token
        if content is None:
            self._ask_again(change, thread, thread.question_event_id or _nothing_asked())
        elif earlier := replayed.event_id if replayed else _repeated(change, thread, content):
            self._ask_again(change, thread, earlier)
        else:
            self.message_id = hold.put_question(change, thread, content).message_id
            self.event_id = thread.last_event_id

    def _ask_again(self, change: Change, thread: ThreadRow, event_id: int) -> None:
        question = change.heads("event_id = ?", (event_id,))[0]
        self.event_id = change.own_event_id = event_id
        self.message_id = question["message_id"]
        if thread.status != "blocked" and self._reply(change) is None:
            hold.block(change, thread)
            change.run("UPDATE messages SET awaited = 1 WHERE event_id = ?", (event_id,))
            change.log(thread, "blocked", question["summary"])
        elif thread.status != "blocked":
            transitions.renew(change, thread)

    def _reply(self, view: View) -> Row | None:
        """The latest answer; failing that, the first instruction that the asker has not seen."""
        rows = view.heads(
            "thread_id = ? AND event_id > ? AND from_agent <> ? "
            "AND (in_reply_to = ? AND kind = 'answer' OR instruction = 1 AND COALESCE(to_agent, '') = ?) "
            "ORDER BY event_id",
            (self.thread_id, self.event_id, view.agent, self.message_id, view.agent),
        )
        answers = [row for row in rows if row["kind"] == "answer"]
        unseen = (row for row in rows if row["unread"] or row["event_id"] > self.wait.start)
        return answers[-1] if answers else next(unseen, None)

    def _find(self, view: View) -> tuple[ThreadRow, Row | None]:
        thread = view.thread(self.thread_id)
        if transitions.holds(view, thread, self.token):
            return thread, self._reply(view)
        if thread.status == "cancelled" and thread.assigned_to == view.agent:
            return thread, view.heads("event_id = ?", (thread.result_event_id,))[0]
        raise transitions.lease_conflict(view, thread)

    def _resumes(self, thread: ThreadRow, reply: Row) -> bool:
        return (
            reply["kind"] == "answer"
            and thread.status == "blocked"
            and thread.question_event_id == self.event_id
        )

    def _observe(self, view: View) -> ReplyResult | None:
        thread, reply = self._find(view)
        self.answered = reply is not None and self._resumes(thread, reply)
        if reply is None:
            self.keeper.notice(view, thread)
        return None if reply is None or self.answered else woken(view, thread, reply)

    def _resume(self, change: Change) -> ReplyResult | None:
        thread, reply = self._find(change)
        if reply is None:
            return None
        if self._resumes(thread, reply):
            hold.resume(change, thread)
            change.log(thread, "resumed", "Got the answer")
        return woken(change, thread, reply)

    def look(self) -> ReplyResult | None:
        result = self.wait.read(self._observe)
        if self.answered:
            return self.context.write(self._resume)
        if result is None:
            self.keeper.keep()
        return result

    def timed_out(self) -> NoMatchingWork:
        unread = self.context.read(lambda view: cursors.unread_heads(view, view.thread(self.thread_id)))
        again = command("ask", thread=self.thread_id)
        hint = f"Not a failure: the question stands and the thread is still yours. To wait on: {again}"
        if any(row["kind"] == "answer" for row in unread):
            hint = f"An answer to an earlier question is unread: see it with {command('read')}. {hint}"
        message = f"no answer on {self.thread_id} within {self.wait.seconds:g} s"
        nothing = self.wait.empty("timeout", message, hint, question_id=self.message_id, unread=len(unread))
        nothing.warnings += transitions.instruction_warnings(unread)
        return nothing


def _nothing_asked() -> int:
    raise InvalidInput(
        "the message has no summary, and you have asked nothing on this claim",
        f"Say it in one line: {option('summary', TEXT)}",
    )


def _asked_before_query(thread_id: str, content: Content) -> Query:
    return messages_query(_SINCE, (thread_id, content.summary, thread_id))


def _repeated(change: Change, thread: ThreadRow, content: Content) -> int | None:
    """The claim's latest question or, once a runner has rewound them, the next, if this is the same."""
    for row in change.all(*_asked_before_query(thread.thread_id, content)):
        # Only those that blocked the thread: `send --kind question` does not.
        blocked = change.one(
            "SELECT 1 AS did FROM events WHERE event_id = ? AND type = 'blocked'", (row["event_id"],)
        )
        if blocked and _is_same(change.whole(row), content):
            thread.question_event_id = int(row["event_id"])
            return thread.question_event_id
    return None


def _is_same(asked: Message, content: Content) -> bool:
    return (
        asked.summary,
        asked.body,
        asked.payload_json,
        [(each.path, each.sha256) for each in asked.artifacts],
    ) == (
        content.summary,
        content.body,
        json.loads(content.payload),
        [(each.path, each.sha256) for each in content.attachments],
    )
