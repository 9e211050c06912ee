"""The context of one call on a server.

Every transaction first checks the token, so a revocation holds from the moment that it commits. A write
stores what it returns in the same transaction, so a retry gets that answer and is not applied again.
"""

from __future__ import annotations

import random
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from inbox._access.identity import Identity, NarrowedTransaction, refused_token
from inbox._access.rights import forbidden
from inbox._access.shared_store import SharedStore
from inbox._api import right as rights
from inbox._api import wire
from inbox._api.right import Right
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.view import View
from inbox._core.wait import SAFETY_POLL_SECONDS
from inbox._errors import Unauthorized
from inbox._input.caller import Caller
from inbox._model import COMMAND, HELD, ClaimResult
from inbox._rules.mail import delivery

if TYPE_CHECKING:
    from inbox._store import Query, Row, T

# Far longer than a client goes on trying. Microseconds.
ANSWERS_KEPT = 15 * 60 * 1_000_000
_WRITES_PER_CLEAN_UP = 200
_UNPROMPTED_LOOKS_A_SECOND = 15
_ADMISSION = """SELECT
    (SELECT 1 FROM tokens WHERE hash = ?) AS is_issued,
    (SELECT answer FROM answers WHERE request = ?) AS answer,
    (SELECT lease_token FROM threads WHERE thread_id = ?) AS lease_token"""
_WAS_PARTY = """SELECT 1 AS found FROM events e WHERE e.thread_id = ? AND (e.agent = ?
    OR (SELECT m.to_agent FROM messages m WHERE m.event_id = e.event_id) = ?) LIMIT 1"""
_IS_ASKED = "SELECT 1 AS found FROM messages WHERE thread_id = ? AND awaited = 1 AND to_agent = ? LIMIT 1"


class Request:
    """What a remote client says about its call, beside the arguments."""

    # The same for each retry. Without one, nobody will retry or confirm the call.
    id: str | None = None
    resumed: tuple[int, float] | None = None
    on_sleep: Callable[[int, float], None] | None = None


