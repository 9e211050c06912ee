"""What becomes of an answer that crosses a network: it is confirmed, or what it carried goes back."""

from __future__ import annotations

from inbox._core import transitions
from inbox._core.change import Change
from inbox._core.context import Context
from inbox._core.view import batches, heads_query, marks, threads_query
from inbox._errors import InvalidInput, InvalidState, LeaseConflict, NotFound
from inbox._input import values
from inbox._model import ClaimResult
from inbox._rules.mail import hold

LOST_CLAIM = "Handed back: the claim's answer never reached the worker."
_ABANDONED = "SELECT abandoned FROM unconfirmed_claims WHERE lease_token = ?"
_FORGET = "DELETE FROM unconfirmed_claims WHERE lease_token = ?"


def await_confirmation(change: Change, claim: ClaimResult) -> None:
    change.run(
        "INSERT INTO unconfirmed_claims (lease_token, thread_id, agent, created_at) VALUES (?, ?, ?, ?)",
        (claim.lease.lease_token, claim.thread.thread_id, change.agent, change.now),
    )


def confirm(
    context: Context,
    events: list[int],
    only_on: str | None,
    lease: tuple[str, str] | None = None,
    unless_read: list[int] | None = None,
) -> bool:
    """Marks these events' messages read, and lets a claim stand. Returns False if the answer is out of date.

    It is if the `lease`, a thread and a token, has ended, or if another of this name has read one of
    `unless_read`. `only_on` keeps a runner's command from its siblings' mail.
    """
    queries = [heads_query(f"event_id IN ({marks(batch)})", batch) for batch in batches(_ids(events))]
    contested = set(_ids(unless_read or []))

    def take(change: Change) -> bool:
        if lease and not _lets_stand(change, *lease):
            return False
        rows = [row for query in queries for row in change.all(*query) if only_on in (None, row["thread_id"])]
        if any(row["event_id"] in contested and not row["unread"] for row in rows):
            return False
        change.mark_read(rows)
        if lease:
            change.run(_FORGET, lease[1:])
        return True

    context.store.expect(
        *queries[:1], *([threads_query(lease[:1]), (_ABANDONED, lease[1:])] if lease else [])
    )
    return context.write(take, durable=False)


def _ids(events: object) -> list[int]:
    if not isinstance(events, list):
        raise InvalidInput("events must be a list", "Pass the ids that the answer gave as `shown`.")
    return [values.count(each, "events", 1, 2**63 - 1) for each in events]


def _lets_stand(change: Change, thread_id: str, lease_token: str) -> bool:
    row = change.one(_ABANDONED, (lease_token,))
    return transitions.holds(change, change.thread(thread_id), lease_token) and not (row and row["abandoned"])


def hand_back_unconfirmed(context: Context, thread_id: str, lease_token: str) -> None:
    """Releases a claim unless its worker has confirmed it. After the first step, the worker cannot."""

    def abandon(change: Change) -> bool:
        if change.one(_ABANDONED, (lease_token,)) is None:
            return False
        change.run("UPDATE unconfirmed_claims SET abandoned = 1 WHERE lease_token = ?", (lease_token,))
        return True

    if context.write(abandon, durable=False):
        try:
            hold.release(context, thread_id, lease_token=lease_token, summary=LOST_CLAIM)
        except (LeaseConflict, InvalidState, NotFound):
            pass  # the lease has ended in some other way
        context.write(lambda change: change.run(_FORGET, (lease_token,)), durable=False)
