"""Places attempts on one axis of time."""

from __future__ import annotations

from inbox._api.records import Tenure

_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400)
_MOST_TICKS = 6
_THINNEST_PERCENT = 0.4


class Timeline:
    def __init__(self, attempts: list[Tenure]) -> None:
        self.attempts = attempts
        self.started_at = attempts[0].started_at
        self._start = min(attempt.spans[0].start for attempt in attempts)
        self._length = max(max(attempt.spans[-1].end for attempt in attempts) - self._start, 1_000_000)

    def ticks(self) -> list[tuple[str, int]]:
        """Return round numbers of seconds from the start, each with its place."""
        seconds = self._length / 1e6
        days = int(seconds / _MOST_TICKS / 86400) + 1
        step = next((each for each in _STEPS if seconds / each <= _MOST_TICKS), days * 86400)
        # None at the very end, where its label would not fit.
        return [(f"{100 * at / seconds:.2f}%", at) for at in range(0, int(seconds * 0.9) + 1, step)]

    def place(self, start: int, end: int) -> tuple[str, str]:
        """Return a bar's left edge and width."""
        width = max(100 * (end - start) / self._length, _THINNEST_PERCENT)
        return f"{min(100 * (start - self._start) / self._length, 100 - width):.2f}%", f"{width:.2f}%"
