"""`doctor`: every check, each with its remedy. A check that cannot run is a finding, not a crash."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from inbox import _store
from inbox._core.context import Context
from inbox._core.rows import timestamp
from inbox._core.view import View
from inbox._errors import InboxError, NotFound
from inbox._model import STATUSES, Result
from inbox._store import CHEAP_WRITE, READ, Transaction
from inbox._store.errors import Damaged, LockBusy
from inbox._store.open import upkeep_of
from inbox._store.upkeep import BROKEN, OK, WARNING, Diagnosis, finding
from inbox._upkeep import invariants, paging

_CLOCK_SLACK = 60 * 1_000_000
_RESTORE = (
    "Keep a copy of the database, and restore your latest export into a new inbox. Without one, run "
    "inbox export, correct the records named here, and import the file. If no other program changed the "
    "database, report a bug."
)


class DoctorResult(Result):
    db: str
    exists: bool
    findings: list[Diagnosis]


def doctor(context: Context) -> DoctorResult:
    store, upkeep = context.store, upkeep_of(context.store)
    result = DoctorResult(db=store.name, exists=True, findings=[])

    def in_snapshot(check: Callable[[View], Diagnosis]) -> Callable[[], Diagnosis]:
        def look(tx: Transaction) -> Diagnosis:
            upkeep.allow_long(tx)
            return check(View(tx, None))

        return lambda: store.transact(READ, look)

    def database() -> Diagnosis:
        try:
            return in_snapshot(_database)()
        except NotFound:
            result.exists = False
            raise

    # Before the database is opened, which may fold the log into it.
    surroundings = list(upkeep.surroundings())
    result.findings += [_attempt("database", database, upkeep.salvage), *surroundings]
    if result.findings[0].status == OK:
        checks = {
            "writing": lambda: _writing(context),
            **upkeep.health(),
            "invariants": in_snapshot(_invariants),
            "artifacts": in_snapshot(_artifacts),
            "clock": in_snapshot(_clock),
        }
        for name, check in checks.items():
            result.findings.append(_attempt(name, check, upkeep.salvage))
            if (name, result.findings[-1].status) == ("layout", BROKEN):
                break  # without their indexes, the other checks could take hours
    return result


def doctor_of_server(url: str, ask: Callable[[], object]) -> DoctorResult:
    """Checks only that the server answers, since the database is out of reach."""

    def server() -> Diagnosis:
        ask()
        return finding("server", OK, "it answers and accepts the token; check its database where it runs")

    return DoctorResult(db=url, exists=True, findings=[_attempt("server", server, "")])


def _attempt(name: str, check: Callable[[], Diagnosis], salvage: str) -> Diagnosis:
    try:
        return check()
    except Damaged as error:
        return finding(name, BROKEN, error.message, salvage)
    except LockBusy as error:
        return finding(name, BROKEN, error.message, error.remedy)
    except InboxError as error:
        return finding(name, BROKEN, error.message, error.hint)
    except (TypeError, ValueError, OverflowError) as error:
        return finding(name, BROKEN, f"a stored value is of the wrong type: {error}", salvage)


def _database(view: View) -> Diagnosis:
    threads = sum(view.tx.state[status] for status in STATUSES)
    message = (
        f"schema version {_store.SCHEMA_VERSION}, {threads} thread(s), latest event {view.last_event_id}"
    )
    return finding("database", OK, message)


def _writing(context: Context) -> Diagnosis:
    context.store.transact(CHEAP_WRITE, lambda tx: tx.run("UPDATE inbox_state SET id = id WHERE id = 0"))
    return finding("writing", OK, "the write lock can be taken")


def _invariants(view: View) -> Diagnosis:
    counters, rules = invariants.wrong_counters(view), invariants.broken_rules(view)
    if not counters and not rules:
        return finding("invariants", OK, "leases, events, cursors and counters agree")
    recount = "Nothing is lost. Move to a new inbox with inbox export and inbox import, which counts afresh."
    return finding("invariants", BROKEN, "; ".join(rules + counters), _RESTORE if rules else recount)


def _artifacts(view: View) -> Diagnosis:
    stored, damaged, example = 0, 0, ""
    for sha256, content in paging.blobs(view):
        stored += 1
        if hashlib.sha256(content).hexdigest() != sha256:
            damaged, example = damaged + 1, sha256
        del content  # before the next one is loaded
    if not damaged:
        return finding("artifacts", OK, f"{stored} stored file(s) match their hashes")
    user = view.one("SELECT artifact_id FROM artifacts WHERE sha256 = ? LIMIT 1", (example,))
    example = user["artifact_id"] if user else example
    message = f"{damaged} stored file(s) do not match their hashes, such as {example}"
    return finding("artifacts", BROKEN, message, _RESTORE)


def _clock(view: View) -> Diagnosis:
    latest = view.one("SELECT created_at FROM events ORDER BY event_id DESC LIMIT 1")
    if latest and latest["created_at"] > view.now + _CLOCK_SLACK:
        return finding(
            "clock",
            WARNING,
            f"it is {timestamp(view.now)}, but the latest event is dated {timestamp(latest['created_at'])}",
            "Set the clock of the database's machine. Leases taken before it went back last longer.",
        )
    return finding("clock", OK, "it is not behind the latest event")
