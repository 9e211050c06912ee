"""A transaction in few round trips: one to open, one for each query, and one to commit a write.

Every setting is local to the transaction, so nothing is left behind on a pooler's shared connections.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from inbox import _store
from inbox._store import READ, WRITE, Transaction, state_query
from inbox._store.postgres import channels
from inbox._store.postgres.connection import CONNECT_SECONDS, Connection, Statement

if TYPE_CHECKING:
    from inbox._store import Row

APPLICATION = "inbox-coord"
# How long a writer may stay silent before the server ends it. Less than others wait for the lock.
STALL_SECONDS = 10.0

_MOST_HELD_STATEMENTS = 500
_MOST_HELD_BYTES = 1 << 20

# Every query of the rules has its index. These keep the planner on it while statistics lag behind a
# queue that fills and empties within seconds.
_PLANNER = {
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
}
_SET = "SELECT set_config('search_path', ?, true), " + ", ".join(
    f"set_config('{name}', '{value}', true)" for name, value in _PLANNER.items()
)
_SET_FOR_WRITE = f"""{_SET},
    set_config('lock_timeout', ?, true),
    set_config('idle_in_transaction_session_timeout', ?, true),
    set_config('synchronous_commit',
        COALESCE(?, NULLIF(current_setting('synchronous_commit'), 'off'), 'on'), true)"""
# Nothing updates this table, so vacuum never competes for it. Readers are not held up.
LOCK = "LOCK TABLE inbox_schema IN EXCLUSIVE MODE"
_STATE = state_query(
    f"(SELECT version FROM inbox_schema WHERE application = '{APPLICATION}') AS schema_version",
    "(SELECT token FROM inbox_receipts WHERE slot = ?) AS receipt",
    "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS BIGINT) AS now",
    "pg_backend_pid() AS pid",
)
_LEAVE_RECEIPT = (
    "INSERT INTO inbox_receipts (slot, token) VALUES (?, ?) "
    "ON CONFLICT (slot) DO UPDATE SET token = excluded.token"
)


def beginning(schema: str, mode: str) -> list[Statement]:
    path = f'"{schema}", pg_temp'
    if mode == READ:
        return [("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY", ()), (_SET, (path,))]
    limits = [str(max(round(each * 1000), 1)) for each in (_store.lock_timeout(mode), STALL_SECONDS)]
    return [
        ("BEGIN ISOLATION LEVEL READ COMMITTED", ()),
        (_SET_FOR_WRITE, (path, *limits, None if mode == WRITE else "off")),
    ]


class PostgresTransaction(Transaction):
    """A write leaves a random receipt in its connection's slot, which later shows whether it committed.

    Asking for the status of its transaction id would not do: after a crash, ids are given out again.
    """

    def __init__(self, connection: Connection, schema: str) -> None:
        self.connection, self.schema = connection, schema
        self.topics = set()
        self.receipt: int | None = None  # set as the commit is sent
        self.earlier_receipt: int | None = None
        self._has_written = False
        self._foreseen: dict[tuple[Any, ...], list[Row]] = {}
        self._held: list[Statement] = []
        self._held_bytes = 0

    def open(self, mode: str, slot: int, expected: Sequence[Statement] = ()) -> bool:
        """Returns whether the schema holds an inbox of this release. `expected` queries are sent along."""
        statements = beginning(self.schema, mode)
        if mode != READ:
            statements.append((LOCK, ()))
        statements += [(_STATE, (slot,)), *expected]
        patience = _store.LOCK_TIMEOUT_SECONDS + CONNECT_SECONDS
        rows, *answers = self.connection.answers(statements, 1 + len(expected), patience)
        self._foresee(expected, answers)
        if not rows or rows[0].pop("schema_version") != _store.SCHEMA_VERSION:
            return False
        self.state = state = rows[0]
        self.now, self.earlier_receipt = state.pop("now"), state.pop("receipt")
        self.connection.note_server_process(state.pop("pid"))
        # A plan made for a small inbox may not suit one of twice the size.
        if self.connection.is_direct and state["last_event_id"] > 2 * self.connection.planned_at + 100:
            self.connection.planned_at = state["last_event_id"]
            self.connection.send([("DISCARD PLANS", ())])
        return True

    def all(self, sql: str, values: Sequence[Any] = ()) -> list[Row]:
        if self._foreseen and (query := (sql, *values)) in self._foreseen:
            return self._foreseen.pop(query)
        return self.connection.exchange([*self._take_held(), (sql, values)])

    def prefetch(self, *queries: Statement) -> None:
        if queries:
            self._foresee(queries, self.connection.answers([*self._take_held(), *queries], len(queries)))

    def _foresee(self, queries: Sequence[Statement], answers: list[list[Row]]) -> None:
        self._foreseen = {(sql, *values): rows for (sql, values), rows in zip(queries, answers, strict=True)}

    def run(self, sql: str, values: Sequence[Any] = ()) -> None:
        self._has_written = True
        self._foreseen.clear()
        self._held.append((sql, values))
        self._held_bytes += sum([len(value) for value in values if isinstance(value, (str, bytes))])
        if len(self._held) >= _MOST_HELD_STATEMENTS or self._held_bytes >= _MOST_HELD_BYTES:
            self.connection.exchange(self._take_held())

    def _take_held(self) -> list[Statement]:
        held, self._held, self._held_bytes = self._held, [], 0
        return held

    def find_text(self, words: Sequence[str], limit: int) -> list[int]:
        from inbox._store.postgres.search import find_text

        return find_text(self, words, limit)

    def index_text(self, after: int, through: int) -> int:
        from inbox._store.postgres.search import index_text

        return index_text(self, after, through)

    def commit(self) -> None:
        if not self._has_written:
            self.roll_back()
            return
        statements = self._take_held()
        self.receipt = int.from_bytes(os.urandom(8), signed=True)
        statements += [(_LEAVE_RECEIPT, (self.connection.receipt_slot, self.receipt)), ("COMMIT", ())]
        # After the commit, since a notifying transaction holds a lock on the whole server as it syncs.
        is_listening, next_due = self.connection.is_listening, self.state["next_due"]
        statements.append(channels.notify(self.schema, self.topics, is_listening, self.now, next_due))
        self.connection.exchange(statements, 4 * _store.LOCK_TIMEOUT_SECONDS + CONNECT_SECONDS)

    def roll_back(self) -> None:
        """Never fails or waits: a transaction also ends with its connection."""
        self.connection.send_quietly("ROLLBACK")
