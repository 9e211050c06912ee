"""Hand work between agents. The names here are the public interface; modules that start with `_` are not."""

from inbox._api.inbox import Inbox
from inbox._errors import (
    Forbidden,
    InboxError,
    InternalError,
    InvalidInput,
    InvalidState,
    LeaseConflict,
    NoMatchingWork,
    NotFound,
    StorageBusy,
    StorageError,
    Unauthorized,
    UnreadMessages,
    WorkFailed,
)
from inbox._model import (
    AdoptResult,
    Agent,
    Artifact,
    ArtifactResult,
    Attempt,
    Attention,
    BroadcastResult,
    Changes,
    ClaimedLease,
    ClaimResult,
    Dependency,
    DismissResult,
    Ending,
    Event,
    FinishedThread,
    Git,
    InitResult,
    Lease,
    LogsResult,
    Match,
    Message,
    MessageResult,
    Notice,
    Pause,
    PauseResult,
    PlanResult,
    ReadResult,
    RenewResult,
    ReplyResult,
    ReportResult,
    SearchResult,
    ShowResult,
    StatusResult,
    Thread,
    ThreadResult,
    ThreadsResult,
    ThreadState,
    Usage,
    WaitResult,
    WatchResult,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._api.aio import AsyncInbox
else:

    def __getattr__(name):
        """Importing asyncio takes longer than a whole command."""
        if name != "AsyncInbox":
            raise AttributeError(f"module 'inbox' has no attribute {name!r}")
        from inbox._api.aio import AsyncInbox

        return AsyncInbox


__version__ = "0.1.0"

__all__ = [
    "AdoptResult",
    "Agent",
    "Artifact",
    "ArtifactResult",
    "AsyncInbox",
    "Attempt",
    "Attention",
    "BroadcastResult",
    "Changes",
    "ClaimResult",
    "ClaimedLease",
    "Dependency",
    "DismissResult",
    "Ending",
    "Event",
    "FinishedThread",
    "Forbidden",
    "Git",
    "Inbox",
    "InboxError",
    "InitResult",
    "InternalError",
    "InvalidInput",
    "InvalidState",
    "Lease",
    "LeaseConflict",
    "LogsResult",
    "Match",
    "Message",
    "MessageResult",
    "NoMatchingWork",
    "NotFound",
    "Notice",
    "Pause",
    "PauseResult",
    "PlanResult",
    "ReadResult",
    "RenewResult",
    "ReplyResult",
    "ReportResult",
    "SearchResult",
    "ShowResult",
    "StatusResult",
    "StorageBusy",
    "StorageError",
    "Thread",
    "ThreadResult",
    "ThreadState",
    "ThreadsResult",
    "Unauthorized",
    "UnreadMessages",
    "Usage",
    "WaitResult",
    "WatchResult",
    "WorkFailed",
]
