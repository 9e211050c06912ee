"""One class for each error code."""

from __future__ import annotations

from inbox._wording import next_steps, worded

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


class InboxError(Exception):
    """A refusal or a fault. `hint` says what to do next; `details` holds plain JSON values."""

    code = "internal_error"
    exit_code = 50
    # Set by a store when nothing was written and trying again is safe, so waits ride it out.
    _transient = False

    def __init__(self, message: str, hint: str = "", details: dict[str, Any] | None = None) -> None:
        message = worded(without_passwords(message))
        super().__init__(message)
        self.message = message
        self.hint = worded(hint)
        self.details: dict[str, Any] = {
            name: _without_tokens(each) if isinstance(each, str) else each
            for name, each in (details or {}).items()
        }
        self.warnings: list[Any] = []

    def to_dict(self) -> dict[str, Any]:
        """The `error` object of a JSON answer."""
        error = {"code": self.code, "message": self.message, "hint": self.hint, "details": self.details}
        return {**error, "next": steps} if (steps := next_steps(self.hint)) else error


class NoMatchingWork(InboxError):
    """Nothing was found, or a wait ended without a match. Never a fault."""

    code = "no_matching_work"
    exit_code = 10


class WorkFailed(InboxError):
    """An awaited thread failed, was cancelled or can never start."""

    code = "work_failed"
    exit_code = 11


class LeaseConflict(InboxError):
    """The caller lacks the active lease, or may not take it."""

    code = "lease_conflict"
    exit_code = 20


class InvalidInput(InboxError):
    """A usage error, a bad value, an unreadable file or a limit passed."""

    code = "invalid_input"
    exit_code = 30


class NoName(InvalidInput):
    """The command needs an agent's name, and has none."""


class InvalidState(InboxError):
    """The thread's status forbids it."""

    code = "invalid_state"
    exit_code = 30


class ChangesNeeded(InvalidState):
    """Asks the caller's side to repeat `done` with what its checkout changed since `details["since"]`."""

    code = "changes_needed"


class UnreadMessages(InboxError):
    """`done` met an instruction or an answer that the holder had not read; it is in `details["messages"]`."""

    code = "unread_messages"
    exit_code = 30


class NotFound(InboxError):
    """No such database, thread, message or artifact."""

    code = "not_found"
    exit_code = 40


class NoInbox(NotFound):
    """The database itself is missing."""


class Unauthorized(InboxError):
    """The server got no token, or one that it does not accept."""

    code = "unauthorized"
    exit_code = 60


class Forbidden(InboxError):
    """The token's role does not allow it."""

    code = "forbidden"
    exit_code = 60


class StorageBusy(InboxError):
    """The write lock was not free in time. Nothing was written."""

    code = "storage_busy"
    _transient = True


class StorageError(InboxError):
    """The database cannot be reached, read or written."""

    code = "storage_error"


class InternalError(InboxError):
    """A bug in inbox."""


class Undelivered(Exception):
    """The answer could not be written."""

    # What the command did all the same, so that nobody repeats it.
    outcome: str | None = None

    def __init__(self, cause: Exception | None) -> None:
        self.cause = cause


def internal_error(cause: BaseException) -> InternalError:
    if isinstance(cause, MemoryError):
        return InternalError(
            "there is too little memory for this", "Ask for less at a time, or free some memory."
        )
    return InternalError(
        f"unexpected {type(cause).__name__}: {cause}",
        "This is a bug in inbox. Run it again with INBOX_DEBUG=1 and report the traceback.",
    )


def missing_extra(extra: str, purpose: str) -> tuple[str, str]:
    """The message and hint for an optional part that is not installed."""
    return (
        f"{purpose} needs the [{extra}] extra, which is not installed",
        f'In a clone of inbox-coord, run: pip install ".[{extra}]", or if you installed with pipx: '
        f'pipx install --force ".[{extra}]"',
    )


def without_passwords(text: str) -> str:
    """Errors repeat what they were given, and a database's URL may have been given in the wrong place."""
    text = _without_tokens(text)
    if "@" not in text and "password" not in text:
        return text
    import re

    return re.sub(r"(?i)(\w:/+[^\s:/@]*:)\S+(?=@)|(password ?= ?)[^\s&]+", r"\1\2***", text)


def _without_tokens(text: str) -> str:
    if "inbox_" not in text:
        return text
    import re

    return re.sub(r"inbox_[0-9a-f]{40,}", "inbox_***", text)


def quoted(value: object) -> str:
    """A caller's value, short and printable enough to stand in a message."""
    text = without_passwords(repr(value))
    return text if len(text) <= 80 else text[:77] + "..."


def nearest(word: str, known: Iterable[str], cutoff: float = 0.6) -> list[str]:
    """Up to three likely meanings of a mistyped word, best first."""
    candidates = list(known)
    if not candidates:
        return []
    from difflib import get_close_matches

    return get_close_matches(word[:200], candidates, 3, cutoff)
