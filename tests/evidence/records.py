"""What the model remembers. Neither this nor the model imports anything from `inbox`."""

from dataclasses import dataclass, field

SECOND = 1_000_000
DAY = 86_400 * SECOND
HELD = ("claimed", "in_progress", "blocked")
CLOSED = ("done", "failed", "cancelled")
PRIORITIES = ("low", "normal", "high", "urgent")
# The sender of a notice: the contract asks only that it reaches its recipient as unread mail.
ANYONE_ELSE = "anyone else"


class Refused(Exception):
    def __init__(self, code, **facts):
        self.facts = {"error": code, **facts}


@dataclass(eq=False)
class Mail:
    kind: str
    sender: str
    to: str | None
    summary: str | None = None
    answers: "Mail | None" = None
    says_stuck: bool = False
    is_call: bool = False
    reassigns: bool = False
    # Both are learnt from the event log.
    id: str | None = None
    event: float = float("inf")

    @property
    def is_instruction(self):
        return self.kind == "control" or (self.kind == "answer" and self.answers is None)


@dataclass(eq=False)
class Lease:
    length: int
    ends: int
    # The holder's latest write, from which the 24 hours are counted.
    active: int
    brief: list
    paused: bool = False
    token: str | None = None
    question: Mail | None = None


@dataclass(eq=False)
class Task:
    creator: str
    assignee: str | None
    pool: str | None
    subject: str
    priority: str = "normal"
    run: str | None = None
    needs: list = field(default_factory=list)
    max_attempts: int = 3
    id: str | None = None
    status: str = "pending"
    attempts: int = 0
    lease: Lease | None = None
    not_before: int = 0
    last_holder: str | None = None
    # Whose `done` would still be accepted, and with which token.
    lapsed: tuple | None = None
    mail: list = field(default_factory=list)
    cursors: dict = field(default_factory=dict)
    # Questions that someone still waits on.
    open_questions: list = field(default_factory=list)
    last_event: int = 0
    updated: str = ""
    # Questions that were read before older mail, and notices that stopped being true before they were read.
    read_ahead: frozenset = frozenset()
    withdrawn: frozenset = frozenset()
    # Where the message that closed it lies in `mail`.
    closed_at: int = 0

    step: str = "work"
    # Of a thread with steps: who takes each, as (agent, pool).
    workers: tuple | None = None
    reviewers: tuple | None = None
    land: str | None = None
    round: int = 1
    max_rounds: int = 3
    author: str | None = None
    handed_in: Mail | None = None
    # The summaries of its hand-ins since it was last done.
    accounts: tuple = ()
    commit: str | None = None
    approved_by: str | None = None
    # Who has approved its latest hand-in, and for each (commit, kind) of a finding whether it is allowed.
    approvers: tuple = ()
    findings: dict = field(default_factory=dict)
    # Past the point of no return.
    is_landing: bool = False
    landed_commit: str | None = None
    paths: tuple = ()
    holds_paths: bool = False
    turn_files: frozenset = frozenset()
    holds_turn: bool = False

    @property
    def holder(self):
        return self.assignee if self.lease else None

    @property
    def unblocked(self):
        return all(need.status == "done" for need in self.needs)

    @property
    def is_lost(self):
        return self.status in ("failed", "cancelled") or self.stuck

    @property
    def stuck(self):
        return self.status == "pending" and any(need.is_lost for need in self.needs)

    def is_in_way_of(self, other):
        """A path is a file or a folder, never a pattern."""
        nested = any(
            f"{one}/".startswith(f"{two}/") or f"{two}/".startswith(f"{one}/")
            for one in self.paths
            for two in other.paths
        )
        return (self.holds_paths and not other.holds_paths and nested) or (
            self.holds_turn and not other.holds_turn and bool(self.turn_files & other.turn_files)
        )

    def may_be_taken_by(self, agent):
        if self.step == "review":
            return agent != self.author
        return self.step == "work" and self.reviewers != (agent, None)

    def can_reach(self, queue):
        is_queued = self.status == "pending" and queue == (self.assignee, self.pool)
        comes_back = self.status not in CLOSED and queue in (self.workers, self.reviewers)
        return not self.stuck and (is_queued or comes_back)

    def depends_on(self, other):
        return any(need is other or need.depends_on(other) for need in self.needs)

    def unread(self, agent, addresses=None):
        after = [mail for mail in self.mail[self.cursors.get(agent, 0) :] if mail not in self.read_ahead]
        return [mail for mail in after if mail.sender != agent and mail.to in (addresses or [agent])]

    def unread_or_pooled(self, agent):
        """On a named thread, what went to its pool counts for everyone but a mere creator."""
        return self.unread(agent, [agent] if self.creator == agent != self.assignee else [agent, None])

    def mark_read(self, agent, through):
        self.cursors[agent] = max(self.cursors.get(agent, 0), self.mail.index(through) + 1)

    def latest(self, kind, sender=None):
        found = [mail for mail in self.mail if mail.kind == kind and sender in (None, mail.sender)]
        return found[-1] if found else None

    def after(self, *marks):
        return self.mail[max((self.mail.index(mark) + 1 for mark in marks if mark), default=0) :]
