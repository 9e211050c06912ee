"""Records, results, the words they use and the table of transitions.

These are plain classes because importing `dataclasses` or `typing` would cost more than a whole write.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, dataclass_transform
else:
    Any = object

    def dataclass_transform(**_):
        return lambda cls: cls


STATUSES = ("pending", "claimed", "in_progress", "blocked", "done", "failed", "cancelled")
HELD = ("claimed", "in_progress", "blocked")
OPEN = ("pending", *HELD)
CLOSED = ("done", "failed", "cancelled")
KINDS = ("task", "progress", "question", "answer", "control", "result")
PRIORITIES = ("low", "normal", "high", "urgent")
STEPS = ("work", "review", "land")
SYSTEM = "inbox"
# With a thread's id, it names the branch on which a runner keeps that thread's work.
BRANCH_PREFIX = "inbox/"
# The role of a caller that is bound to one lease: a runner's command.
COMMAND = "command"

_FROM_HELD = ("pending", "in_progress", "blocked", *CLOSED)
TRANSITIONS = {
    # A pending thread is closed by a late `done`, or by a verdict from someone who needs no claim.
    "pending": ("pending", "claimed", *CLOSED),
    **dict.fromkeys(HELD, _FROM_HELD),
    **dict.fromkeys(CLOSED, ("pending",)),
}

DEFAULT_LEASE_SECONDS = 1800
DEFAULT_TIMEOUT_SECONDS = 100
DEFAULT_MAX_ATTEMPTS = 3
DEFAULT_MAX_ROUNDS = 3
DEFAULT_LIMIT = 20
DEFAULT_LIST_LIMIT = 50
DEFAULT_EVENT_LIMIT = 100
DEFAULT_REPLY_KINDS = ("answer", "control", "result")

MAX_SUMMARY_BYTES = 4 << 10
MAX_BODY_BYTES = 4 << 20
MAX_PAYLOAD_BYTES = 1 << 20
MAX_PAYLOAD_DEPTH = 64
MAX_ARTIFACT_BYTES = 32 << 20
MAX_ARTIFACTS = 32
MAX_PATHS = 200
MAX_PLAN_TASKS = 10_000
# Agents' shells cut long output, so `read` and `claim` keep their messages within this.
OUTPUT_BUDGET_BYTES = 24_000


def plain(value: Any) -> Any:
    """A record, or a list of them, as JSON values."""
    if isinstance(value, Record):
        return value.to_dict()
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value


@dataclass_transform(kw_only_default=True)
class Record:
    """Named fields. One with a default appears in JSON only when it was set."""

    def __init__(self, **fields: Any) -> None:
        self.__dict__ = fields

    def to_dict(self) -> dict[str, Any]:
        """The record as it appears in JSON."""
        return {name: plain(value) for name, value in self.__dict__.items() if name != "warnings"}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Record) and type(other) is type(self) and other.to_dict() == self.to_dict()

    def __repr__(self) -> str:
        fields = ", ".join(f"{name}={value!r}" for name, value in self.__dict__.items())
        return f"{type(self).__name__}({fields})"


class Notice(Record):
    """A warning that comes with an answer."""

    code: str
    message: str


class Lease(Record):
    agent: str
    expires_at: str | None


class ClaimedLease(Lease):
    lease_token: str


class Artifact(Record):
    artifact_id: str
    kind: str
    path: str
    size: int | None
    sha256: str | None


class Git(Record):
    branch: str | None
    commit: str | None


class Changes(Record):
    """What a checkout holds beyond the commit `since`. `paths` lists the first of the `files` changed."""

    since: str | None
    files: int
    added: int
    removed: int
    paths: list[str]
    # The checkout's folder, if it has uncommitted work.
    uncommitted_in: str | None
    outside_paths: list[str] | None = None
    # Where other lines of history end that it has merged, and that are not its own either.
    also_since: list[str] | None = None

    @property
    def starts(self) -> list[str]:
        return [self.since, *(self.also_since or ())] if self.since else []


class Checkout(Record):
    """What the caller's side sends along with a result. `changes` is worked out only on request."""

    git: Git | None
    changes: Changes | None


class Usage(Record):
    """Input includes the cached tokens, and output the reasoning. What nobody reported is None."""

    input_tokens: int | None
    cached_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    seconds: float


class Message(Record):
    message_id: str
    thread_id: str
    kind: str
    from_agent: str
    to_agent: str | None
    in_reply_to: str | None
    summary: str
    body: str
    payload_json: Any
    artifacts: list[Artifact]
    git: Git | None
    created_at: str
    truncated: bool = False
    answered: bool = False
    changes: Changes | None = None
    # The body is what a program printed, and not Markdown.
    printed: bool = False


class Thread(Record):
    thread_id: str
    subject: str
    status: str
    priority: str
    created_by: str
    assigned_to: str | None
    pool: str | None
    run_id: str | None
    key: str | None
    depends_on: list[str]
    ready: bool
    attempts: int
    max_attempts: int
    lease: Lease | None
    latest_message_id: str
    created_at: str
    updated_at: str
    step: str = "work"
    landed_commit: str | None = None
    # Why a pending thread is not ready: `dependencies`, `cannot_start`, `backoff` or `paths`.
    not_ready: str | None = None
    paths: list[str] | None = None
    usage: Usage | None = None
    # Of a thread with review or landing. `commit` is the one that `author` handed in.
    reviewer: str | None = None
    review_pool: str | None = None
    land: str | None = None
    round: int | None = None
    max_rounds: int | None = None
    author: str | None = None
    commit: str | None = None
    approved_by: str | None = None


class Event(Record):
    event_id: int
    type: str
    thread_id: str | None
    agent: str
    status: str | None
    message_id: str | None
    summary: str
    created_at: str


class Dependency(Record):
    thread_id: str
    subject: str
    key: str | None
    result: Message | None


class Result(Record):
    """What a command returns: the fields of `data` as attributes, and its warnings."""

    @property
    def warnings(self) -> list[Notice]:
        warnings: list[Notice] = self.__dict__.setdefault("warnings", [])
        return warnings


class ThreadResult(Result):
    """A change to a thread that adds no message."""

    thread: Thread
    event_id: int


class MessageResult(ThreadResult):
    """A change to a thread with its message. `unread` is set for the holder, `question` by an answer."""

    message: Message
    unread: int | None = None
    question: Message | None = None
    also_told: list[str] | None = None
    replayed: bool = False


class RenewResult(ThreadResult):
    unread: int


class ClaimResult(ThreadResult):
    lease: ClaimedLease
    messages: list[Message]
    dependencies: list[Dependency]
    unread: int
    more: bool
    replayed: bool = False


class ThreadsResult(Result):
    threads: list[Thread]
    more: bool


class ThreadState(Record):
    thread_id: str
    key: str | None
    status: str
    step: str = "work"
    assigned_to: str | None = None
    landed_commit: str | None = None


class ReadResult(Result):
    """Mail. `states` says how each of its threads stands now."""

    messages: list[Message]
    more: bool
    open_threads: int
    states: list[ThreadState]


class BroadcastResult(Result):
    threads: list[Thread]
    messages: list[Message]
    replayed: bool = False


class ShowResult(Result):
    thread: Thread
    messages: list[Message]
    earlier_unread: list[Message]
    dependencies: list[Dependency] | None = None


class ReplyResult(Result):
    """The message that ended a `wait_reply` or an `ask`."""

    woke: bool
    message: Message
    thread: Thread
    next_event_id: int
    earlier_unread: list[Message]
    unread: int
