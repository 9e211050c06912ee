"""The schema, as numbered migrations that both databases run.

A released migration never changes: append another and raise `SCHEMA_VERSION`.
`{rowid}`, `{bytes}` and `{keyed}` stand for what the dialects spell differently.
"""

from __future__ import annotations

from collections.abc import Callable

from inbox._errors import StorageError
from inbox._store.schema import v1, v2, v3

MIGRATIONS = [v1.SQL, v2.SQL, v3.SQL]


def migrate(run: Callable[[str], object], version: int, dialect: dict[str, str]) -> int:
    """Apply what follows `version`, inside the caller's transaction and lock. Returns the new version."""
    for script in MIGRATIONS[version:]:
        # SQLite parses its schema at every start, so comments and indentation are left out.
        lines = (line.strip() for line in script.format(**dialect).splitlines())
        for statement in " ".join(line for line in lines if not line.startswith("--")).split(";"):
            if statement.strip():
                run(statement)
    return len(MIGRATIONS)


def too_new(name: str, version: int) -> StorageError:
    return StorageError(
        f"{name} has schema version {version}, but this release of inbox knows only up to {len(MIGRATIONS)}",
        "Upgrade inbox here to the release that wrote it. The database was left untouched.",
        {"db": name, "schema_version": version},
    )
