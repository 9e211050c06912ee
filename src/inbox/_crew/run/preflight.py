"""Finds a broken set-up before any agent has spent a token on it."""

from __future__ import annotations

import os
import re
import shutil
import sys
import sysconfig
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._crew.land.check import PASSED, Check
from inbox._crew.land.settings import Settings
from inbox._crew.land.shared import open_branch
from inbox._crew.run.crew import Crew
from inbox._crew.work import shared
from inbox._errors import Forbidden, InvalidInput, quoted
from inbox._exec.environment import inherited
from inbox._exec.process import Finished, Launch, run
from inbox._git.command import git
from inbox._workspace.worktrees import Worktrees

_VERSION_SECONDS = 60
_FIRST_LINE_BYTES = 512
# What a shell exits with for a program that it cannot run or find.
_CANNOT_START = (126, 127)

Say = Callable[[str], None]
Stop = Callable[[], object]


def require_rights(inbox: Inbox) -> None:
    """On a server, only an admin may act under the names of a whole crew."""
    try:
        if is_server(inbox.db):
            Session(inbox).take_over([])
    except Forbidden as refusal:
        raise Forbidden(
            "run works, reviews and lands under several names, which takes an admin's token",
            "Make one on the server: inbox token NAME --role admin. Or start plan, work and land apart.",
            refusal.details,
        ) from None


def require_agents(crew: Crew, stop: Stop) -> None:
    """Raises `InvalidInput` if one cannot start. A coding agent is asked for its version, which is free."""
    programs = {shared.preflight(post.settings): post.settings.agent for post in crew.posts}
    for program, agent in programs.items():
        if agent is None:
            _require_interpreter(program)
            continue
        with tempfile.TemporaryDirectory() as folder:
            words = [program, "--version"]
            outcome = run(Launch(words, folder), timeout_seconds=_VERSION_SECONDS, stop=stop)
        if not (outcome.ok or outcome.stopped):
            raise InvalidInput(
                f"{agent} cannot start: {outcome.summary}",
                f"Install it again, and check that `{agent} --version` works.",
            )


def _require_interpreter(program: str) -> None:
    """Running a command to try it could do anything, so only a script's first line is looked at."""
    start = b"\0"
    with suppress(OSError), open(program, "rb") as file:
        start = file.read(_FIRST_LINE_BYTES)
    if sys.platform == "win32" or b"\0" in start:
        return
    words = re.findall(r"[^ \t]+", os.fsdecode(start.partition(b"\n")[0][2:]))
    if not (start.startswith(b"#!") and words):
        raise shared.cannot_start(program, "it has no #! line")
    is_env = os.path.basename(words[0]) == "env" and len(words) == 2 and not words[1].startswith("-")
    # A runner may add the folder of `inbox` to PATH, and `--prepare` may install one at a relative path.
    path = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    for each in words[: 2 if is_env else 1]:
        if (os.path.isabs(each) or not os.path.dirname(each)) and not shutil.which(each, path=path):
            cause = "it has Windows line endings" if each.endswith("\r") else f"{quoted(each)} is not found"
            raise shared.cannot_start(program, cause)


def base_checks(crew: Crew, say: Say, stop: Stop) -> Iterator[tuple[str, Finished]]:
    """Yields each base's name with the check's outcome there, where the check will run later too.

    Raises `InvalidInput` if the check cannot start, or the set-up command fails.
    """
    for settings in crew.landers:
        worktrees, branch = open_branch(settings)
        base = branch.read()
        # If commits are to be signed and cannot be, each attempt would fail after its work.
        worktrees.repository.commit_tree(f"{base}^{{tree}}", [base], "A trial, on no branch")
        yield settings.branch, _in_worktree(worktrees, base, settings, say, stop)
    for work in [] if crew.landers else [post.settings for post in crew.posts if post.step == "work"][:1]:
        seconds = work.task_timeout_seconds
        if work.worktree:
            worktrees = Worktrees(".", work.worktrees_in, work.copy)
            settings = Settings("HEAD", work.check, prepare=work.prepare, check_timeout_seconds=seconds)
            yield "HEAD", _in_worktree(worktrees, git(".", "rev-parse", "HEAD"), settings, say, stop)
        elif work.check:
            say("checking this folder before any work starts")
            env = inherited()
            outcome = run(Launch(work.check, env=env), timeout_seconds=seconds, stop=stop)
            yield (
                "this folder",
                _started(outcome, "in this folder", "Correct --check, or install what it needs."),
            )


def _in_worktree(worktrees: Worktrees, commit: str, settings: Settings, say: Say, stop: Stop) -> Finished:
    if not (settings.check or settings.prepare):
        return PASSED
    say(f"checking {settings.branch} before any work starts")
    with closing(Check(worktrees, replace(settings, check=settings.check or "exit 0"), say)) as check:
        outcome = check.run(commit, stop)
    fresh = "It runs in a fresh checkout, without your untracked files."
    if check.set_up_failed and not outcome.stopped:
        raise InvalidInput(
            f"{settings.branch} cannot be set up: {outcome.summary}",
            f"{fresh} Correct --prepare, or bring what it needs with --copy GLOB.",
            {"output": outcome.output},
        )
    hint = f"{fresh} Correct --check, or supply what it needs with --prepare COMMAND or --copy GLOB."
    return _started(outcome, f"on {settings.branch}", hint)


def _started(outcome: Finished, where: str, hint: str) -> Finished:
    if outcome.code in _CANNOT_START:
        raise InvalidInput(f"the check cannot start {where}: {outcome.summary}", hint)
    return outcome
