"""Chooses the back end for a path or a URL."""

from __future__ import annotations

from inbox._store import Store


def open_store(target: str | None) -> Store:
    """The store for a path or URL; without one, for the database that belongs to the working directory."""
    if target and target.lower().startswith(("postgresql://", "postgres://")):
        from inbox._store.postgres.open import open_postgres

        return open_postgres(target)
    from inbox._store.sqlite.locate import database_path
    from inbox._store.sqlite.store import SqliteStore

    return SqliteStore(database_path(target))
