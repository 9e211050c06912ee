"""Idempotency keys: a repeated command writes nothing and gets the first answer."""

from __future__ import annotations

from inbox._core.transitions import count_unread
from inbox._errors import InvalidInput, quoted
from inbox._model import BroadcastResult, MessageResult

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from inbox._core.change import Change
    from inbox._core.rows import ThreadRow
    from inbox._input.content import Content
    from inbox._store import Query, Row

_REMEMBER = """
    INSERT INTO idempotency_keys
        (agent, scope, idempotency_key, fingerprint, event_id, last_event_id, thread_id)
    VALUES (?, ?, ?, ?, ?, ?, (SELECT thread_id FROM events WHERE event_id = ?))
    ON CONFLICT (agent, scope, idempotency_key) DO UPDATE SET
        fingerprint = excluded.fingerprint, event_id = excluded.event_id,
        last_event_id = excluded.last_event_id, thread_id = excluded.thread_id"""


def fingerprint(request: list[object], content: Content | None = None) -> str:
    """Hashes are stored, so `request` keeps its order. Add an option with `values.named_options`."""
    import hashlib
    import json

    if content is not None:
        files = [[each.kind, each.path, each.sha256] for each in content.attachments]
        request = [*request, content.summary, content.body, json.loads(content.payload), files]
    return hashlib.sha256(json.dumps(request, sort_keys=True).encode()).hexdigest()


def key_queries(agent: str | None, scope: str, key: str | None) -> list[Query]:
    """The look-up of a key, if there is one, for `Store.expect`."""
    lookup = "SELECT * FROM idempotency_keys WHERE agent = ? AND scope = ? AND idempotency_key = ?"
    return [] if key is None else [(lookup, (agent, scope, key))]


def earlier_use(
    change: Change, scope: str, key: str, digest: str, still_counts: Callable[[Row], bool] | None = None
) -> Row | None:
    """The key's record. If there is none, the events of this change become it."""
    identity = (change.agent, scope, key)
    row = change.one(*key_queries(*identity)[0])
    if row is not None and (still_counts is None or still_counts(row)):
        if row["fingerprint"] != digest:
            raise InvalidInput(
                f"the idempotency key {quoted(key)} was already used for something else",
                "Repeat the first command exactly, or use a new key.",
                {"thread_id": row["thread_id"]},
            )
        return row

    def remember() -> None:
        first = change.own_event_id
        if change.last_event_id >= first:
            change.run(_REMEMBER, (*identity, digest, first, change.last_event_id, first))

    change.before_commit.append(remember)
    return None


def replay(
    change: Change, content: Content, request: list[object], held: ThreadRow | None = None
) -> MessageResult | None:
    """The first answer, if this command was already run with its idempotency key.

    A holder's keys belong to its claim on `held`: its next claim there forgets them.
    """
    if content.idempotency_key is None:
        return None
    scope = held.thread_id if held else ""
    row = earlier_use(change, scope, content.idempotency_key, fingerprint(request, content))
    if row is None:
        return None
    result = MessageResult(
        thread=change.record(change.thread(row["thread_id"])),
        event_id=row["event_id"],
        message=change.messages_at([row["event_id"]])[0],
        replayed=True,
    )
    if held:
        result.unread = count_unread(change, held)
    return result


def replay_many(change: Change, content: Content, request: list[object]) -> BroadcastResult | None:
    """Like `replay`, for a command that wrote the same message to many threads."""
    if content.idempotency_key is None:
        return None
    use = earlier_use(change, "", content.idempotency_key, fingerprint(request, content))
    if use is None:
        return None
    rows = change.message_rows(
        "event_id BETWEEN ? AND ? AND summary = ? ORDER BY event_id",
        (use["event_id"], use["last_event_id"], content.summary),
    )
    rows = list({row["thread_id"]: row for row in reversed(rows)}.values())[::-1]
    threads = change.threads_by_id([row["thread_id"] for row in rows])
    return BroadcastResult(threads=change.records(threads), messages=change.messages(rows), replayed=True)
