"""The LISTEN channels that stand for topics, and the statements that listen and notify.

The server wakes every listening process for a notification on any channel, so with many waiters each one is
costly. A listener therefore also holds a shared advisory lock for each of its channels, and a writer notifies
only the channels that it finds locked.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable

from inbox._store import topic_code
from inbox._store.postgres.connection import Statement, client_name

# A notification travels with its commit, and a listener looks again whenever it has lost its connection. So
# waiters poll seldom, which spares the server, and are woken if a lease or a backoff would end unnoticed.
SAFETY_POLL_SECONDS = 10.0
# Every listener's topic. A write with more than `_MOST_TOPICS` topics notifies this one in their place.
EVERYONE = "everyone"
_MOST_TOPICS = 100
# The server has room for about 64 locks a connection. With more channels, a listener holds only the lock of
# this topic, which asks for every notification.
_NOTIFY_ALWAYS = "notify always"
_MOST_LOCKS = 32
_PREFIX = "inbox:"
_KEYS = "unnest(CAST(string_to_array(?, ' ') AS BIGINT[])) AS key"
_IS_LOCKED = "CASE WHEN pg_try_advisory_lock({0}) THEN NOT pg_advisory_unlock({0}) ELSE true END"
_NOTIFY = (
    f"SELECT COUNT(pg_notify('{_PREFIX}' || key, '')) FROM (SELECT key FROM {_KEYS} UNION ALL "
    'SELECT ? WHERE (SELECT MIN(due_at) FROM "{}".threads WHERE due_at IS NOT NULL) < ?) AS keys'
)
_IF_LOCKED = (
    f", (SELECT {_IS_LOCKED.format('a.lock')} AS always FROM (SELECT ? AS lock) a) b "
    f"WHERE always OR {_IS_LOCKED.format('key')}"
)
STOP_LISTENING = ("UNLISTEN *", "SELECT pg_advisory_unlock_all()", "RESET application_name")


def key(schema: str, topic: str) -> int:
    """Returns the number that names both the topic's channel and its advisory lock."""
    return (int(topic_code(schema), 16) % 2**31) << 32 | int(topic_code(topic), 16)


def keys_of(names: Iterable[str]) -> set[int]:
    return {int(name.removeprefix(_PREFIX)) for name in names}


def waiter_prefix(schema: str) -> str:
    """Returns how the name of a waiting process begins in pg_stat_activity."""
    return f"inbox waiting on {schema[:24]} "


def notify(
    schema: str, topics: Collection[str], is_listening: bool, now: int, next_due: int | None
) -> Statement:
    """Returns the statement to run after a commit. `next_due` is as the transaction found it."""
    keys = _listed(key(schema, topic) for topic in (topics if len(topics) <= _MOST_TOPICS else [EVERYONE]))
    next_poll = now + round(SAFETY_POLL_SECONDS * 1e6)
    sql, values = _NOTIFY.format(schema), (keys, key(schema, EVERYONE), min(next_poll, next_due or next_poll))
    # A connection that listens cannot see its own locks.
    return (sql, values) if is_listening else (sql + _IF_LOCKED, (*values, key(schema, _NOTIFY_ALWAYS)))


def change(schema: str, before: set[int], wanted: set[int]) -> list[Statement]:
    """Returns the statements that take a connection from the channels `before` to those `wanted`."""
    held, needed = (
        each if len(each) <= _MOST_LOCKS else {key(schema, _NOTIFY_ALWAYS)} for each in (before, wanted)
    )
    name = waiter_prefix(schema) + client_name().removeprefix("inbox ")
    return [
        *((f'LISTEN "{_PREFIX}{each}"', ()) for each in wanted - before),
        *((f'UNLISTEN "{_PREFIX}{each}"', ()) for each in before - wanted),
        (f"SELECT COUNT(pg_advisory_lock_shared(key)) FROM {_KEYS}", (_listed(needed - held),)),
        (f"SELECT COUNT(pg_advisory_unlock_shared(key)) FROM {_KEYS}", (_listed(held - needed),)),
        ("SELECT set_config('application_name', ?, false)", (name[:63],)),
    ]


def _listed(keys: Iterable[int]) -> str:
    return " ".join(map(str, keys))
