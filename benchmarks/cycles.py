"""Task cycles through the library, in one process"""

from __future__ import annotations

import statistics
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, expect, interleaved, seconds
from inbox import Inbox

# Enough to include each contestant's checkpoints in every block.
_CYCLES_A_BLOCK = 200


def _inbox(stack: ExitStack, path: Path) -> Callable[[], None]:
    leader, worker = (stack.enter_context(Inbox(path, name)) for name in ("leader", "worker"))

    def cycle() -> None:
        leader.send(to="worker", summary=TEXT)
        worker.done(worker.claim().thread.thread_id, summary=TEXT)

    return cycle


def _simplebroker(stack: ExitStack, path: Path) -> Callable[[], None]:
    from simplebroker import Queue, resolve_config

    # Its fastest durable form, as in its own benchmark: lasting connections and no vacuuming.
    config = resolve_config(override={"BROKER_SYNC_MODE": "FULL", "BROKER_AUTO_VACUUM": 0})
    tasks, results = (
        stack.enter_context(Queue(name, db_path=str(path), persistent=True, config=config))
        for name in ("tasks", "results")
    )

    def cycle() -> None:
        tasks.write(TEXT)
        results.write(tasks.read_one())

    return cycle


def _huey(stack: ExitStack, path: Path) -> Callable[[], None]:
    from huey import SqliteHuey

    huey = SqliteHuey(filename=str(path), fsync=True)
    stack.callback(huey.storage.close)

    @huey.task()
    def echo(text: str) -> str:
        return text

    def cycle() -> None:
        echo(TEXT)
        expect(huey.execute(huey.dequeue()) == TEXT, "huey to run the task")

    return cycle


def _block(cycle: Callable[[], None]) -> None:
    for _ in range(_CYCLES_A_BLOCK):
        cycle()


def measure(run: Run) -> Iterator[Figure]:
    makers = {"inbox": _inbox, "SimpleBroker": _simplebroker, "huey": _huey}
    with ExitStack() as stack:
        cycles = {name: make(stack, run.folder / f"{name}.db") for name, make in makers.items()}
        blocks = {name: partial(seconds, _block, cycle) for name, cycle in cycles.items()}
        samples = interleaved(blocks, run.size(31, 1))
    rates = {name: _CYCLES_A_BLOCK / statistics.median(taken) for name, taken in samples.items()}
    what = "`send` + `claim` + `done`"
    yield Figure(what, rates["inbox"], "/s", "SimpleBroker", rates["SimpleBroker"], Target("≥", 0.65))
    yield Figure(what, rates["inbox"], "/s", "huey", rates["huey"])
