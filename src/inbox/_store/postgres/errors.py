"""Turns PostgreSQL's and the network's failures into errors that say what to do."""

from __future__ import annotations

import re

from inbox import _store
from inbox._errors import InboxError, StorageError
from inbox._store.errors import RUN_DOCTOR, Damaged, LockBusy, LockHolder
from inbox._wording import command, option

LOCK_NOT_AVAILABLE = "55P03"
_DEADLOCK = "40P01"

_PREAMBLE = re.compile(
    r"^(connection failed: |connection is bad: |consuming input failed: )?"
    r"(connection to server .*? failed: )?(FATAL: )?"
)
_ADVICE = re.compile(
    r" (?:Is the server running|This probably means|Multiple connection|connection to server)"
)
_PASSWORD_HINT = (
    "Check the user's name, and give the password in the URL, in PGPASSWORD or in ~/.pgpass (mode 600)."
)
# libpq gives no code for a failed login, only words: (pattern, what happened, hint, whether it may pass).
_LOGIN_FAILURES = (
    (
        r"too many (clients|connections)|connection slots|no more connections",
        "has too many connections",
        "Try again shortly. Each waiting process holds one: raise max_connections, or use PgBouncer.",
        True,
    ),
    (
        r"authentication failed|no password|role .* (not exist|not permitted)",
        "refused the login",
        _PASSWORD_HINT,
        False,
    ),
    (
        r"database .* does not exist|no such database",
        "has no such database",
        f"Check the name, or create the database (createdb NAME) and then run: {command('init')}",
        False,
    ),
    (
        r"pg_hba\.conf|permission denied for database",
        "does not admit this user from here",
        "Allow this host, user and database in the server's pg_hba.conf, and check the URL's sslmode.",
        False,
    ),
    (
        r"certificate|does not support SSL",
        "cannot be reached with these TLS settings",
        "Check sslmode and sslrootcert in the URL against the server's certificate.",
        False,
    ),
    (
        r"invalid .*value|invalid port",
        "cannot be reached with these options",
        "Correct the URL or the PG* variable.",
        False,
    ),
    (
        r"starting up|shutting down|in recovery|not yet accepting",
        "is not ready",
        "It is starting or stopping: try again shortly.",
        True,
    ),
    (
        r"session is read-only",
        "cannot be reached, except as a standby",
        "Try again once the primary is back, or a standby has been promoted.",
        True,
    ),
)
# For a server that speaks another language. libpq puts two spaces after the severity of a server's message.
_FROM_THE_SERVER = re.compile(r"failed: [^\s:]+:  ")
_REFUSED_LOGIN = ("refused the login", f"{_PASSWORD_HINT} Check the database's name too.", False)
_TURNED_AWAY = (
    "refused the connection",
    "If it is starting or has too many connections, try again shortly. Else check the user and the database.",
    True,
)
_UNREACHABLE = (
    "cannot be reached",
    "Check the host and port, and that the server runs and listens there (pg_isready). "
    "In a sandbox, allow network access.",
    True,
)
_FIND_HOLDER = (
    "If it keeps happening, look in pg_stat_activity for an import, or for another program with an open "
    "transaction."
)
# By SQLSTATE, or by its class.
_HINTS = {
    "42501": "Use the role that ran inbox init, or grant this one the schema and its tables. After an "
    "upgrade of inbox, that role must run the first command. For init, a role needs "
    "CREATE on the database, or an empty schema of its own named with ?schema=NAME.",
    "25006": "Point the URL at the primary server, with a role that may write.",
    "53100": "Nothing was written. Free some space on the server's disk and run the command again.",
    "53": "Nothing was written. The server is short of resources: see its log, then run the command again.",
    "57014": "Nothing was written. Run it again; if it keeps happening, raise the role's statement_timeout.",
}


class Fault(Exception):
    """`code` is the SQLSTATE, and empty if the connection is gone or was never made."""

    def __init__(self, message: str, code: str = "", is_silence: bool = False):
        super().__init__(" ".join(message.split()))
        self.code, self.is_silence = code, is_silence

    @property
    def is_busy(self) -> bool:
        return self.code in (LOCK_NOT_AVAILABLE, _DEADLOCK)

    @property
    def is_loss(self) -> bool:
        # A pooler reports the loss of its own connection as class 08.
        return not self.code or self.code.startswith("08")


class LoginFault(Fault):
    def __init__(self, cause: Exception) -> None:
        super().__init__(str(cause))
        self._server_answered = bool(_FROM_THE_SERVER.search(str(cause)))
        self._sent_password = getattr(getattr(cause, "pgconn", None), "used_password", False)

    def explained(self) -> tuple[str, str, bool]:
        """Returns what happened, a hint, and whether the failure may pass."""
        without_names = re.sub(r'"[^"]*"|».*?«|«.*?»', '""', str(self))
        for row in _LOGIN_FAILURES:
            if re.search(row[0], without_names):
                return row[1:]
        if not self._server_answered:
            return _UNREACHABLE
        return _REFUSED_LOGIN if self._sent_password else _TURNED_AWAY


def translate(fault: Fault, name: str) -> InboxError:
    details = {"db": name}
    if fault.is_busy:
        return busy(name, _store.LOCK_TIMEOUT_SECONDS, None)
    if isinstance(fault, LoginFault):
        what, hint, may_pass = fault.explained()
        error = StorageError(f"the server of {name} {what}: {_cause(fault)}", hint, details)
        error._transient = may_pass
    elif fault.is_loss:
        hint = "Nothing was written. Check the server and the network, then run the command again."
        error = StorageError(f"lost the connection to {name}: {_cause(fault)}", hint, details)
        error._transient = True
    else:
        known = _HINTS.get(fault.code) or _HINTS.get(fault.code[:2])
        error = (StorageError if known else Damaged)(
            f"cannot use {name}: {fault}", known or RUN_DOCTOR, details
        )
    return error


def _cause(fault: Fault) -> str:
    """Returns the first failure, without libpq's preamble and advice."""
    return _ADVICE.split(_PREAMBLE.sub("", str(fault)))[0]


def busy(name: str, seconds: float, holder: LockHolder | None) -> LockBusy:
    return LockBusy(name, seconds, holder, _FIND_HOLDER)


def in_doubt(name: str) -> StorageError:
    return StorageError(
        f"the connection to {name} was lost during the commit, so the write may or may not have been made",
        f"Once the server is back, repeat the command with the same {option('idempotency_key')}, which "
        f"writes at most once. If it had no key, look first: {command('list')}",
        {"db": name, "in_doubt": True},
    )
