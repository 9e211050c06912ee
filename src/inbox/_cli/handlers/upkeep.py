"""Handlers for `export`, `import` and `prune`."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from inbox._api import upkeep
from inbox._api.inbox import Inbox
from inbox._cli.call import Call, is_terminal, write
from inbox._text.safe import line
from inbox._wording import shell_word, size_text

_KEPT = {
    "dependency": "that open threads depend on",
    "open_run": "in runs that are still going",
    "family": "whose task, part or revert stays",
    "unread_result": "with unread results (their creators can run: inbox read)",
}
_HOLDS: dict[str | None, str] = {
    "uncommitted": "has uncommitted work",
    "commits": "has a stash or branches of its own",
    "in_use": "is in use",
}


@contextmanager
def _progress(what: str, unit: int = 1, wanted: bool = True) -> Iterator[upkeep.Progress | None]:
    if not wanted or not is_terminal(sys.stderr):
        yield None
        return
    from inbox._cli.terminal import progress_bar

    with progress_bar(what) as advance:
        yield lambda done, total: advance(done // unit, total // unit)


def _contents(counts: dict[str, int]) -> str:
    return f"{counts['thread']} thread(s), {counts['message']} message(s) and {counts['blob']} stored file(s)"


def _removal(path: str) -> str:
    """An earlier release made linked worktrees, of which git keeps a record."""
    return "git worktree remove --force" if os.path.isfile(os.path.join(path, ".git")) else "rm -rf"


def export(call: Call) -> None:
    output = call.arguments.get("output", "-")
    with Inbox(call.db) as inbox:
        if output in ("-", "/dev/stdout"):
            descriptor = sys.stdout.fileno() if sys.stdout else None
            with _progress("records", wanted=not is_terminal(sys.stdout)) as progress:
                result = upkeep.export_to_stream(
                    inbox, lambda data: write(sys.stdout, data), progress, descriptor
                )
            call.warn(result.warnings)
            return
        with _progress("records") as progress:
            result = upkeep.export_to_file(inbox, output, progress)
    where = f"{line(result.output or '')} ({size_text(result.bytes)})"
    call.report(result.to_dict(), f"exported {_contents(result.counts)} to {where}", result.warnings)


def import_export(call: Call) -> None:
    with Inbox(call.db) as inbox, _progress("KiB", 1024) as progress:
        result = upkeep.import_export(inbox, call.keywords()["file"], progress)
    call.report(
        result.to_dict(), f"imported {_contents(result.counts)} into {line(result.db)}", result.warnings
    )


def prune(call: Call) -> None:
    with Inbox(call.db) as inbox, _progress("closed threads") as progress:
        result = upkeep.prune(
            inbox, call.arguments["older_than"], call.arguments.get("dry_run", False), progress, os.curdir
        )
    what = (
        f"{result.threads} thread(s) with {result.messages} message(s), closed before {result.before[:19]}Z"
    )
    freed = f"; freed {size_text(result.freed_bytes)}" if result.freed_bytes else ""
    lines = [
        f"{'would prune' if result.dry_run else 'pruned'} {what}{freed}",
        *(f"kept {count} {_KEPT[reason]}" for reason, count in result.kept.items() if count),
    ]
    if removed := result.removed_worktrees:
        size = size_text(sum(each.size_bytes for each in removed))
        verb = "would remove" if result.dry_run else "removed"
        lines.append(f"{verb} {len(removed)} clone(s) of {size}; their branches stay")
    lines += [
        f"kept {line(each.path)}, which {_HOLDS.get(each.holds, 'cannot be removed')}; "
        f"when it can go: {_removal(each.path)} {line(shell_word(each.path))}"
        for each in result.kept_worktrees
    ]
    call.report(result.to_dict(), "\n".join(lines))
