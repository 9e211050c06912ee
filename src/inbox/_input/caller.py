"""Who makes a call, where they stand, and how much of an answer they can take."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Caller:
    """The rules read the first three fields. The others describe a disk that only the caller's side uses."""

    def __init__(
        self,
        agent: str | None = None,
        *,
        budget: int | None = None,
        lease: tuple[str, str] | None = None,
        folder: str | None = None,
        file_root: str | None = None,
        is_database: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self.agent = agent
        # If set, an answer keeps its messages within this many bytes.
        self.budget = budget
        # The thread and the lease's token that the caller was started with. See `Context.own_thread`.
        self.lease = lease
        # The working directory, if it is not the process's.
        self.folder = folder
        # If set, files are read only from within it.
        self.file_root = file_root
        # Whether a path belongs to the inbox's own database. Opening such a file would drop its locks.
        self.is_database = is_database
