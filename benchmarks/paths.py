"""Claims, `status` and the lander's look while threads hold paths, in a large inbox"""

from __future__ import annotations

import contextlib
import sqlite3
import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks import history
from benchmarks.figures import Figure, Target
from benchmarks.history import LEADER
from benchmarks.measuring import TEXT, Run, expect, interleaved, milliseconds, seconds
from inbox import Inbox
from inbox._api.session import Session

_SMALL = 1000
_HOLDING, _TO_LAND = 100, 16
_POOL = "coders"


def _commit(*options: str) -> None:
    identity = ("-c", "user.name=Bench", "-c", "user.email=bench@example.invalid")
    subprocess.run(["git", *identity, "commit", "-qm", TEXT, *options], check=True)


def _calls(stack: contextlib.ExitStack, path: Path, claims: int) -> dict[str, Callable[[], float]]:
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        # The hard case for the lander: the whole backlog is bound for its branch, and the past landed there.
        db.execute("UPDATE threads SET land_branch = 'main'")
        db.execute("UPDATE threads SET step = 'land', landed_commit = ? WHERE stage = 'done'", ("0" * 40,))
    leader, worker = (stack.enter_context(Inbox(path, name)) for name in (LEADER, "coder"))
    lander = Session(leader, agent="lander")

    def send(**options: object) -> str:
        return leader.send(summary=TEXT, pool=_POOL, **options).thread.thread_id

    for number in range(_TO_LAND):
        worker.claim(thread := send(land="main"))
        Path(f"{path.stem}-{number}").touch()
        subprocess.run(["git", "add", "."], check=True)
        _commit()
        worker.done(thread)
    for number in range(_HOLDING):
        worker.claim(send(paths=f"src/held-{number}/**"))
        send(paths=f"src/held-{number}/main.py")
    for number in range(claims):
        send(paths=f"src/free-{number}/**")

    def claim() -> float:
        taken: list[str] = []
        took = seconds(lambda: taken.append(worker.claim(pool=_POOL).thread.thread_id))
        worker.done(taken[0])
        return took

    def look() -> None:
        commits = [each.commit for each in lander.wait_to_land("main", [], 0).candidates]
        expect(len(lander.hand_ins_among(commits)) == _TO_LAND, "the lander to see its queue")

    return {
        "The lander's look": partial(seconds, look),
        "`status`": partial(seconds, leader.status),
        f"`claim` past {_HOLDING} threads": claim,
    }


def measure(run: Run) -> Iterator[Figure]:
    large, rounds, warm_up = run.size(100_000, 5000), run.size(100, 20), 3
    subprocess.run(["git", "init", "-q", "-b", "work", run.folder / "checkout"], check=True)
    with contextlib.chdir(run.folder / "checkout"), contextlib.ExitStack() as stack:
        _commit("--allow-empty")
        calls = {
            threads: _calls(stack, history.build(run.folder / f"{threads}.db", threads), rounds + warm_up)
            for threads in (_SMALL, large)
        }
        for name in calls[_SMALL]:
            samples = interleaved({threads: calls[threads][name] for threads in calls}, rounds, warm_up)
            took, baseline = milliseconds(samples[large]), milliseconds(samples[_SMALL])
            yield Figure(
                f"{name}, {large:,} threads", took, "ms", f"{_SMALL:,} threads", baseline, Target("≤", 1.5)
            )
