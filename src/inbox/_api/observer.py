"""The queries of someone who oversees a team. None of them marks anything read."""

from __future__ import annotations

from collections.abc import Sequence

from inbox._api.session import Session
from inbox._model import Event, Thread
from inbox._rules.reports import history, runs
from inbox._rules.reports import threads as browsing
from inbox._rules.reports.history import Attempt, Conversation, Relations
from inbox._rules.reports.runs import Run, RunDetail
from inbox._rules.reports.threads import Filter, Listing

__all__ = ["Attempt", "Conversation", "Filter", "Listing", "Observer", "Relations", "Run", "RunDetail"]


class Observer(Session):
    def latest_event_id(self) -> int:
        return self._context.read(lambda view: view.last_event_id)

    def attention_counts(self, failed_after: int = 0) -> dict[str, int]:
        """By reason. Failures count if they came after that many microseconds since 1970."""
        return self._context.read(lambda view: browsing.attention_counts(view, failed_after))

    def recent_events(self, limit: int) -> list[tuple[Event, str | None]]:
        return self._context.read(lambda view: browsing.recent_events(view, limit))

    def names(self, kind: str) -> list[str]:
        """Of each `agent`, `pool` or `run`, as far as they fit a menu."""
        if kind == "run":
            return self._context.read(lambda view: runs.run_ids(view, 100))
        return self._context.read(lambda view: browsing.names(view, kind))

    def threads(self, thread_ids: Sequence[str]) -> list[Thread]:
        return self._context.read(lambda view: view.records(view.threads_by_id(thread_ids)))

    def listing(self, wanted: Filter, statuses: Sequence[str], limit: int, offset: int = 0) -> Listing:
        if wanted.text:
            self._context.store.prepare_search()
        return self._context.read(lambda view: browsing.listing(view, wanted, statuses, limit, offset))

    def conversation(self, thread_id: str, last: int, cut_after: int) -> Conversation:
        return self._context.read(lambda view: history.conversation(view, thread_id, last, cut_after))

    def relations(self, thread: Thread) -> Relations:
        return self._context.read(lambda view: history.relations(view, thread))

    def attempts(self, thread_id: str) -> list[Attempt]:
        return self._context.read(lambda view: history.attempts(view, [thread_id])[thread_id])

    def runs(self, limit: int, offset: int = 0) -> list[Run]:
        return self._context.read(lambda view: runs.summaries(view, runs.run_ids(view, limit, offset)))

    def run(self, run_id: str, most_drawn: int, limit: int, offset: int = 0) -> RunDetail:
        return self._context.read(lambda view: runs.detail(view, run_id, most_drawn, limit, offset))
