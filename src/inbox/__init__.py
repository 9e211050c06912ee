"""Hand work between agents. The names here are the public interface; modules that start with `_` are not."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._api.aio import AsyncInbox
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
        Artifact,
        BroadcastResult,
        Changes,
        ClaimedLease,
        ClaimResult,
        Dependency,
        Event,
        Git,
        Lease,
        Message,
        MessageResult,
        Notice,
        ReadResult,
        RenewResult,
        ReplyResult,
        ShowResult,
        Thread,
        ThreadResult,
        ThreadsResult,
        ThreadState,
        Usage,
    )
    from inbox._results import (
        AdoptResult,
        Agent,
        ArtifactResult,
        Attempt,
        DismissResult,
        Ending,
        FinishedThread,
        InitResult,
        LogsResult,
        Match,
        Need,
        Pause,
        PauseResult,
        PlanResult,
        ReportResult,
        SearchResult,
        StatusResult,
        WaitResult,
        WatchResult,
    )
else:

    def __getattr__(name):
        """Imports a name on first use, so that a command loads only what it needs."""
        if name in __all__:
            for module in ("_errors", "_model", "_results", "_api.inbox", "_api.aio"):
                if found := getattr(__import__(f"inbox.{module}", fromlist=["__name__"]), name, None):
                    globals()[name] = found
                    return found
        raise AttributeError(f"module 'inbox' has no attribute {name!r}")

    def __dir__():
        return [*__all__, "__version__"]


__version__ = "0.3.0"

__all__ = [
    "AdoptResult",
    "Agent",
    "Artifact",
    "ArtifactResult",
    "AsyncInbox",
    "Attempt",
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
    "Need",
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
