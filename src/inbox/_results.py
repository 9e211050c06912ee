"""The results of the less frequent commands. They are apart from `_model` so that the others start sooner."""

from __future__ import annotations

from inbox._model import Artifact, Changes, Event, Message, Record, Result, Thread, Usage


class Pause(Record):
    """Why a `pool`, a `runner`, a `run` or the landing on a `branch` (its `scope`) does not go on."""

    scope: str
    name: str
    reason: str
    summary: str
    agent: str
    since: str
    until: str | None
    # The command that ends it, if one does.
    remedy: str | None


class FinishedThread(Thread):
    result: Message | None


class Match(Record):
    """A message found by `search`: a snippet stands in for its body."""

    message_id: str
    thread_id: str
    subject: str
    kind: str
    from_agent: str
    to_agent: str | None
    summary: str
    snippet: str
    created_at: str


class Agent(Record):
    agent: str
    last_seen: str | None
    holding: list[str]
    pools: list[str] | None = None
    waiting: bool = False
    dismissed: bool = False


class Need(Record):
    """A thread that waits for a person, and the `remedy`: the command that they would run next.

    `reason` is `question`, `review`, `failed`, `lapsed`, `cannot_start` or `unclaimed`.
    """

    reason: str
    thread_id: str
    run_id: str | None
    key: str | None
    subject: str
    agent: str | None
    to_agent: str | None
    message_id: str | None
    summary: str
    since: str
    remedy: str


class Attempt(Record):
    """One claim by a runner. `preset` is the coding agent that it ran, if it ran one."""

    agent: str
    step: str
    preset: str | None
    started_at: str
    running: bool
    outcome: str | None
    usage: Usage


class Check(Record):
    """One run of a check, on `commit`. Lists leave out its `output`, of which the end is kept."""

    check_id: str
    kind: str
    branch: str | None
    commit: str | None
    command: str
    verdict: str
    cause: str
    seconds: float
    created_at: str | None = None
    output: str | None = None
    # The commit's tree, if the check failed.
    tree: str | None = None

    @property
    def has_passed(self) -> bool:
        return self.verdict == "passed"


class Finding(Record):
    """Something to look at in what a thread handed in. `allowed_by` is who let it land, if it had to be."""

    thread_id: str
    run_id: str | None
    key: str | None
    kind: str
    summary: str
    check_id: str | None
    allowed_by: str | None


class Criterion(Record):
    """`verdict` is `met`, `unmet`, or `withdrawn` if only work that was reverted would meet it."""

    text: str
    verdict: str
    evidence: str


class Verdict(Record):
    """What a verifier found at `commit`. It is `void` once more has landed, or the criteria have changed."""

    thread_id: str
    goal: str | None
    commit: str | None
    met: bool
    void: bool
    summary: str
    criteria: list[Criterion]


class Ending(Record):
    """A closed thread, with the summary of its result and what that changed."""

    thread: Thread
    summary: str
    changes: Changes | None
    # Where its work is, unless that has landed.
    branch: str | None
    # The commands that passed on its work.
    checks: list[str]
    reverted: bool
    # Its revert may have left some of it on the branch.
    remains: bool


class InitResult(Result):
    db: str
    schema_version: int
    created: bool


class WatchResult(Result):
    woke: bool
    events: list[Event]
    next_event_id: int


class StatusResult(Result):
    counts: dict[str, int]
    agents: list[Agent]
    attention: list[Need]
    more: bool
    holding: list[Thread] | None = None
    unread: int | None = None
    next: str | None = None
    pauses: list[Pause] | None = None
    quiet_leaders: list[str] | None = None
    steps: dict[str, int] | None = None


class WaitResult(Result):
    threads: list[FinishedThread]


class Terms(Record):
    """What every task of a run takes, unless it has its own.

    In setting them, None keeps an unfinished run's term as it is, and an empty text drops it.
    """

    pool: str
    judge_pool: str | None = None
    land: str | None = None
    push: str | None = None
    check: str | None = None
    reviewer: str | None = None
    review_pool: str | None = None
    max_rounds: int | None = None
    # The branch into which a pull request leads from `land`. It is not kept: None drops it.
    base: str | None = None


class Route(Record):
    """Where some threads go. A queue is `agent:NAME` or `pool:NAME`."""

    work_queue: str
    review_queue: str | None
    land: str | None


class PlanResult(Result):
    run_id: str
    threads: list[Thread]
    added: list[str]
    dry_run: bool
    # Of a backlog: how many items were left out as finished, and as deferred or no tasks.
    finished: int | None = None
    skipped: int | None = None
    # For `inbox run`: how many tasks its branch already holds, its terms, and the ways of its open threads.
    landed: int | None = None
    terms: Terms | None = None
    routes: list[Route] | None = None


class AdoptResult(Result):
    threads: list[Thread]
    former_leaders: list[str]


class DismissResult(Result):
    agents: list[str]
    pools: list[str]
    event_id: int


class PauseResult(Result):
    """`changed` lists the pools that were not in that state yet. `pauses` has all that now stand."""

    pools: list[str]
    changed: list[str]
    pauses: list[Pause]


class LogsResult(Result):
    """`skipped` counts the bytes before `text` that are gone. Pass `position` as `after` to go on."""

    thread: Thread
    attempts: list[Attempt]
    checks: list[Check]
    text: str
    skipped: int
    position: int


class PullRequest(Record):
    """`state` is `open`, `merged` or `closed`, as the run last saw it."""

    number: int
    url: str
    state: str


class ReportResult(Result):
    """`elapsed_seconds` runs from the first attempt to the last change. `more` means that a list was cut."""

    run_id: str | None
    since: str | None
    counts: dict[str, int]
    usage: Usage
    elapsed_seconds: float
    done: list[Ending]
    failed: list[Ending]
    # What was cancelled because it depends on a reverted task.
    withdrawn: list[Ending]
    cancelled: list[Ending]
    attention: list[Need]
    pauses: list[Pause]
    more: bool
    findings: list[Finding]
    goal: str | None = None
    verdict: Verdict | None = None
    pull_request: PullRequest | None = None


class SearchResult(Result):
    messages: list[Match]
    more: bool


class ArtifactResult(Result):
    """A stored artifact. `content` is its bytes; `output` is where they were written, if anywhere."""

    artifact: Artifact
    output: str | None
    content: bytes
