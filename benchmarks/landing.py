"""Landing a queue of changes, beside mergetrain and a plain one-at-a-time queue"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sysconfig
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import Figure, NotRun, Target
from benchmarks.measuring import Run, expect, interleaved
from benchmarks.programs import Programs
from inbox import Inbox

_CHANGES = 16
_ROUND_SECONDS = 0.3
_PASSES = "test ! -e bad && ! { test -e left && test -e right; }"
_IDENTITY = "[user]\nname = Bench\nemail = bench@example.invalid\n[gc]\nauto = 0\n"

# The files that the changes at some positions write. Every change also adds a file of its own.
Special = dict[int, str]


class Outcome(NamedTuple):
    seconds: float
    checks: int
    landed: int


def _git(folder: Path, *words: object) -> str:
    command = ["git", "-C", str(folder), *map(str, words)]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout.strip()


class Scene:
    """A clone with a branch for each change. Every contestant lands on its remote, since mergetrain must."""

    def __init__(self, folder: Path, changes: int, special: Special) -> None:
        self.folder, self.root, self._runs = folder, folder / "clone", folder / "runs"
        self.check = f"echo >> {self._runs}; {_PASSES}"
        self.branches = [f"change-{number}" for number in range(changes)]
        _git(folder, "init", "-q", "--bare", "-b", "main", "origin.git")
        _git(folder, "init", "-q", "-b", "main", self.root)
        with open(self.root / ".git/config", "a") as config:
            config.write(_IDENTITY)
        settings = {
            "version": 2,
            "project": {"name": "bench"},
            "gates": [{"name": "check", "run": self.check}],
        }
        (self.root / ".mergetrain.yaml").write_text(json.dumps(settings))
        self._commit(".gitignore", ".mergetrain/\n")
        _git(self.root, "remote", "add", "origin", folder / "origin.git")
        _git(self.root, "push", "-q", "origin", "main")
        for number, branch in enumerate(self.branches):
            _git(self.root, "switch", "-qc", branch, "main")
            if number in special:
                (self.root / special[number]).write_text(branch)
            self._commit(branch, branch)
        _git(self.root, "switch", "-q", "main")

    def _commit(self, name: str, text: str) -> None:
        (self.root / name).write_text(text)
        _git(self.root, "add", "-A")
        _git(self.root, "commit", "-qm", name)

    def each_checked_out(self) -> Iterator[str]:
        for branch in self.branches:
            _git(self.root, "switch", "-q", branch)
            yield branch
        _git(self.root, "switch", "-q", "main")

    def outcome(self, seconds: float) -> Outcome:
        files = set(_git(self.folder / "origin.git", "ls-tree", "--name-only", "main").split())
        expect("bad" not in files and not files >= {"left", "right"}, "main to pass the check")
        return Outcome(seconds, self._runs.read_text().count("\n"), len(files.intersection(self.branches)))


def _inbox(scene: Scene, slots: int = 1) -> float:
    db = scene.folder / "inbox.db"
    with Inbox(db, "leader") as leader, Inbox(db, "worker") as worker, contextlib.chdir(scene.root):
        for branch in scene.each_checked_out():
            thread = leader.send(to="worker", summary=branch, land="main").thread.thread_id
            worker.claim(thread)
            worker.done(thread)
    words = ("land", "--branch", "main", "--check", scene.check, "--push", "origin", "--until-idle")
    # The check counts its runs in a file outside its clone, and the others confine nothing either.
    words += ("--no-sandbox", "--check-concurrency", slots)
    with Programs(scene.root, home=scene.folder / "home") as programs:
        return programs.run("inbox", "--db", db, *words).seconds


def _mergetrain(scene: Scene) -> float:
    def run(*words: str) -> None:
        program = Path(sysconfig.get_path("scripts"), "mergetrain")
        environment = {"PATH": os.environ["PATH"], "HOME": str(scene.folder)}
        done = subprocess.run(
            [program, *words], cwd=scene.root, env=environment, capture_output=True, text=True
        )
        # It exits 1 when it has turned a change away.
        expect(done.returncode == 0 or " landed" in done.stdout, f"a run, not:\n{done.stdout}{done.stderr}")

    for branch in scene.each_checked_out():
        run("enqueue", "--task", branch, "--branch", branch, "--worktree", str(scene.root), "--auto")
    start = time.perf_counter()
    run("daemon", "--once")
    return time.perf_counter() - start


def _one_at_a_time(scene: Scene) -> float:
    script = f"""for branch in {" ".join(scene.branches)}; do
        if git merge -q --no-ff --no-edit $branch && ({scene.check}); then git push -q origin main
        else git reset -q --hard origin/main; fi
    done"""
    start = time.perf_counter()
    subprocess.run(script, shell=True, cwd=scene.root, check=True, capture_output=True)
    return time.perf_counter() - start


def _play(
    run: Run, contestant: Callable[[Scene], float], special: Special, changes: int = _CHANGES
) -> Outcome:
    with tempfile.TemporaryDirectory(dir=run.folder) as folder:
        scene = Scene(Path(folder), changes, special)
        return scene.outcome(contestant(scene))


def _rounds(run: Run, slots: int, bad: int) -> int:
    """Checks that overlap in time are one round."""
    with tempfile.TemporaryDirectory(dir=run.folder) as folder:
        scene, log = Scene(Path(folder), _CHANGES, {bad: "bad"}), Path(folder, "overlaps")
        scene.check = f"echo 1 >> {log}; sleep {_ROUND_SECONDS}; echo -1 >> {log}; {scene.check}"
        expect(scene.outcome(_inbox(scene, slots)).landed == _CHANGES - 1, "the others to land")
        return list(accumulate(map(int, log.read_text().split()))).count(0)


def _median(outcomes: list[Outcome]) -> float:
    return statistics.median(each.seconds for each in outcomes)


def _case(run: Run, name: str, placings: list[Special], most_checks: int, landing: int) -> Iterator[Figure]:
    """All are timed on the first placing. The counts are inbox's worst over all the placings."""
    contestants = {
        each: partial(_play, run, each, placings[0]) for each in (_inbox, _mergetrain, _one_at_a_time)
    }
    samples = interleaved(contestants, run.size(3, 1), warm_up=0)
    ours, theirs, plain = (samples[each] for each in contestants)
    everywhere = ours + [_play(run, _inbox, each) for each in placings[1:]]
    checks, landed = max(each.checks for each in everywhere), min(each.landed for each in everywhere)
    at_most, at_least = Target("≤", most_checks, absolute=True), Target("≥", landing, absolute=True)
    yield Figure(f"{name}: runs of the check", checks, "", "mergetrain", theirs[0].checks, at_most)
    yield Figure(f"{name}: runs of the check", checks, "", "one at a time", plain[0].checks)
    yield Figure(f"{name}: changes landed", landed, "", "mergetrain", theirs[0].landed, at_least)
    yield Figure(f"{name}: time", _median(ours), "s", "mergetrain", _median(theirs), Target("<", 1))
    yield Figure(f"{name}: time", _median(ours), "s", "one at a time", _median(plain))


