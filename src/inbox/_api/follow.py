"""Following the event log, as one `watch` after another."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from inbox._api.door import Backend
from inbox._errors import InboxError, NoMatchingWork
from inbox._input import values
from inbox._results import WatchResult

_RETRY_SECONDS = 0.25


def follow(
    backend: Backend, after_event: int | None, timeout_seconds: float, filters: dict[str, Any]
) -> Iterator[WatchResult]:
    deadline = time.monotonic() + values.timeout(timeout_seconds)
    has_begun = False
    while not backend.stopped:
        left = max(deadline - time.monotonic(), 0)
        try:
            batch = backend.call("watch", {**filters, "after_event": after_event, "timeout_seconds": left})
        except NoMatchingWork:
            return
        except InboxError as error:
            # An outage between two batches is ridden out, like one during a wait.
            if not (has_begun and error._transient and time.monotonic() < deadline):
                raise
            time.sleep(_RETRY_SECONDS)
            continue
        has_begun = True
        after_event = batch.next_event_id
        yield batch
