"""What the commands that run until they are stopped share: a log that never holds them up, and signals."""

from __future__ import annotations

import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Protocol

from inbox._crew.events import Named, News, Tone
from inbox._crew.service import Service
from inbox._git.command import give_up_on_remotes
from inbox._text.records import thread_name
from inbox._text.safe import block, line

_LINE_BYTES = 4000
_MOST_WAITING_LINES = 10_000
# How long a stream may take nothing before it is given up.
_PATIENCE_SECONDS = 3.0


class Output(Protocol):
    def flush(self) -> None: ...


def label(thread: Named, by_key: bool) -> str:
    return (
        line(thread.key, 64)
        if by_key and thread.key
        else thread_name({"thread_id": thread.thread_id, "key": thread.key})
    )


def words(news: News) -> str:
    """Its text and its output, safe to print."""
    text = ("warning: " if news.tone is Tone.WARNING else "") + line(news.text, _LINE_BYTES)
    return f"{text}\n{block(news.output)}".rstrip()


class Log:
    """Lines for stderr, each with the time. If nobody reads them, they are dropped."""

    def __init__(self, by_key: bool = False) -> None:
        """With `by_key`, a thread that has a key is called by that alone."""
        self._by_key = by_key
        self._lines: queue.Queue[str] = queue.Queue(_MOST_WAITING_LINES)
        self._written_at = time.monotonic()
        threading.Thread(target=self._write, daemon=True).start()

    def tell(self, news: News) -> None:
        name = f"{label(news.about, self._by_key)} " if news.about else ""
        self.say(name + words(news))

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

    close = flush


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
        if stopped_by:
            service.hurry()
            give_up_on_remotes()
        else:
            service.stop()
            service.tell(News("stopping. Interrupt it again to wait for nothing."))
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
