"""Whole runs, against the least time that their agents and checks allow"""

from __future__ import annotations

import json
import os
import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.figures import PROPORTIONAL, Figure, Target
from benchmarks.measuring import TEXT, Run, expect
from benchmarks.programs import Finished, Programs
from benchmarks.projects import repository, run_in
from inbox import Inbox

_AGENTS, _AGENT_SECONDS, _CHECK_SECONDS = 4, 6, 3
_WRITE = 'echo work > "$INBOX_THREAD"'
_CHANGELOG = "# Changes\n\n- The first\n"
_NOTE = 'echo "- $INBOX_THREAD" >> CHANGELOG.md'
_DISK_LOOK_SECONDS = 0.5

Task = dict[str, Any]


class Outcome(NamedTuple):
    finished: Finished
    agent_starts: int
    installs: int
    # The most that the clones and the repository's own folder took at once.
    megabytes_on_disk: float


def _tasks(independent: int, chain: int = 0) -> list[Task]:
    tasks: list[Task] = [
        {"key": f"t{each}", "summary": f"Task {each}"} for each in range(independent + chain)
    ]
    for before, task in zip(tasks[independent:], tasks[independent + 1 :], strict=False):
        task["depends_on"] = [before["key"]]
    return tasks


def _tools() -> dict[str, str]:
    """This machine's programs, and the way to its registry."""
    wanted = ("path", "npm_config_", "node_extra_ca_certs", "http_proxy", "https_proxy", "no_proxy")
    return {name: value for name, value in os.environ.items() if name.lower().startswith(wanted)}


def _megabytes(*folders: Path) -> float:
    return sum(size for folder in folders for size in _sizes(folder)) / 1e6


def _sizes(folder: Path) -> Iterator[int]:
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                yield os.lstat(os.path.join(parent, name)).st_blocks * 512


def _run(
    run: Run, tasks: list[Task], script: str, check: str, locked: bool = False, watch_disk: bool = False
) -> Outcome:
    with tempfile.TemporaryDirectory(dir=run.folder) as name:
        folder, files = Path(name), {"CHANGELOG.md": _CHANGELOG, "README.md": TEXT}
        root, home = (
            repository(folder / "project", files | (_locked(folder) if locked else {})),
            folder / "home",
        )
        (plan := folder / "plan.json").write_text(json.dumps({"tasks": tasks}))
        words = ("run", plan, "--land", "main", "--check", check, "--concurrency", _AGENTS)
        sizes, is_over = [0.0], threading.Event()

        def look() -> None:
            while watch_disk and not is_over.wait(_DISK_LOOK_SECONDS):
                sizes.append(_megabytes(home, root / ".git"))

        (looker := threading.Thread(target=look)).start()
        try:
            with Programs(root, home=home) as programs:
                finished = programs.run("inbox", *words, "--", "sh", "-c", script, **_tools())
        finally:
            is_over.set()
            looker.join()
        landed = int(run_in(root, "git", "rev-list", "--count", "main")) - 1
        expect(landed == len(tasks), "one commit for each task")
        with Inbox(root / ".git/inbox/inbox.db") as inbox:
            threads = [each.thread.thread_id for each in inbox.report(limit=len(tasks)).done]
            starts = sum(len(inbox.logs(each).attempts) for each in threads)
        return Outcome(finished, starts, len([*home.glob("**/dependencies/*/used")]), max(sizes))


def _locked(folder: Path) -> dict[str, str]:
    """An npm project with one small dependency, from the registry."""
    (project := folder / "locking").mkdir()
    (project / "package.json").write_text(json.dumps({"name": "paced", "dependencies": {"ms": "2.1.3"}}))
    run_in(project, "npm", "install", "--package-lock-only")
    return {each.name: each.read_text() for each in project.iterdir()} | {".gitignore": "node_modules\n"}


def measure(run: Run) -> Iterator[Figure]:
    agent, check = run.size((_AGENT_SECONDS, _CHECK_SECONDS), (2, 1))
    script, slow_check = f"sleep {agent}; {_WRITE}", f"sleep {check}"
    for what, tasks, least in (
        ("12 independent tasks", _tasks(12), 3 * agent + check),
        ("8 and, listed last, a chain of 4", _tasks(8, 4), 4 * (agent + check)),
    ):
        taken = _run(run, tasks, script, slow_check).finished.seconds
        yield Figure(what, taken, "s", "the least possible", float(least), Target("≤", 1.25))
    starts = _run(run, _tasks(12), f"sleep 1; {_NOTE}", "true").agent_starts
    what = "Agent starts for 12 tasks that each add to the changelog"
    yield Figure(what, starts, "", target=Target("≤", 12, absolute=True))
    if shutil.which("npm"):
        installs = _run(run, _tasks(0, 4), _WRITE, "node -e 'require(\"ms\")'", locked=True).installs
        expect(installs, "an install")
        yield Figure("Installs for a chain of 4", installs, "", target=Target("≤", 1, absolute=True))
    few, many = run.size((50, 500), (5, 50))
    small, large = (_run(run, _tasks(each), _WRITE, "true", watch_disk=True) for each in (few, many))
    for what, unit, ours, theirs in (
        ("time", "s", large.finished.seconds, small.finished.seconds),
        ("peak memory", "MB", large.finished.megabytes, small.finished.megabytes),
        ("peak disk", "MB", large.megabytes_on_disk, small.megabytes_on_disk),
    ):
        yield Figure(f"{many} instant tasks: {what}", ours, unit, f"{few} tasks", theirs, PROPORTIONAL)
