"""What a fault becomes over HTTP, on the board and on the server alike."""

from __future__ import annotations

import os
import traceback

from inbox._errors import InboxError, internal_error

STATUSES = {
    "no_matching_work": 200,
    "invalid_input": 400,
    "unauthorized": 401,
    "forbidden": 403,
    "not_found": 404,
    **dict.fromkeys(
        ("work_failed", "lease_conflict", "invalid_state", "unread_messages", "changes_needed"), 409
    ),
    "internal_error": 500,
    **dict.fromkeys(("storage_busy", "storage_error"), 503),
}


def as_refusal(fault: Exception) -> InboxError:
    if isinstance(fault, InboxError):
        return fault
    if os.environ.get("INBOX_DEBUG") == "1":
        traceback.print_exception(fault)
    return internal_error(fault)


def status_of(error: InboxError) -> int:
    return int(error.details.get("http_status") or STATUSES.get(error.code, 409))
