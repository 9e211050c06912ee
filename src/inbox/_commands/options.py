"""Options that several commands share."""

from __future__ import annotations

from inbox._commands import Option
from inbox._model import DEFAULT_LIMIT, DEFAULT_TIMEOUT_SECONDS

THREAD = Option("--thread", "ID", "The thread: its key, or its id or the start of that", required=True)
HELD_THREAD = Option("--thread", "ID", "The thread you hold", required=True, env="INBOX_THREAD")
LEASE_TOKEN = Option(
    "--lease-token", "TOKEN", "Act only for the claim that gave this token", env="INBOX_LEASE_TOKEN"
)
ENCODING = Option("--encoding", "NAME", "The files' encoding, such as gbk", default="UTF-8, or by their BOM")
IDEMPOTENCY_KEY = Option("--idempotency-key", "KEY", "Makes repeating this command harmless")
CONTENT = (
    Option("--summary", "TEXT", "The message in one line", default="the body's first line"),
    Option("--body", "TEXT", "The message in full"),
    Option("--body-file", "FILE", "Take the body from a file; - is stdin", "file"),
    Option("--payload-json", "JSON", "Structured data to go with it"),
    Option("--payload-file", "FILE", "Take the payload from a file; - is stdin", "file"),
    Option("--artifact", "FILE", "A file to store with it, or a URL to refer to", "files"),
    Option(
        "--artifact-kind", "KIND", "A label, once for all artifacts or once each", "texts", default="file"
    ),
    ENCODING,
    IDEMPOTENCY_KEY,
)
TIMEOUT = Option(
    "--timeout-seconds",
    "S",
    "How long to wait; 0 looks once, inf never ends",
    "number",
    default=DEFAULT_TIMEOUT_SECONDS,
)
OPTIONAL_TIMEOUT = Option("--timeout-seconds", "S", "Wait this long; inf never ends", "number")
LIMIT = Option("--limit", "N", "How many at most", "int", default=DEFAULT_LIMIT)
MY_POOLS = Option("--pool", "NAME", "Also the unclaimed threads of these pools", "list", env="INBOX_POOL")
REASON = Option("--reason", "TEXT", "Why, in one line")
BACKLOG = (
    Option(
        "--from",
        "FORMAT",
        "Read another tool's backlog",
        choices=("markdown", "beads", "github", "taskmaster", "ralph"),
        default="markdown for a .md file",
        keyword="from_format",
    ),
    Option("--tag", "NAME", "Which of Task Master's tags", default="master"),
    Option("--pool", "NAME", "The pool for tasks that name no recipient"),
)
