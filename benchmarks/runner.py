"""The runner's own time for a task, in a repository of 5,000 files"""

from __future__ import annotations

import json
import os
import statistics
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, expect, interleaved, milliseconds, seconds
from benchmarks.programs import Programs
from benchmarks.projects import repository, run_in
from inbox import Inbox

# Each start of the runner does this many, and its start-up counts too.
_TASKS = 10
_COMMIT = "echo more >> 0/0.py && git commit -qam Change"
# A task that times the two commands by turns, from inside the sandbox.
_UPDATES = """
import json, subprocess, sys, time
commands = {
    "update": ["inbox", "update", "--status", "in_progress", "--summary", "On it"],
    "bare": [sys.executable, "-c", "import sqlite3, json"],
}
taken = {name: [] for name in commands}
for _ in range(int(sys.argv[1])):
    for name, words in commands.items():
        start = time.perf_counter()
        subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
        taken[name].append(time.perf_counter() - start)
subprocess.run(["inbox", "done", "--summary", "Timed", "--body", json.dumps(taken)], check=True)
"""


def _bare(root: Path, script: str) -> None:
    for _ in range(_TASKS):
        path = root.with_name(name := os.urandom(5).hex())
        run_in(root, "git", "worktree", "add", "-q", "-b", name, path)
        run_in(path, "sh", "-c", script)
        run_in(root, "git", "worktree", "remove", path)


def _work(root: Path, leader: Inbox, tasks: int, *words: object) -> tuple[float, list[str]]:
    threads = [leader.send(pool="coders", summary=TEXT).thread.thread_id for _ in range(tasks)]
    with Programs(root, home=root.with_name("home")) as programs:
        flags = ("--db", leader.db, "--pool", "coders", "--worktree", "--until-idle")
        finished = programs.run("inbox", "work", *flags, *words)
    expect(all(leader.show(each).thread.status == "done" for each in threads), "every task to be done")
    expect(not any(root.parent.glob("home/**/threads/thr_*")), "every clone to be removed")
    return finished.seconds, threads


def _runner(root: Path, leader: Inbox, script: str, *flags: str) -> float:
    return _work(root, leader, _TASKS, *flags, "--", "sh", "-c", script)[0]


def measure(run: Run) -> Iterator[Figure]:
    files = run.size(5000, 500)
    texts = {f"{number // 50}/{number}.py": f"# {number}: {TEXT}\n" * 40 for number in range(files)}
    root = repository(run.folder / "project", texts)
    with Inbox(run.folder / "inbox.db", "leader") as leader:
        leader.init()
        for what, script in (("does nothing", "true"), ("commits a change", _COMMIT)):
            contestants = {
                "runner": partial(_runner, root, leader, script),
                "unconfined": partial(_runner, root, leader, script, "--no-sandbox"),
                "git": partial(seconds, _bare, root, script),
            }
            samples = interleaved(contestants, run.size(3, 1), warm_up=0)
            each = {name: statistics.median(taken) / _TASKS for name, taken in samples.items()}
            title = f"`work --worktree`, {files:,} files, a command that {what}"
            baseline = "`git worktree add`, the command, and `remove`"
            yield Figure(title, each["runner"], "s", baseline, each["git"], Target("≤", 1.5))
            yield Figure(title, each["runner"], "s", "`--no-sandbox`", each["unconfined"], Target("<", 1.1))
        _, (thread,) = _work(root, leader, 1, "--", sys.executable, "-c", _UPDATES, run.size(50, 5))
        taken = json.loads(leader.show(thread, last=1).messages[-1].body)
    update, bare = milliseconds(taken["update"]), milliseconds(taken["bare"])
    yield Figure("`inbox update` from inside", update, "ms", "bare Python", bare, Target("≤", 1.5))
