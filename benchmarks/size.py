"""Library calls in a large inbox"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from benchmarks import history
from benchmarks.figures import Figure, Target
from benchmarks.history import LEADER, POOL, WORKER
from benchmarks.measuring import TEXT, Run, expect, interleaved, milliseconds, seconds
from benchmarks.programs import Programs
from inbox import Inbox

_SMALL = 1000
_TEAM = 10


def _calls(stack: ExitStack, path: Path) -> dict[str, Callable[[], float]]:
    """Timed calls, those that use up the backlog last. The same small team is at work in every inbox."""
    leader, worker = (stack.enter_context(Inbox(path, name)) for name in (LEADER, WORKER))
    for number in range(_TEAM):
        asker = stack.enter_context(Inbox(path, f"asker-{number}"))
        asked = asker.claim(pool=POOL).thread.thread_id
        asker.update(asked, status="blocked", summary="Which way?")

    def page(call: Callable[[], object]) -> Callable[[], float]:
        return partial(seconds, lambda: expect(call().more, "a full page"))

    def wait_reply() -> float:
        leader.reply(asked, summary=TEXT)
        return seconds(asker.wait_reply, asked)

    return {
        "fetch": page(partial(worker.fetch, pool=POOL)),
        "fetch --unread": page(partial(worker.fetch, pool=POOL, unread=True)),
        "list": page(leader.list),
        "status": page(leader.status),
        "wait-reply": wait_reply,
        "read": page(leader.read),
        "claim": partial(seconds, partial(worker.claim, pool=POOL)),
    }


def measure(run: Run) -> Iterator[Figure]:
    large = run.size(100_000, 5000)
    paths = {threads: history.build(run.folder / f"{threads}.db", threads) for threads in (_SMALL, large)}
    with Programs(run.folder) as programs:
        # Checking a million messages would take longer than the rest, and both are copies of one block.
        programs.run("inbox", "--db", paths[_SMALL], "doctor")
    with ExitStack() as stack:
        calls = {threads: _calls(stack, path) for threads, path in paths.items()}
        for name in calls[_SMALL]:
            samples = interleaved({threads: calls[threads][name] for threads in calls}, run.size(100, 20), 3)
            yield Figure(
                f"`{name}`, {large:,} threads",
                milliseconds(samples[large]),
                "ms",
                f"{_SMALL:,} threads",
                milliseconds(samples[_SMALL]),
                Target("≤", 1.5),
            )
