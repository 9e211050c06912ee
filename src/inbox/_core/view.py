"""Reading within a transaction."""

from __future__ import annotations

from inbox._core.rows import ThreadRow, artifact_record, message_record, thread_record
from inbox._errors import NotFound, quoted
from inbox._wording import command

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator, Sequence
    from typing import Any

    from inbox._core.paths import Holders
    from inbox._model import Artifact, Message, Thread
    from inbox._store import Query, Row, Transaction

_MOST_VALUES = 500  # in one IN list
MESSAGE_HEAD = (
    "event_id, message_id, thread_id, kind, from_agent, to_agent, in_reply_to, instruction, unread, "
    "awaited, artifacts, git_branch, git_commit, changes, printed, created_at, summary"
)


def marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))


def batches(values: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (values[at : at + _MOST_VALUES] for at in range(0, len(values), _MOST_VALUES))


def threads_query(thread_ids: Sequence[str]) -> Query:
    return f"SELECT * FROM threads WHERE thread_id IN ({marks(thread_ids)})", thread_ids


def heads_query(where: str, values: Sequence[Any]) -> Query:
    return f"SELECT {MESSAGE_HEAD} FROM messages WHERE {where}", values


def messages_query(where: str, values: Sequence[Any], budget: int | None = None) -> Query:
    """Leaves out what could never fit a `budget`: the rest of a body, and a large payload."""
    content = "payload, body"
    if budget is not None:
        payload = f"CASE WHEN length(payload) <= {max(budget, 2):d} THEN payload END"
        content = f"{payload} AS payload, substr(body, 1, {budget + 1:d}) AS body"
    return f"SELECT {MESSAGE_HEAD}, {content} FROM messages WHERE {where}", values


class View:
    # Set by a server that shows the caller only its own threads: the same snapshot, with all of them.
    unnarrowed: View | None = None

    def __init__(self, tx: Transaction, agent: str | None) -> None:
        self.tx = tx
        self.agent = agent
        self.now = tx.now
        self.last_event_id: int = tx.state["last_event_id"]
        self.shown: list[Row] = []
        self._threads: dict[str, ThreadRow] = {}
        self._holders: Holders | None = None

    def mark_read(self, rows: Iterable[Row]) -> None:
        """Count these messages as read, once the answer that shows them has been delivered."""
        self.shown += rows

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        return self.tx.all(sql, values)

    def one(self, sql: str, values: Sequence[Any] = ()) -> Row | None:
        rows = self.all(sql, values)
        return rows[0] if rows else None

    def all_in(self, sql: str, values: Sequence[Any]) -> list[Row]:
        """The rows of a query whose `{}` stands for a list of any length."""
        if not values:
            return []
        return [row for batch in batches(values) for row in self.all(sql.format(marks(batch)), batch)]

    def threads(self, sql: str, values: Sequence[Any] = ()) -> list[ThreadRow]:
        """A thread is one object for the whole transaction, however often it is loaded."""
        return [
            self._threads.get(row["thread_id"]) or self._threads.setdefault(row["thread_id"], ThreadRow(row))
            for row in self.all(sql, values)
        ]

    def thread(self, thread_id: str) -> ThreadRow:
        if thread := self._threads.get(thread_id):
            return thread
        for thread in self.threads(*threads_query([thread_id])):
            return thread
        raise _no_thread(thread_id)

    def threads_by_id(self, thread_ids: Sequence[str]) -> list[ThreadRow]:
        for batch in batches([each for each in dict.fromkeys(thread_ids) if each not in self._threads]):
            self.threads(*threads_query(batch))
        try:
            return [self._threads[each] for each in thread_ids]
        except KeyError as missing:
            raise _no_thread(missing.args[0]) from None

    def path_holders(self) -> Holders:
        if self._holders is None:
            from inbox._core.paths import Holders

            self._holders = Holders(
                (self.unnarrowed or self).all(
                    "SELECT thread_id, paths, holds_paths, turn_files, holds_turn FROM threads "
                    "WHERE holds_paths + holds_turn > 0 ORDER BY seq"
                )
            )
        return self._holders

    def in_way_of(self, thread: ThreadRow) -> str | None:
        """The id of a started thread whose paths keep this one from being claimed."""
        if thread.status != "pending" or not (thread.paths or thread.turn_files):
            return None
        return self.path_holders().in_way_of(thread.__dict__)

    def recipient(self, kind: str, name: str) -> Row | None:
        return self.one("SELECT * FROM recipients WHERE kind = ? AND name = ?", (kind, name))

    def heads(self, where: str, values: Sequence[Any]) -> list[Row]:
        """Message rows without their body and payload."""
        return self.all(*heads_query(where, values))

    def message_rows(self, where: str, values: Sequence[Any], cut_after: int | None = None) -> list[Row]:
        body = "body" if cut_after is None else f"substr(body, 1, {cut_after + 1}) AS body"
        return self.all(f"SELECT {MESSAGE_HEAD}, payload, {body} FROM messages WHERE {where}", values)

    def rows_at(self, event_ids: Sequence[int], budget: int) -> list[Row]:
        return [
            row
            for batch in batches(event_ids)
            for row in self.all(*messages_query(f"event_id IN ({marks(batch)})", batch, budget))
        ]

    def messages_within(self, event_ids: Sequence[int], budget: int | None) -> list[Message]:
        """Like `messages_at`, for an answer that will be fitted to `budget`, if there is one."""
        if budget is None:
            return self.messages_at(event_ids)
        found = {row["event_id"]: row for row in self.rows_at(event_ids, budget)}
        return self.messages([found[event_id] for event_id in event_ids])

    def message_head(self, thread: ThreadRow, message_id: str) -> Row:
        for row in self.heads("message_id = ?", (message_id,)):
            if row["thread_id"] == thread.thread_id:
                return row
        raise NotFound(
            f"there is no message {quoted(message_id)} in {thread.thread_id}",
            f"See its messages with: {command('show', thread=thread.thread_id)}",
            {"message_id": message_id},
        )

    def messages_at(self, event_ids: Sequence[int], cut_after: int | None = None) -> list[Message]:
        """The messages of these events, in the same order."""
        found = {
            row["event_id"]: row
            for batch in batches(event_ids)
            for row in self.message_rows(f"event_id IN ({marks(batch)})", batch, cut_after)
        }
        return self.messages([found[event_id] for event_id in event_ids])

    def whole(self, row: Row) -> Message:
        """The message of a row or a head."""
        return self.messages([row])[0] if "body" in row else self.messages_at([row["event_id"]])[0]

    def messages(self, rows: Sequence[Row]) -> list[Message]:
        artifacts: dict[int, list[Artifact]] = {}
        carriers = [row["event_id"] for row in rows if row["artifacts"]]
        for row in self.all_in("SELECT * FROM artifacts WHERE event_id IN ({}) ORDER BY position", carriers):
            artifacts.setdefault(row["event_id"], []).append(artifact_record(row))
        return [message_record(row, artifacts.get(row["event_id"], [])) for row in rows]

    def record(self, thread: ThreadRow) -> Thread:
        return (
            self.records([thread])[0]
            if thread.dependencies
            else thread_record(thread, [], self.in_way_of(thread))
        )

    def records(self, threads: Sequence[ThreadRow]) -> list[Thread]:
        depends_on: dict[str, list[str]] = {}
        dependents = [thread.thread_id for thread in threads if thread.dependencies]
        for row in self.all_in(
            "SELECT * FROM dependencies WHERE thread_id IN ({}) ORDER BY position", dependents
        ):
            depends_on.setdefault(row["thread_id"], []).append(row["depends_on"])
        return [
            thread_record(thread, depends_on.get(thread.thread_id, []), self.in_way_of(thread))
            for thread in threads
        ]


def _no_thread(thread_id: str) -> NotFound:
    return NotFound(
        f"there is no thread {quoted(thread_id)}",
        f"Name a thread by its id (thr_...), the start of that, or its key. See them with: {command('list')}",
        {"thread_id": thread_id},
    )
