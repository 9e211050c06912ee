"""Upkeep at ten times the size, as whole processes"""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import history
from benchmarks.figures import FLAT, PROPORTIONAL, Figure
from benchmarks.measuring import Run, expect, interleaved
from benchmarks.programs import Finished, Programs
from inbox import Inbox


def _threads_in(path: Path) -> int:
    with Inbox(path) as inbox:
        return sum(inbox.status().counts.values())


def _round(programs: Programs, source: Path) -> dict[str, Finished]:
    """Exports the inbox, imports that into a new one, and prunes the new one."""
    with tempfile.TemporaryDirectory(dir=source.parent) as folder:
        export, copy = Path(folder, "export.jsonl"), Path(folder, "copy.db")
        taken = {"export": programs.run("inbox", "--db", source, "export", "--output", export)}
        programs.run("inbox", "--db", copy, "init")
        taken["import"] = programs.run("inbox", "--db", copy, "import", export)
        threads = _threads_in(source)
        expect(_threads_in(copy) == threads, "every thread to be imported")
        taken["prune"] = programs.run("inbox", "--db", copy, "prune", "--older-than", "30d")
        expect(_threads_in(copy) == threads * 6 // 10, "the closed and read threads to be pruned")
    return taken


def measure(run: Run) -> Iterator[Figure]:
    small = run.size(2000, 200)
    large, against = small * 10, f"{small:,} threads"
    with Programs(run.folder) as programs:
        contestants = {
            threads: partial(_round, programs, history.build(run.folder / f"{threads}.db", threads))
            for threads in (small, large)
        }
        samples = interleaved(contestants, run.size(3, 1), warm_up=0)
    for command in ("export", "import", "prune"):
        times = {size: statistics.median(each[command].seconds for each in samples[size]) for size in samples}
        peaks = {size: max(each[command].megabytes for each in samples[size]) for size in samples}
        yield Figure(
            f"`{command}`, {large:,} threads", times[large], "s", against, times[small], PROPORTIONAL
        )
        yield Figure(f"`{command}`, peak memory", peaks[large], "MB", against, peaks[small], FLAT)
