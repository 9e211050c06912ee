"""The least that SQLite can do: one table, a durable insert, and a reader that polls every millisecond."""

from __future__ import annotations

import sqlite3
import time
from pathlib import Path

from benchmarks.measuring import TEXT


class BareQueue:
    def __init__(self, path: Path) -> None:
        self._db = sqlite3.connect(path, isolation_level=None, timeout=15)
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        self._db.execute("PRAGMA fullfsync = ON")  # as inbox does; it matters only on macOS
        self._db.execute("CREATE TABLE IF NOT EXISTS messages (id INTEGER PRIMARY KEY, body TEXT)")
        self._seen = self._version()

    def _version(self) -> int:
        return self._db.execute("PRAGMA data_version").fetchone()[0]

    def write(self) -> None:
        self._db.execute("INSERT INTO messages (body) VALUES (?)", (TEXT,))

    def prepare(self) -> None:
        self._seen = self._version()

    def wait(self, seconds: float) -> float | None:
        """When the new row was in hand, or None if none came."""
        deadline = time.monotonic() + seconds
        while self._version() == self._seen:
            if time.monotonic() >= deadline:
                return None
            time.sleep(0.001)
        self._db.execute("SELECT * FROM messages ORDER BY id DESC LIMIT 1").fetchall()
        return time.monotonic()

    def close(self) -> None:
        self._db.close()
