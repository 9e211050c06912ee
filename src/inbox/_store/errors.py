"""The failures that both back ends report alike."""

from __future__ import annotations

from typing import Any, NamedTuple

from inbox._errors import StorageBusy, StorageError
from inbox._wording import command

RUN_DOCTOR = f"Check it with: {command('doctor')}"


class Damaged(StorageError):
    """The stored data may be at fault. The hint leads to `doctor`, which says how to save the data."""


class DiskFull(StorageError):
    """Nothing was written, for lack of space."""


class LockHolder(NamedTuple):
    pid: int  # on PostgreSQL, of the server's process
    description: str
    remedy: str


class LockBusy(StorageBusy):
    """`remedy` says how to free the lock."""

    def __init__(self, name: str, seconds: float, holder: LockHolder | None, where_to_look: str) -> None:
        message = f"the write lock on {name} was not free within {seconds:g} s"
        details: dict[str, Any] = {"db": name}
        self.remedy = where_to_look
        if holder is not None:
            message += f": it is held by {holder.description}"
            self.remedy, details["holder_pid"] = holder.remedy, holder.pid
        super().__init__(message, f"Nothing was written. {self.remedy} Then try again.", details)

    def __reduce__(self) -> tuple[Any, ...]:
        # A pool of worker processes pickles the error.
        return StorageBusy, (self.message,), vars(self)
