"""The SQLite back end."""

import os

# Outside a repository, an inbox is known by a link. `early` says why.
KNOWN_PATH = os.path.join(".inbox", "inbox.db")
LINK_TARGET = os.path.join("store", ".git", "inbox.db")
SHELTERED_PATH = os.path.join(".inbox", LINK_TARGET)


def known_path(real: str) -> str:
    """The link to a sheltered database, or else the path itself."""
    return real.replace(SHELTERED_PATH, KNOWN_PATH)
