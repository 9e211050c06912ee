"""What `inbox run` needs beyond `Session`."""

from __future__ import annotations

from inbox._api.door import method
from inbox._api.runner import RunnerSession
from inbox._rules.views import progress as run
from inbox._rules.views.progress import Group, Progress

__all__ = ["Group", "Progress", "RunSession"]


class RunSession(RunnerSession):
    run_progress = method(lambda: run.run_progress)
    take_over = method(lambda: run.take_over)