class ServedContext(Context):
    store: SharedStore

    def __init__(
        self,
        line: Context,
        caller: Caller,
        identity: Identity,
        right: Right,
        request: Request,
        deferred: bool,
    ) -> None:
        super().__init__(line.store, caller, line, deferred)
        self.identity, self.right, self._request = identity, right, request
        self.resumed, self.on_progress = request.resumed, line.on_progress
        self._own_thread = identity.thread
        self.sees_everything = identity.sees_everything
        self.is_narrowed = not identity.sees_everything
        # The thread that the call names, until the caller's standing with it has been checked.
        self.thread_id: str | None = None
        self.sees_only_result = False
        self._is_admitted = False
        self._answers_stored = 0

    @property
    def safety_poll(self) -> float | None:  # type: ignore[override]  # nothing sets it here
        """Wake-ups are seldom missed, so a crowd of waits shares a fixed number of unprompted looks."""
        seconds = len(self._sleepers) / _UNPROMPTED_LOOKS_A_SECOND
        return seconds if seconds > SAFETY_POLL_SECONDS else None

    def falls_asleep(self, first_event: int, seconds_left: float) -> None:
        if self._request.on_sleep:
            self._request.on_sleep(first_event, seconds_left)

    def read(self, work: Callable[[View], T]) -> T:
        def admitted(view: View) -> T:
            self._admit(view, self._answer_key())
            if self.is_narrowed:
                view.unnarrowed = View(view.tx, view.agent)
                with_needed = self.right.thread == rights.OWN_OR_NEEDED
                view.tx = NarrowedTransaction(view.tx, self.identity, with_needed)
            return work(view)

        self._expect(self._answer_key())
        result = super().read(admitted)
        self._settle_standing()
        return result

    def write(self, work: Callable[[Change], T], durable: bool = True, sender: str | None = None) -> T:
        if self.identity.role == "viewer":
            raise forbidden(self.identity, "change anything")
        key, is_stored = self._answer_key(), False

        def once(change: Change) -> T:
            nonlocal is_stored
            if (answer := self._admit(change, key)) is not None:
                is_stored = True
                result: T
                result, change.warnings, change.shown = wire.loads(answer)
                return result
            result = work(change)
            has_events = change.last_event_id >= change.own_event_id
            is_stored = bool(key) and (has_events or not (self.right.waits or isinstance(result, Exception)))
            if is_stored:
                _store_answer(change, key, result)
                if isinstance(result, ClaimResult) and has_events:
                    delivery.await_confirmation(change, result)
            return result

        self._expect(key)
        outcome = super().write(once, durable, sender)
        self._answers_stored += is_stored
        self._settle_standing()
        return outcome

    def _settle_standing(self) -> None:
        """A wait keeps the standing that it began with. A claim does not, since the step may change."""
        if self.right.thread != rights.CLAIMABLE:
            self.thread_id = None

    def _answer_key(self) -> str:
        """Names the call's next write. The token's hash keeps one caller from another's answers."""
        if self._request.id is None or self.right.repeatable:
            return ""
        return f"{self._request.id}.{self._answers_stored}.{self.identity.hash[:16]}"

    def _expect(self, key: str) -> None:
        self.store.also_expect(self._admission(key), *([self._standing()] if self.thread_id else []))

    def _admission(self, key: str) -> Query:
        return _ADMISSION, (self.identity.hash, key, self.identity.thread or "")

    def _standing(self) -> Query:
        own, given = self.identity.own_threads("t")
        columns = f"assigned_to, pool, stage, CASE WHEN {own} THEN 1 ELSE 0 END AS is_own"
        return f"SELECT {columns} FROM threads t WHERE thread_id = ?", (*given, self.thread_id)

    def _admit(self, view: View, key: str) -> str | None:
        """Raises unless the call may go on. Returns the stored answer, if this write was already made."""
        identity, row = self.identity, view.all(*self._admission(key))[0]
        is_revoked = identity.hash and not row["is_issued"]
        if is_revoked or (identity.expires_at is not None and identity.expires_at <= view.now):
            raise refused_token()
        if row["answer"] is not None:
            return str(row["answer"])
        # A wait that began under the lease may still learn how the lease ended.
        if identity.role == COMMAND and row["lease_token"] != identity.lease_token and not self._is_admitted:
            raise Unauthorized(
                f"this token was for a lease on {identity.thread}, which has ended",
                "Stop work on it: the thread was finished, cancelled or given to someone else.",
                {"thread_id": identity.thread},
            )
        if self.thread_id is not None:
            self._require_standing(view, self.thread_id, view.one(*self._standing()))
        self._is_admitted = True
        return None

    def _require_standing(self, view: View, thread_id: str, thread: Row | None) -> None:
        """A thread that does not exist is left to the rule."""
        identity, needed = self.identity, self.right.thread
        if thread is not None and not self._stands(view, thread_id, thread, needed):
            what = {
                rights.CLAIMABLE: f"claim {thread_id}",
                rights.HELD: f"write to {thread_id} without holding it",
                rights.ASKED: "answer any question but one put to it on a thread that it holds",
            }
            raise forbidden(identity, what.get(needed, f"see or change {thread_id}"))

    def _stands(self, view: View, thread_id: str, thread: Row, needed: str) -> bool:
        identity = self.identity
        is_assigned = thread["assigned_to"] == identity.name
        if needed == rights.CLAIMABLE:
            return is_assigned or thread["pool"] in identity.pools
        if needed in (rights.HELD, rights.ASKED):
            holds = bool(thread["is_own"]) and is_assigned and thread["stage"] in HELD
            return holds and (needed == rights.HELD or bool(view.one(_IS_ASKED, (thread_id, identity.name))))
        if thread["is_own"]:
            return True
        if needed == rights.ONCE_OWN and identity.role != COMMAND:
            return bool(view.one(_WAS_PARTY, (thread_id, identity.name, identity.name)))
        self.sees_only_result = needed == rights.OWN_OR_NEEDED and is_needed(view, identity, thread_id)
        return self.sees_only_result


def is_needed(view: View, identity: Identity, thread_id: str) -> bool:
    """Whether one of the caller's own threads depends on this one."""
    own, given = identity.own_threads("t")
    query = f"SELECT 1 AS found FROM dependencies d JOIN threads t ON t.thread_id = d.thread_id WHERE {own}"
    return bool(view.one(f"{query} AND d.depends_on = ? LIMIT 1", (*given, thread_id)))


def _store_answer(change: Change, key: str, result: Any) -> None:
    answer = wire.dumps([result, change.warnings, [_head(row) for row in change.shown]]).decode()
    change.run(
        "INSERT INTO answers (request, created_at, answer) VALUES (?, ?, ?)", (key, change.now, answer)
    )
    if not random.randrange(_WRITES_PER_CLEAN_UP):
        change.run("DELETE FROM answers WHERE created_at < ?", (change.now - ANSWERS_KEPT,))


def _head(message: Row) -> Row:
    return {name: message[name] for name in ("event_id", "unread")}
