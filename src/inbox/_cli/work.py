"""`inbox work`: its flags, its signals and what it prints."""

from __future__ import annotations

import queue
import signal
import sys
import threading
import time
from typing import Any

from inbox._cli.call import Call, Undelivered, write
from inbox._errors import InvalidInput
from inbox._runner.runner import Runner
from inbox._runner.settings import settings_from
from inbox._text.safe import line

_printing = threading.Lock()


def work(call: Call) -> int:
    settings = settings_from(_options(call))
    # The worktree's name is that of the agent who works there, often the pool's own leader.
    agent = call.given_agent if settings.pools else call.agent
    if agent is None and not settings.pools:
        raise InvalidInput(
            "the runner has nowhere to take work from",
            "Pass --pool NAME, or --agent NAME for the threads that are sent to that name.",
        )
    runner = Runner(call.inbox, settings, _say, agent)
    # A handler may interrupt anything, so all it does is put its number in a queue that allows for that.
    news: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in stop_signals():
        signal.signal(number, lambda caught, _: news.put(caught))
    sources = ", ".join([f"@{runner.name}", *(f"pool:{name}" for name in settings.pools)])
    _say(line(f"taking work for {sources} from {call.inbox.db}"))
    runner.start(lambda: news.put(0))

    stopped_by = 0
    while caught := _next(news):
        if stopped_by:
            runner.hurry()
        stopped_by = stopped_by or caught
        runner.stop()
    result = runner.result()
    counts = ", ".join(f"{number} {what}" for what, number in result.counts.items() if number)
    call.report(
        result.to_dict(), line(f"{result.agent} is {result.reason}: {counts or 'it took no threads'}")
    )
    return 128 + stopped_by if stopped_by else 0


def stop_signals() -> list[int]:
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal is no reason to stop.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


def _next(news: queue.SimpleQueue[int]) -> int:
    while True:
        try:
            # A signal that lands on another thread does not end this wait, nor does any on Windows.
            return news.get(timeout=0.5)
        except queue.Empty:
            pass


def _options(call: Call) -> dict[str, Any]:
    """The options by keyword. Defaults from a file belong under what the command line gave."""
    return call.arguments


def _say(text: str) -> None:
    try:
        with _printing:
            write(sys.stderr, f"{time.strftime('%H:%M:%S')} {text}\n")
    except Undelivered:
        pass  # the work matters more than its log
