"""Chooses the back end for a path or a URL."""

from __future__ import annotations

from inbox._errors import InvalidInput, missing_extra
from inbox._store import Store

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._store.upkeep import Upkeep


def open_store(target: str | None) -> Store:
    """Returns the store for a path or URL; without one, for the working directory's database."""
    if target and target.lower().startswith(("postgresql://", "postgres://")):
        try:
            import psycopg  # noqa: F401
        except ImportError:
            raise InvalidInput(*missing_extra("postgres", "PostgreSQL")) from None
        from inbox._store.postgres.store import PostgresStore

        return PostgresStore(target)
    from inbox._store.sqlite.locate import database_path
    from inbox._store.sqlite.store import SqliteStore

    return SqliteStore(database_path(target))


def upkeep_of(store: Store) -> Upkeep:
    from inbox._store.sqlite.store import SqliteStore

    if isinstance(store, SqliteStore):
        from inbox._store.sqlite.upkeep import SqliteUpkeep

        return SqliteUpkeep(store)
    from inbox._store.postgres.store import PostgresStore
    from inbox._store.postgres.upkeep import PostgresUpkeep

    assert isinstance(store, PostgresStore)
    return PostgresUpkeep(store)
