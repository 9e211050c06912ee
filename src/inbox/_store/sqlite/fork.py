"""Keeps SQLite connections from crossing a fork.

SQLite records in memory which file locks a process holds. A child inherits that record without the locks,
so even its new connections take none, and the parent's close then deletes a log that the child still writes
to. Hence a fork waits for running transactions, and closes every connection. Handles reconnect by themselves.
"""

from __future__ import annotations

import _thread
import os
import time

from inbox import _store
from inbox._errors import StorageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar, TypeVarTuple

    T = TypeVar("T")
    Arguments = TypeVarTuple("Arguments")

# Each open connection, and the path of its database.
connections: dict[Any, str] = {}
_inherited_paths: set[str] = set()
_busy_threads: set[int] = set()
_forking = _thread.RLock()


def postponed(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Runs `work`, and makes other threads' forks wait for it. Every use of a connection needs this."""
    thread = _thread.get_ident()
    if thread in _busy_threads:
        return work(*arguments)
    try:
        with _forking:
            _busy_threads.add(thread)
        return work(*arguments)
    finally:
        _busy_threads.discard(thread)


def refuse_if_inherited(path: str) -> None:
    if path in _inherited_paths:
        raise StorageError(
            f"this process was forked during a transaction on {path}, so it cannot use that file safely",
            'Start the process in another way: multiprocessing.get_context("spawn")',
            {"db": path},
        )


def _close_all() -> None:
    _forking.acquire()
    deadline = time.monotonic() + 2 * _store.LOCK_TIMEOUT_SECONDS
    while _busy_threads - {_thread.get_ident()} and time.monotonic() < deadline:
        time.sleep(0.001)
    if not _busy_threads:
        for connection in list(connections):
            connection.close()


def _start_child() -> None:
    global _forking
    _forking = _thread.RLock()
    _busy_threads.clear()
    _inherited_paths.update(connections.values())
    while connections:
        connections.popitem()[0].abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_close_all, after_in_parent=lambda: _forking.release(), after_in_child=_start_child
    )
