"""Splits a postgresql:// URL into what libpq gets, the inbox's schema, and a name that is safe to show.

No error here repeats any of the URL: in a malformed one, any part may be a piece of the password.
"""

from __future__ import annotations

import re
from typing import NamedTuple
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict

from inbox._errors import InvalidInput

DEFAULT_SCHEMA = "inbox"
# Divided as libpq does it, which differs from urllib where a password holds `?` or `#`.
_PARTS = re.compile(r"(\w+://)(?:([^:@/]*)(:[^@/]*)?@)?([^?]*)(?:\?(.*))?", re.DOTALL)
_SCHEMA = re.compile(r"(?!pg_)[A-Za-z0-9_-]{1,63}")
_SECRET_OPTION = re.compile(r"password|secret|scram_\w+_key")


class Address(NamedTuple):
    url: str  # for libpq; may hold the password
    schema: str
    name: str

    def __repr__(self) -> str:
        return f"Address({self.name!r})"


def parse(target: str) -> Address:
    parts = _PARTS.fullmatch(target)
    if parts is None or "@" in parts[4] or "\0" in target:
        raise _malformed()
    scheme, user, password, place, query = parts.groups()
    options = [(unquote(each.partition("=")[0]), each) for each in (query or "").split("&") if each]

    def joined(secret: str, kept: list[str]) -> str:
        login = f"{user}{secret}@" if user or secret else ""
        return f"{scheme.lower()}{login}{place}{'?' if kept else ''}{'&'.join(kept)}"

    url = joined(password or "", [option for key, option in options if key != "schema"])
    try:
        ports = str(conninfo_to_dict(url).get("port", ""))
    except (psycopg.Error, UnicodeError):
        raise _malformed() from None
    if not re.fullmatch(r"[0-9,]*", ports):
        raise _malformed()
    schemas = [unquote(option.partition("=")[2]) for key, option in options if key == "schema"]
    if len(schemas) > 1 or not all(map(_SCHEMA.fullmatch, schemas)):
        raise InvalidInput(
            "the URL's schema must be one name of 1 to 63 letters, digits, _ or -, not starting with pg_",
            "For example: postgresql://USER@HOST/DATABASE?schema=team_a",
        )
    name = joined("", [option for key, option in options if not _SECRET_OPTION.search(key)])
    return Address(url, schemas[0] if schemas else DEFAULT_SCHEMA, name)


def _malformed() -> InvalidInput:
    return InvalidInput(
        "the PostgreSQL URL is malformed, or has an option that libpq does not know",
        "Write it as postgresql://USER@HOST:PORT/DATABASE?schema=NAME&sslmode=MODE. Percent-encode @, /, & "
        "and % in a password, or put the password in PGPASSWORD or ~/.pgpass.",
    )
