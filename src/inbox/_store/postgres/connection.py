"""One connection, which sends any number of statements in one round trip.

It drives libpq's pipeline through `psycopg.pq` rather than through cursors: every writer waits while
another holds the inbox's lock, so the time spent here sets the whole team's ceiling.
"""

from __future__ import annotations

import os
import re
import selectors
import socket
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import count
from typing import Any

import psycopg
from psycopg.adapt import Transformer
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import ConnStatus, DiagnosticField, ExecStatus, Format
from psycopg.pq.abc import PGresult

from inbox._store.postgres.errors import Fault, LoginFault

Statement = tuple[str, Sequence[Any]]
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)

CONNECT_SECONDS = 5
# For a server that keeps the connection open and says nothing. A dead host is noticed sooner, by TCP.
_SILENCE_SECONDS = 600.0
_DEFAULTS = {
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
_MOST_PREPARED = 200
_UNKNOWN, _BYTEA, _BIGINT, _DOUBLE, _NUMERIC = 0, 17, 20, 701, 1700
_PLACEHOLDER_OR_QUOTED = re.compile(r"""\?|'[^']*'|"[^"]*\"""")


@lru_cache(512)
def _numbered(sql: str) -> bytes:
    numbers = count(1)
    return _PLACEHOLDER_OR_QUOTED.sub(lambda m: f"${next(numbers)}" if m[0] == "?" else m[0], sql).encode()


def _encoded(values: Sequence[Any]) -> tuple[list[bytes | None], tuple[int, ...]]:
    if not values:
        return [], ()
    encoded: list[bytes | None] = []
    data: bytes | None
    types = []
    for value in values:
        if isinstance(value, str):
            if "\0" in value:  # libpq would silently cut the text there
                raise Fault("text cannot hold a NUL character", "22021")
            data, oid = value.encode(), _UNKNOWN
        elif isinstance(value, int):
            data, oid = b"%d" % value, _BIGINT
        elif value is None:
            data, oid = None, _UNKNOWN
        elif isinstance(value, float):
            data, oid = repr(value).encode(), _DOUBLE
        else:
            data, oid = bytes(value), _BYTEA
        encoded.append(data)
        types.append(oid)
    return encoded, tuple(types)


def client_name() -> str:
    """Returns what pg_stat_activity shows for this process, so that a lock's holder can be found."""
    return f"inbox pid {os.getpid()} on {socket.gethostname()}"


def _options(url: str) -> dict[str, Any]:
    options: dict[str, Any] = {**_DEFAULTS, "fallback_application_name": client_name()[:63]}
    options.update(conninfo_to_dict(url), client_encoding="UTF8")
    if "PGCONNECT_TIMEOUT" not in os.environ:
        options.setdefault("connect_timeout", CONNECT_SECONDS)
    hosts = [options.get(name) or os.environ.get(f"PG{name.upper()}", "") for name in ("host", "hostaddr")]
    if "," in "".join(hosts) and "PGTARGETSESSIONATTRS" not in os.environ:
        # Otherwise libpq settles for a standby while the primary restarts.
        options.setdefault("target_session_attrs", "read-write")
    return options


class Connection:
    """After a `Fault`, or an interrupted exchange, it is fit only to be closed."""

    def __init__(self, url: str) -> None:
        try:
            driver = psycopg.connect(autocommit=True, **_options(url))
        except (psycopg.Error, UnicodeError) as error:
            raise LoginFault(error) from None
        self._driver, self._pq = driver, driver.pgconn
        weakref.finalize(self, _close_unless_inherited, driver, os.getpid())
        self._pq.enter_pipeline_mode()
        self._loader = Transformer(driver)
        self._selector = Selector()
        self.socket = self._pq.socket
        self._selector.register(self.socket, selectors.EVENT_READ)
        # Whether one server process serves it for good, which a pooler does not promise. None: not known yet.
        self.is_direct: bool | None = None
        self.is_sound = True
        self.is_listening = False
        self.receipt_slot = int.from_bytes(os.urandom(2)) % 4096
        # The latest event when the server last planned the prepared statements.
        self.planned_at = 0
        self._prepared: dict[tuple[str, tuple[int, ...]], bytes] = {}
        self._prefix = os.urandom(6).hex()
        self._unanswered = 0

    def note_server_process(self, pid: int) -> None:
        """A pooler makes up the process id that it gives at login."""
        self.is_direct = pid == self._pq.backend_pid

    def exchange(self, statements: Sequence[Statement], patience: float = _SILENCE_SECONDS) -> list[Any]:
        """Run the statements, stopping at the first that fails. Returns the rows of the last."""
        return self.answers(statements, 1, patience)[0]

    def answers(
        self, statements: Sequence[Statement], wanted: int, patience: float = _SILENCE_SECONDS
    ) -> list[list[Any]]:
        """Like `exchange`, with the rows of each of the last `wanted` statements."""
        self.send(statements, patience)
        return [self._rows(result) for result in self._receive(patience)[-wanted:]]

    def query(self, sql: str, values: Sequence[Any] = ()) -> list[Any]:
        return self.exchange([(sql, values)])

    def send(self, statements: Sequence[Statement], patience: float = _SILENCE_SECONDS) -> None:
        """Without waiting for the answer, which the next exchange reads."""
        self.is_sound = False
        try:
            for sql, values in statements:
                self._queue(sql, values)
            self._pq.pipeline_sync()
            self._unanswered += 1
            while self._pq.flush():
                self._selector.modify(self.socket, selectors.EVENT_READ | selectors.EVENT_WRITE)
                self._await(patience)
                self._selector.modify(self.socket, selectors.EVENT_READ)
        except psycopg.OperationalError as error:
            raise self._fault(error) from None
        self.is_sound = True

    def send_quietly(self, *statements: str) -> None:
        """For statements that only undo something, which closing the connection does as well."""
        if self.is_sound:
            with suppress(Fault):
                self.send([(sql, ()) for sql in statements], CONNECT_SECONDS)

    def _is_worth_preparing(self, sql: str, values: Sequence[Any]) -> bool:
        recurs = len(values) < 100 and not sql.startswith(("LISTEN", "UNLISTEN"))
        return recurs and len(self._prepared) < _MOST_PREPARED

    def _queue(self, sql: str, values: Sequence[Any]) -> None:
        encoded, types = _encoded(values)
        formats = [int(oid == _BYTEA) for oid in types] if _BYTEA in types else None
        name = self._prepared.get((sql, types))
        if name is None and self.is_direct and self._is_worth_preparing(sql, values):
            name = self._prepared[sql, types] = f"inbox_{self._prefix}_{len(self._prepared)}".encode()
            self._pq.send_prepare(name, _numbered(sql), types)
        if name is None:
            self._pq.send_query_params(_numbered(sql), encoded, types, formats, Format.BINARY)
        else:
            self._pq.send_query_prepared(name, encoded, formats, Format.BINARY)

    def _receive(self, patience: float) -> list[PGresult]:
        self.is_sound = False
        pq, results = self._pq, []
        try:
            while self._unanswered:
                while pq.is_busy():
                    self._await(patience)
                result = pq.get_result()
                if result is None:
                    if pq.status == ConnStatus.BAD:
                        raise Fault("the server closed the connection")
                elif (status := result.status) == ExecStatus.PIPELINE_SYNC:
                    self._unanswered -= 1
                elif status == ExecStatus.FATAL_ERROR:
                    raise _reported(result)
                elif status == ExecStatus.TUPLES_OK or result.command_status:
                    results.append(result)  # preparing a statement has a result too, but no status
        except psycopg.OperationalError as error:
            raise self._fault(error) from None
        self.is_sound = True
        return results

    def _await(self, patience: float) -> None:
        if not self._selector.select(patience):
            raise Fault(f"the server did not answer within {patience:g} s", is_silence=True)
        self._pq.consume_input()

    def _fault(self, error: psycopg.OperationalError) -> Fault:
        return Fault(str(error), "" if self._pq.status == ConnStatus.BAD else "XX000")

    def _rows(self, result: PGresult) -> list[Any]:
        if not result.ntuples:
            return []
        columns = range(result.nfields)
        names = [(result.fname(column) or b"").decode() for column in columns]
        self._loader.set_pgresult(result)
        rows = self._loader.load_rows(0, result.ntuples, lambda row: dict(zip(names, row, strict=True)))
        self._loader.set_pgresult(None)
        # SUM gives a decimal here and an integer on SQLite.
        for name in [names[column] for column in columns if result.ftype(column) == _NUMERIC]:
            for row in rows:
                row[name] = None if row[name] is None else int(row[name])
        return rows

    def notifications(self) -> list[str]:
        """Returns the channels of the notifications that have arrived, without waiting for more."""
        if self._unanswered:
            self._receive(CONNECT_SECONDS)
        try:
            self._pq.consume_input()
        except psycopg.OperationalError as error:
            raise self._fault(error) from None
        return [each.relname.decode(errors="replace") for each in iter(self._pq.notifies, None)]

    def close(self) -> None:
        self.is_sound = False
        self._driver.close()


def _close_unless_inherited(driver: psycopg.Connection[Any], pid: int) -> None:
    if pid == os.getpid():
        driver.close()


def _reported(result: PGresult) -> Fault:
    def field(which: DiagnosticField) -> str:
        return (result.error_field(which) or b"").decode(errors="replace")

    message = field(DiagnosticField.MESSAGE_PRIMARY) or result.error_message.decode(errors="replace")
    ends_session = field(DiagnosticField.SEVERITY_NONLOCALIZED) in ("FATAL", "PANIC")
    return Fault(message, "" if ends_session else field(DiagnosticField.SQLSTATE))
