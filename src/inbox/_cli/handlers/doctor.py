"""The handler for `doctor`: the database's findings, and the state of `setup` here."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Iterator

from inbox import __version__
from inbox._api import upkeep
from inbox._api.inbox import Inbox
from inbox._api.upkeep import BROKEN, OK, WARNING, Diagnosis, finding
from inbox._cli.call import Call, is_terminal, write
from inbox._errors import NotFound, StorageError
from inbox._text.safe import line
from inbox._wording import size_text

_COLOURS = {OK: "green", WARNING: "yellow", BROKEN: "bold red"}
_MOST_WORKTREES = 20
_HOLDS: dict[str | None, str] = {
    "uncommitted": ", with uncommitted work",
    "ignored": ", with files that are on no branch",
    "commits": ", with a stash or branches of its own",
}


def doctor(call: Call) -> None:
    with Inbox(call.db) as inbox:
        result = upkeep.doctor(inbox)
    release = finding("release", OK, f"inbox {__version__} on Python {platform.python_version()}")
    findings = [release, *result.findings, *_setup(result.db), *_worktrees()]
    data = {"db": result.db, "findings": [each.to_dict() for each in findings]}
    broken = [each for each in findings if each.status == BROKEN]
    if not call.json:
        _print(result.db, findings)
    if broken:
        more = f" (and {len(broken) - 1} more broken)" if len(broken) > 1 else ""
        error = StorageError if result.exists else NotFound
        raise error(broken[0].message + more, broken[0].remedy or "", data)
    warnings = sum(each.status == WARNING for each in findings)
    call.report(data, "nothing is broken" + (f"; {warnings} warning(s)" if warnings else ""))


def _setup(db: str) -> Iterator[Diagnosis]:
    """Yields the state of each harness, which is never `broken`: the inbox works without them."""
    from inbox._harness.inspection import inspect_setup

    try:
        states = inspect_setup(os.getcwd(), db)
    except OSError as error:
        yield finding(
            "setup", WARNING, f"cannot look: {error.strerror}", "Run inbox doctor in the repository."
        )
        return
    for state in states:
        message = f"{state.harness}: {state.message}"
        yield finding("setup", OK, message) if state.ok else finding("setup", WARNING, message, state.remedy)
    if not states:
        yield finding("setup", OK, "no harness is set up here; inbox setup does that")


def _worktrees() -> Iterator[Diagnosis]:
    """Yields a finding for each clone that a runner made and that is still there, the largest first."""
    from inbox._git.kept import kept_worktrees

    found = sorted(kept_worktrees(os.curdir), key=lambda each: -each.size_bytes)
    for each in found[:_MOST_WORKTREES]:
        holds = _HOLDS.get(each.holds, "")
        yield finding("worktree", OK, f"{each.path} takes {size_text(each.size_bytes)}{holds}")
    if found:
        total = size_text(sum(each.size_bytes for each in found))
        yield finding(
            "worktree",
            OK,
            f"{len(found)} in all, of {total}; prune removes them with their threads, ignored files and all",
        )


def _print(db: str, findings: list[Diagnosis]) -> None:
    lines = [line(db)]
    for each in findings:
        lines.append(f"{each.status:<8}{each.check:<13}{line(each.message)}")
        if each.remedy:
            lines.append(f"{'':<8}{'remedy:':<13}{line(each.remedy)}")
    if not is_terminal(sys.stdout):
        write(sys.stdout, "\n".join(lines) + "\n")
        return
    from rich.text import Text

    from inbox._cli.terminal import console

    text = Text("\n".join(lines))
    for status, colour in _COLOURS.items():
        text.highlight_regex(rf"(?m)^{status}\b", colour)
    text.highlight_regex(r"(?m)^ +remedy:", "cyan")
    console().print(text, soft_wrap=True)
