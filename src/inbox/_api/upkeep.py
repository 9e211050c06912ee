"""Looking after an inbox as a whole. None of this needs an agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import IO, TYPE_CHECKING

from inbox._api.inbox import Inbox
from inbox._store.upkeep import BROKEN, OK, WARNING, Finding, Progress, finding, size_text

if TYPE_CHECKING:
    from inbox._upkeep.doctor import DoctorResult
    from inbox._upkeep.export import ExportResult
    from inbox._upkeep.load import ImportResult
    from inbox._upkeep.prune import PruneResult

__all__ = [
    "BROKEN",
    "OK",
    "WARNING",
    "Finding",
    "Progress",
    "doctor",
    "export_to_file",
    "export_to_stream",
    "finding",
    "import_export",
    "prune",
    "size_text",
]


def doctor(inbox: Inbox) -> DoctorResult:
    from inbox._upkeep.doctor import doctor

    return doctor(inbox._context)


def export_to_file(inbox: Inbox, path: str, progress: Progress | None = None) -> ExportResult:
    """The file appears whole or not at all. Progress is in records."""
    from inbox._upkeep.export import export
    from inbox._upkeep.export_output import file_output

    return export(inbox._context, file_output(inbox._context, path), progress)


def export_to_stream(
    inbox: Inbox,
    write: Callable[[bytes], object],
    progress: Progress | None = None,
    descriptor: int | None = None,
) -> ExportResult:
    """`descriptor` is the file behind `write`, if there is one. `write` must not raise `OSError`."""
    from inbox._upkeep.export import export
    from inbox._upkeep.export_output import stream_output

    return export(inbox._context, stream_output(inbox._context, write, descriptor), progress)


def import_export(inbox: Inbox, file: str | IO[bytes], progress: Progress | None = None) -> ImportResult:
    """Progress is in bytes."""
    from inbox._upkeep.load import import_export

    return import_export(inbox._context, file, progress)


def prune(
    inbox: Inbox, older_than: str, dry_run: bool = False, progress: Progress | None = None
) -> PruneResult:
    """Progress is in closed threads looked at."""
    from inbox._upkeep.prune import prune

    return prune(inbox._context, older_than, dry_run, progress)
