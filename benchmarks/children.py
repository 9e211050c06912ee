"""Contestants that need processes of their own: an object that lives in a child and is called through a pipe.

Times cross the pipe as `time.monotonic()`, which all processes of a machine share.
"""

from __future__ import annotations

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from multiprocessing.connection import Connection
from typing import Any

_PATIENCE_SECONDS = 120

# Children come from a small server, so they are quick to start and inherit no open database.
_processes = multiprocessing.get_context("forkserver")
_processes.set_forkserver_preload(["inbox", "sqlite3", "psycopg", "benchmarks.measuring"])


def _serve(pipe: Connection, make: Callable[..., object], arguments: tuple[Any, ...]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent ends its children
    try:
        served = make(*arguments)
        while True:
            method, given = pipe.recv()
            pipe.send((True, getattr(served, method)(*given)))
    except (EOFError, BrokenPipeError):
        pass
    except Exception:
        pipe.send((False, traceback.format_exc()))


class Child:
    def __init__(self, stack: ExitStack, make: Callable[..., object], *arguments: Any) -> None:
        """Serves `make(*arguments)` until `stack` closes."""
        self._pipe, theirs = _processes.Pipe()
        self._process = _processes.Process(target=_serve, args=(theirs, make, arguments), daemon=True)
        self._process.start()
        theirs.close()
        stack.callback(self._end)

    def begin(self, method: str, *arguments: Any) -> None:
        self._pipe.send((method, arguments))

    def result(self) -> Any:
        if not self._pipe.poll(_PATIENCE_SECONDS):
            raise TimeoutError(f"a child gave no answer within {_PATIENCE_SECONDS} s")
        succeeded, value = self._pipe.recv()
        if not succeeded:
            raise RuntimeError(f"a child failed:\n{value}")
        return value

    def call(self, method: str, *arguments: Any) -> Any:
        self.begin(method, *arguments)
        return self.result()

    def _end(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._pipe.close()


def together(children: Sequence[Child], method: str, *arguments: Any) -> list[Any]:
    for child in children:
        child.begin(method, *arguments)
    return [child.result() for child in children]
