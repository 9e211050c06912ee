"""The way in to the PostgreSQL back end, which needs an extra."""

from __future__ import annotations

from inbox._errors import InvalidInput, missing_extra
from inbox._store import Store


def open_postgres(target: str) -> Store:
    try:
        import psycopg  # noqa: F401
    except ImportError:
        raise InvalidInput(*missing_extra("postgres", "PostgreSQL")) from None
    from inbox._store.postgres.store import PostgresStore

    return PostgresStore(target)
