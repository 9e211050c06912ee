"""Three ways to break inbox, each of which the other tests must notice.

`patch` is whatever has a `setattr`: a `MonkeyPatch`, or `builtins` in a process that stays broken.
"""

from inbox._core import transitions
from inbox._store.postgres import transaction
from inbox._store.postgres.store import PostgresStore
from inbox._store.sqlite import connection as sqlite
from inbox._store.sqlite.store import SqliteStore


def around_work(patch, wrapper):
    """Runs `wrapper(work, tx)` in place of the work of each transaction."""

    def wrapped(transact):
        return lambda store, mode, work: transact(store, mode, lambda tx: wrapper(work, tx))

    for kind in (SqliteStore, PostgresStore):
        patch.setattr(kind, "transact", wrapped(kind.transact))


def break_lock(patch):
    """Writers no longer take turns."""
    patch.setattr(sqlite.Connection, "begin_write", lambda connection, *_: connection.db.execute("BEGIN"))
    patch.setattr(transaction, "LOCK", "SELECT 1")


def break_lease_check(patch):
    """Anyone may write as the holder of a held thread."""
    require_lease = transitions.require_lease
    patch.setattr(
        transitions,
        "require_lease",
        lambda change, thread, token: thread.holder or require_lease(change, thread, token),
    )


def break_waking(patch):
    """Writers tell no one."""

    def silent(work, tx):
        tx.topics = _Forgetful()
        return work(tx)

    around_work(patch, silent)


class _Forgetful(set):
    def add(self, *topics):
        pass

    update = add
