"""A rare word in `search`, at ten times the size"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import history
from benchmarks.figures import Figure, Target
from benchmarks.measuring import Run, expect, interleaved, milliseconds, seconds
from benchmarks.postgres_server import Server
from inbox import Inbox
from inbox._api import upkeep
from inbox._store import READ
from inbox._store.search import indexed_through

_WORD = "zebracorn"


def _find(inbox: Inbox) -> None:
    expect(len(inbox.search(_WORD).messages) == 1, "one message to hold the word")


def _index(inbox: Inbox) -> None:
    """Each search indexes for about a second, so a large import takes several to catch up with."""
    while inbox._context.store.transact(READ, lambda tx: indexed_through(tx) < tx.state["last_event_id"]):
        _find(inbox)


def _export(folder: Path, threads: int) -> str:
    """The word is in the oldest message, which a scan would reach last."""
    with Inbox(history.build(folder / f"{threads}.db", threads)) as inbox:
        upkeep.export_to_file(inbox, str(export := folder / f"{threads}.jsonl"))
    export.write_bytes(export.read_bytes().replace(b'"body":"', f'"body":"{_WORD} '.encode(), 1))
    return str(export)


def measure(run: Run) -> Iterator[Figure]:
    small = run.size(1000, 200)
    large = small * 10
    exports = {threads: _export(run.folder, threads) for threads in (small, large)}
    with ExitStack() as stack:
        server = Server(stack)
        places = {
            "SQLite": lambda threads: run.folder / f"searched-{threads}.db",
            "PostgreSQL": lambda threads: server.url(server.new_database()),
        }
        for name, place in places.items():
            contestants = {}
            for threads, export in exports.items():
                inbox = stack.enter_context(Inbox(place(threads)))
                inbox.init()
                upkeep.import_export(inbox, export)
                _index(inbox)
                contestants[threads] = partial(seconds, _find, inbox)
            samples = interleaved(contestants, run.size(100, 30), 3)
            ours, baseline = milliseconds(samples[large]), milliseconds(samples[small])
            yield Figure(
                f"{name}, {large:,} threads", ours, "ms", f"{small:,} threads", baseline, Target("≤", 1.5)
            )
