"""A runner's budget in dollars or tokens, against what the open runs of its queues have spent."""

from __future__ import annotations

import threading

from inbox._crew.events import News, Tone
from inbox._crew.work.base import Base
from inbox._model import Usage
from inbox._text.usage import dollars, tokens


class Budget:
    """Safe to share between threads."""

    def __init__(self, base: Base) -> None:
        self._base = base
        self._usd, self._tokens = base.settings.budget_usd, base.settings.budget_tokens
        self._lock = threading.Lock()
        # A run goes on counting after it has closed, so that the next one does not renew the budget.
        self._runs: list[str] = []
        self._since: int | None = None
        self._is_reported = self._is_tokens = False
        self.is_set = self._usd is not None or self._tokens is not None
        self._dollars_left = self._usd
        # What was used up, in words. None while there is some left.
        self.spent: str | None = None

    def refresh(self) -> None:
        if not self.is_set or self.spent:
            return
        with self._lock:
            found = self._base.session.spending(list(self._base.settings.pools), self._runs, self._since)
            self._runs, self._since = found.runs, found.since
            cost, used = found.usage.cost_usd or 0, tokens(found.usage.to_dict())
            if self._usd is not None:
                self._dollars_left = round(self._usd - cost, 6)
                if self._dollars_left <= 0:
                    self.spent = f"{dollars(cost)} of {dollars(self._usd)}"
            if self._tokens is not None and used >= self._tokens:
                self._is_tokens = True
                self.spent = f"{used:,} of {self._tokens:,} tokens"

    @property
    def share(self) -> float | None:
        """The dollars for one start. Agents tell their cost only at their end, so each gets just a part."""
        return self._dollars_left and self._dollars_left / self._base.settings.concurrency

    def ends(self, usage: Usage | None) -> bool:
        """Whether to end a running agent. One that tells what counts only at its end is left to get there."""
        return bool(self.spent and usage and (usage.output_tokens if self._is_tokens else usage.cost_usd))

    def report(self, is_work_ready: bool) -> None:
        """Tell the leaders that the budget is spent, once that holds up some work."""
        base = self._base
        if not self._is_reported:
            summary = (
                f"The budget is spent ({self.spent}), so no more work starts. "
                "To go on, start it again with a larger one."
            )
            base.patiently(lambda: base.session.pause_runner(list(base.settings.pools), "budget", summary))
            if is_work_ready:
                base.tell(News(summary, Tone.WARNING))
                self._is_reported = True