def measure(run: Run) -> Iterator[Figure]:
    if not shutil.which("mergetrain", path=sysconfig.get_path("scripts")):
        raise NotRun("mergetrain is not installed")
    places = run.size(range(_CHANGES), [0, _CHANGES - 1])
    # Only the later one of a pair is turned away, so its position decides the search.
    pairs = [(3, 11), *((each // 2, each) for each in places if each)]
    yield from _case(run, "16 green", [{}], 1, 16)
    yield from _case(run, "One bad", [{each: "bad"} for each in (7, *places)], 8, 15)
    yield from _case(run, "Two that fail together", [{a: "left", b: "right"} for a, b in pairs], 8, 15)
    yield from _case(run, "One conflict", [{a: "same", b: "same"} for a, b in pairs], 1, 15)
    for slots, most in ((2, 6), (4, 4)):
        rounds = max(_rounds(run, slots, each) for each in places)
        at_most = Target("≤", most, absolute=True)
        yield Figure(f"One bad: rounds of checking, {slots} slots", rounds, "", target=at_most)
    sizes = {each: partial(_play, run, _inbox, {}, each) for each in (_CHANGES, 10 * _CHANGES)}
    few, many = interleaved(sizes, run.size(3, 1), warm_up=0).values()
    expect(all(each.landed == 10 * _CHANGES for each in many), "every change to land")
    yield Figure("160 green: time", _median(many), "s", "16 green", _median(few), Target("≤", 12))
