"""What the commands that run until they are stopped share: a log that never holds them up, and signals."""

from __future__ import annotations

import os
import queue
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

_MOST_WAITING_LINES = 10_000
# How long a stream may take nothing before it is given up.
_PATIENCE_SECONDS = 3.0
_M_ARENA_MAX = -8


class Service(Protocol):
    def start(self, on_end: Callable[[], None]) -> None: ...
    def stop(self) -> None: ...
    def hurry(self) -> None: ...


class Output(Protocol):
    def flush(self) -> None: ...


class Log:
    """Lines for stderr, each with the time. If nobody reads them, they are dropped."""

    def __init__(self) -> None:
        _spare_address_space()  # before the process's first thread, which this is
        self._lines: queue.Queue[str] = queue.Queue(_MOST_WAITING_LINES)
        self._written_at = time.monotonic()
        threading.Thread(target=self._write, daemon=True).start()

    def say(self, text: str) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(f"{time.strftime('%H:%M:%S')} {text}\n")

    def _write(self) -> None:
        while True:
            text = self._lines.get()
            # Past Python's buffer, whose lock a stuck write would keep from everyone else.
            with suppress(OSError, ValueError, AttributeError):
                data = text.encode(sys.stderr.encoding, "backslashreplace")
                while data:
                    data = data[os.write(sys.stderr.fileno(), data) :]
            self._written_at = time.monotonic()
            self._lines.task_done()

    def flush(self) -> None:
        self._written_at = time.monotonic()
        while self._lines.unfinished_tasks and time.monotonic() - self._written_at < _PATIENCE_SECONDS:
            time.sleep(0.002)


def _spare_address_space() -> None:
    """glibc reserves 64 MB for each thread's heap, so under `ulimit -v` only a few threads could start."""
    if sys.platform == "linux":
        import resource

        if resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY:
            with suppress(ImportError, AttributeError):
                import ctypes

                ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def stop_signals() -> list[int]:
    numbers: list[int] = [signal.SIGINT, signal.SIGTERM]
    # Under nohup, a closed terminal is no reason to stop.
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    return numbers


def serve(service: Service, log: Output) -> int:
    """Run the service to its end. Returns 0, or 128 plus the signal that stopped it. Another hurries it."""
    # A handler may interrupt anything, so all it does is put its number in a queue that allows for that.
    news: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in stop_signals():
        signal.signal(number, lambda caught, _: news.put(caught))
    service.start(lambda: news.put(0))
    stopped_by = 0
    while caught := _next(news):
        (service.hurry if stopped_by else service.stop)()
        stopped_by = stopped_by or caught
    log.flush()

    def exit_if_stuck() -> None:
        caught = stopped_by or news.get()
        time.sleep(_PATIENCE_SECONDS)
        os._exit(128 + caught)

    # The answer that is printed next may meet the same full pipe.
    threading.Thread(target=exit_if_stuck, daemon=True).start()
    return 128 + stopped_by if stopped_by else 0


def _next(news: queue.SimpleQueue[int]) -> int:
    while True:
        # A signal that lands on another thread does not end this wait, nor does any on Windows.
        with suppress(queue.Empty):
            return news.get(timeout=0.5)
