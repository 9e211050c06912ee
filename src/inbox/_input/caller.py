"""Who makes a call, where they stand, and how much of an answer they can take."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


class Caller:
    """The rules read the first four fields. The others describe a disk that only the caller's side uses."""

    def __init__(
        self,
        agent: str | None = None,
        *,
        budget: int | None = None,
        lease: tuple[str, str] | None = None,
        is_runner: bool = False,
        folder: str | None = None,
        is_clean: bool = False,
        file_root: str | None = None,
        is_database: Callable[[str], bool] = lambda path: False,
    ) -> None:
        self.agent = agent
        # If set, an answer keeps its messages within this many bytes.
        self.budget = budget
        # The thread and the lease's token that the caller was started with. See `Context.own_thread`.
        self.lease = lease
        # Set for `inbox work` itself, and not for its commands.
        self.is_runner = is_runner
        # The working directory, if it is not the process's.
        self.folder = folder
        # Set if the caller has just seen that its checkout has no uncommitted work.
        self.is_clean = is_clean
        # If set, files are read only from within it.
        self.file_root = file_root
        # Whether a path belongs to the inbox's own database. Opening such a file would drop its locks.
        self.is_database = is_database
