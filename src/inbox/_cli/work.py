"""`inbox work`: its flags, its signals and what it prints."""

from __future__ import annotations

import os
import queue
import signal
import sys
import threading
import time

from inbox._api.session import Session
from inbox._cli.call import Call, Undelivered, write
from inbox._commands.runner import BRIEF_FORMATS, RUNNER_LEASE_SECONDS
from inbox._errors import InvalidInput
from inbox._input.values import choice, count, lease_length, names
from inbox._runner.runner import Runner
from inbox._runner.shift import Settings, Shift
from inbox._text.safe import line

_MOST_AT_ONCE = 1000
_SHORTEST_LEASE_SECONDS = 0.5
_printing = threading.Lock()


def work(call: Call) -> int:
    settings = _settings(call)
    # The worktree's name is that of the agent who works there, often the pool's own leader.
    agent = call.given_agent if settings.pools else call.agent
    if agent is None and not settings.pools:
        raise InvalidInput(
            "the runner has nowhere to take work from",
            "Pass --pool NAME, or --agent NAME for the threads that are sent to that name.",
        )
    inbox = Session(call.inbox, agent=agent or f"runner-{os.urandom(3).hex()}", is_runner=True)
    shift = Shift(inbox, settings, _say)
    runner = Runner(shift)
    # A handler may interrupt anything, so all it does is put its number in a queue that allows for that.
    news: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in stop_signals():
        signal.signal(number, lambda caught, _: news.put(caught))
    sources = ", ".join([f"@{inbox.agent}", *(f"pool:{name}" for name in settings.pools)])
    _say(line(f"taking work for {sources} from {inbox.db}"))
    threading.Thread(target=runner.run, args=[lambda: news.put(0)], daemon=True).start()

    stopped_by = 0
    while caught := _next(news):
        if stopped_by:
            shift.hurry.set()
        stopped_by = stopped_by or caught
        runner.stop()
    if runner.fault:
        raise runner.fault
    counts = ", ".join(f"{number} {what}" for what, number in runner.counts.items() if number)
    call.report(
        {"agent": inbox.agent, "reason": runner.reason, "counts": runner.counts},
        line(f"{inbox.agent} is {runner.reason}: {counts or 'it took no threads'}"),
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


def _settings(call: Call) -> Settings:
    given = call.arguments
    timeout = given.get("task_timeout_seconds", float("inf"))
    if not timeout > 0:
        raise InvalidInput(
            f"--task-timeout-seconds cannot be {timeout:g}", "Pass more than 0, or leave it out for no limit."
        )
    lease = lease_length(given.get("lease_seconds", RUNNER_LEASE_SECONDS)) / 1e6
    if lease < _SHORTEST_LEASE_SECONDS:
        raise InvalidInput(
            f"--lease-seconds {lease:g} is too short to keep alive",
            f"Pass {_SHORTEST_LEASE_SECONDS} or more.",
        )
    return Settings(
        command=given["command"],
        pools=names(given.get("pool"), "pool"),
        concurrency=count(given.get("concurrency", 1), "concurrency", most=_MOST_AT_ONCE),
        until_idle=given.get("until_idle", False),
        task_timeout_seconds=timeout,
        lease_seconds=lease,
        json_brief=choice(given.get("brief", "markdown"), "brief", BRIEF_FORMATS) == "json",
        worktree=given.get("worktree", False),
    )


def _say(text: str) -> None:
    try:
        with _printing:
            write(sys.stderr, f"{time.strftime('%H:%M:%S')} {text}\n")
    except Undelivered:
        pass  # the work matters more than its log
