"""Applying a plan of ten times the size"""

from __future__ import annotations

import statistics
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import PROPORTIONAL, Figure
from benchmarks.measuring import TEXT, Run, expect, interleaved, seconds
from inbox import Inbox

# The task on which the one of a given number depends.
_SHAPES: dict[str, Callable[[int], int]] = {"chain": lambda number: number - 1, "fan-out": lambda number: 0}


def _write_plan(folder: Path, shape: str, tasks: int) -> Path:
    lines = ["run: large", "tasks:"]
    for number in range(tasks):
        lines += [f"  - key: t{number}", "    pool: builders", f"    summary: {TEXT}"]
        if number:
            lines.append(f"    depends_on: [t{_SHAPES[shape](number)}]")
    path = folder / f"{shape}-{tasks}.yaml"
    path.write_text("\n".join(lines))
    return path


def _apply(plan: Path, tasks: int) -> float:
    with (
        tempfile.TemporaryDirectory(dir=plan.parent) as folder,
        Inbox(f"{folder}/inbox.db", "leader") as leader,
    ):
        leader.init()
        taken = seconds(leader.plan, plan)
        expect(leader.status().counts["pending"] == tasks, "a thread for every task")
        expect(len(leader.fetch(pool="builders").threads) == 1, "only the first task to be ready")
    return taken


def measure(run: Run) -> Iterator[Figure]:
    small = run.size(1000, 100)
    large = small * 10
    _apply(_write_plan(run.folder, "chain", 2), 2)  # loads the modules
    for shape in _SHAPES:
        contestants = {
            tasks: partial(_apply, _write_plan(run.folder, shape, tasks), tasks) for tasks in (small, large)
        }
        samples = interleaved(contestants, run.size(9, 1), warm_up=0)
        times = {tasks: statistics.median(taken) for tasks, taken in samples.items()}
        what = f"`plan`, a {shape} of {large:,} tasks"
        yield Figure(what, times[large], "s", f"{small:,} tasks", times[small], PROPORTIONAL)
