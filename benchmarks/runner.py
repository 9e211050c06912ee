"""The runner's own time for a task, in a repository of 5,000 files"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Target
from benchmarks.measuring import TEXT, Run, expect, interleaved, seconds
from inbox import Inbox

# Each start of the runner does this many, and its start-up counts too.
_TASKS = 10
_COMMIT = "echo more >> 0/0.py && git commit -qam Change"
_ENVIRONMENT = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    **{f"GIT_{who}_NAME": "Benchmark" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "benchmark@example.invalid" for who in ("AUTHOR", "COMMITTER")},
}


def _run(folder: Path, *words: str | Path) -> None:
    subprocess.run(words, cwd=folder, env={**os.environ, **_ENVIRONMENT}, check=True, capture_output=True)


def _repository(folder: Path, files: int) -> Path:
    for number in range(files):
        (path := folder / str(number // 50) / f"{number}.py").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"# {number}: {TEXT}\n" * 40)
    for words in (("init", "-q"), ("add", "."), ("commit", "-qm", "Start"), ("gc", "-q")):
        _run(folder, "git", *words)
    return folder


def _bare(root: Path, script: str) -> None:
    for _ in range(_TASKS):
        path = root / ".inbox" / "worktrees" / (name := os.urandom(5).hex())
        _run(root, "git", "worktree", "add", "-q", "-b", name, path)
        _run(path, "sh", "-c", script)
        _run(root, "git", "worktree", "remove", path)


def _runner(root: Path, leader: Inbox, script: str) -> float:
    threads = [leader.send(pool="coders", summary=TEXT).thread.thread_id for _ in range(_TASKS)]
    program = Path(sys.executable).with_name("inbox")
    flags = ("--db", leader.db, "--pool", "coders", "--worktree", "--until-idle")
    taken = seconds(_run, root, program, "work", *flags, "--", "sh", "-c", script)
    expect(all(leader.show(each).thread.status == "done" for each in threads), "every task to be done")
    expect(not any(root.glob(".inbox/worktrees/thr_*")), "every worktree to be removed")
    return taken


def measure(run: Run) -> Iterator[Figure]:
    files = run.size(5000, 500)
    root = _repository(run.folder / "project", files)
    with Inbox(run.folder / "inbox.db", "leader") as leader:
        leader.init()
        for what, script in (("does nothing", "true"), ("commits a change", _COMMIT)):
            contestants = {
                "runner": partial(_runner, root, leader, script),
                "git": partial(seconds, _bare, root, script),
            }
            samples = interleaved(contestants, run.size(3, 1), warm_up=0)
            each = {name: statistics.median(taken) / _TASKS for name, taken in samples.items()}
            title = f"`work --worktree`, {files:,} files, a command that {what}"
            baseline = "`git worktree add`, the command, and `remove`"
            yield Figure(title, each["runner"], "s", baseline, each["git"], Target("≤", 1.5))
