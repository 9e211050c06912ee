"""Looking after an inbox as a whole. None of this needs an agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, TYPE_CHECKING

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._store.upkeep import BROKEN, OK, WARNING, Diagnosis, Progress, finding

if TYPE_CHECKING:
    from inbox._upkeep.doctor import DoctorResult
    from inbox._upkeep.export import ExportResult
    from inbox._upkeep.export_output import Output
    from inbox._upkeep.load import ImportResult
    from inbox._upkeep.prune import PruneResult

__all__ = [
    "BROKEN",
    "OK",
    "WARNING",
    "Diagnosis",
    "Progress",
    "doctor",
    "export_to_file",
    "export_to_stream",
    "finding",
    "import_export",
    "prune",
]


def doctor(inbox: Inbox) -> DoctorResult:
    from inbox._upkeep.doctor import doctor, doctor_of_server

    return doctor_of_server(inbox.db, inbox.status) if is_server(inbox.db) else doctor(inbox._context)


def export_to_file(inbox: Inbox, path: str, progress: Progress | None = None) -> ExportResult:
    """The file appears whole or not at all. Progress is in records."""
    from inbox._upkeep.export_output import file_output

    return _export(inbox, file_output(inbox._backend.caller, path), progress)


def export_to_stream(
    inbox: Inbox,
    write: Callable[[bytes], object],
    progress: Progress | None = None,
    descriptor: int | None = None,
) -> ExportResult:
    """`descriptor` is the file behind `write`, if there is one. `write` must not raise `OSError`."""
    from inbox._upkeep.export_output import stream_output

    store = None if is_server(inbox.db) else inbox._context.store
    return _export(inbox, stream_output(store, write, descriptor), progress)


def _export(inbox: Inbox, output: Output, progress: Progress | None) -> ExportResult:
    from inbox._upkeep.export import export

    if not is_server(inbox.db):
        return export(inbox._context, output, progress)
    result: ExportResult = inbox._call("export", {})
    with vars(result).pop("content") as content, output.open() as write:
        while piece := content.read(1 << 20):
            write(piece)
    result.output = output.path
    return result


def import_export(inbox: Inbox, file: str | IO[bytes], progress: Progress | None = None) -> ImportResult:
    """Progress is in bytes."""
    from inbox._upkeep.load import import_export

    return import_export(inbox._context, file, progress)


def prune(
    inbox: Inbox,
    older_than: str,
    dry_run: bool = False,
    progress: Progress | None = None,
    folder: str | None = None,
) -> PruneResult:
    """Also removes the threads' clones from the repository around `folder`. Progress is in threads."""
    from inbox._git.kept import remove_worktrees
    from inbox._upkeep.prune import Worktree, prune

    removed: list[Worktree] = []
    kept: list[Worktree] = []

    def remove_theirs(thread_ids: list[str]) -> None:
        if folder is not None:
            for ours, found in zip(
                (removed, kept), remove_worktrees(folder, thread_ids, dry_run), strict=True
            ):
                ours += [Worktree(**vars(each)) for each in found]

    result = prune(inbox._context, older_than, dry_run, progress, remove_theirs)
    result.removed_worktrees, result.kept_worktrees = removed, kept
    return result
