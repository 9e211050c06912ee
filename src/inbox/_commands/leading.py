"""The commands of whoever hands out work."""

from __future__ import annotations

from inbox._commands import CODING, LEADING, Command, Option
from inbox._commands.options import (
    BACKLOG,
    CONTENT,
    ENCODING,
    LEASE_TOKEN,
    LIMIT,
    OPTIONAL_TIMEOUT,
    REASON,
    THREAD,
    TIMEOUT,
)
from inbox._model import (
    CLOSED,
    DEFAULT_MAX_ATTEMPTS,
    DEFAULT_MAX_ROUNDS,
    DEFAULT_TIMEOUT_SECONDS,
    KINDS,
    PRIORITIES,
)

_FROM = Option("--from", "NAME", "The sender; wins over --agent", keyword="from_agent")
_THREAD_OR_RUN = Option("--thread", "ID", THREAD.help)
VERDICT = (
    Option("--thread", "ID", "The thread that waits for review", required=True, env="INBOX_THREAD"),
    Option("--commit", "ID", "Only if this is still the commit under review"),
    LEASE_TOKEN,
    *CONTENT,
)
_SENDABLE = tuple(kind for kind in KINDS if kind != "result")

COMMANDS = [
    Command(
        "send",
        LEADING,
        "Open a thread for a worker, or instruct the one who has it",
        [
            Option("--to", "AGENT", "Who is to do it"),
            Option("--pool", "NAME", "Or: the pool whose first free worker is to do it"),
            Option("--subject", "TEXT", "The thread's title", default="the summary"),
            Option("--priority", "LEVEL", "Higher is claimed first", default="normal", choices=PRIORITIES),
            Option("--run", "NAME", "The group of threads it belongs to"),
            Option("--key", "KEY", "A short name within the run, which serves in place of its id"),
            Option("--depends-on", "ID", "Threads that must be done first", "list"),
            Option(
                "--max-attempts", "N", "Claims before it fails for good", "int", default=DEFAULT_MAX_ATTEMPTS
            ),
            Option("--review-pool", "NAME", "Have the work reviewed by this pool"),
            Option("--reviewer", "AGENT", "Or: by this agent"),
            Option("--land", "BRANCH", "Have the work checked and merged into this branch"),
            Option(
                "--max-rounds", "N", "Hand-ins before it fails for good", "int", default=DEFAULT_MAX_ROUNDS
            ),
            Option("--paths", "GLOBS", "What it will touch; threads that overlap take turns", "list"),
            Option("--check", "COMMAND", "A shell command of its own that must pass, in a sandbox"),
            Option("--thread", "ID", "Add an instruction to this thread instead"),
            Option(
                "--kind", "KIND", "With --thread, the message's kind", default="control", choices=_SENDABLE
            ),
            Option("--in-reply-to", "ID", "With --thread, the message it refers to"),
            _FROM,
            *CONTENT,
        ],
        [
            'inbox send --to worker-a "Add retries to the HTTP client"',
            'inbox send retries "Also cover the upload path"',
        ],
        "A worker cannot finish past an instruction without seeing it. To answer a question, use reply.",
    ),
    Command(
        "reply",
        LEADING,
        "Answer a question",
        [
            THREAD,
            Option("--to", "AGENT", "Who gets it", default="whoever asked"),
            Option("--in-reply-to", "ID", "The question", default="the latest unanswered one"),
            Option("--kind", "KIND", "The message's kind", default="answer", choices=_SENDABLE),
            _FROM,
            *CONTENT,
        ],
        ['inbox reply retries "Yes, retry read time-outs too"'],
        "An answer to no question counts as an instruction.",
    ),
    Command(
        "read",
        LEADING,
        "Read your unread messages from all threads",
        [
            Option("--wait", "", f"Wait up to {DEFAULT_TIMEOUT_SECONDS} s for one that is not mere progress"),
            OPTIONAL_TIMEOUT,
            LIMIT,
            Option("--peek", "", "Leave them unread"),
            Option("--last", "N", "Show your latest messages again, read or not", "int"),
        ],
        ["inbox read --wait"],
        "A leader's whole loop is read --wait and reply. Workers use it too. Exits 10 if there is nothing.",
    ),
    Command(
        "wait",
        LEADING,
        "Sleep until threads are done",
        [
            Option("--thread", "ID", "The threads", "list"),
            Option("--run", "NAME", "All threads of this run"),
            TIMEOUT,
        ],
        ["inbox wait --run release"],
        "Exits 11 if one fails, is cancelled or can never start, and 10 while one has a question for you.",
        handler="handlers.views:wait",
    ),
    Command(
        "plan",
        LEADING,
        "Open many threads at once from a plan or a backlog",
        [
            Option("file", "FILE", "The plan; - is stdin", "file", required=True),
            Option("--run", "NAME", "The run's name", default="the plan's `run`"),
            *BACKLOG,
            Option("--dry-run", "", "Check it and show what it would add"),
            ENCODING,
        ],
        [
            "inbox plan release.yaml",
            "inbox plan tasks.md --pool coders --run v2 --dry-run",
            "echo '{run: v2, tasks: [{key: a, pool: devs, summary: Build}, "
            "{key: b, pool: devs, summary: Test, depends_on: [a]}]}' | inbox plan -",
        ],
        "A plan has `run` and `tasks`. Each task has a `key` and send's options: summary, body, to or pool, "
        "priority, max_attempts, depends_on (by key) and so on. Applied again, it adds new keys, and "
        "tasks that have not started follow the file.",
    ),
    Command(
        "broadcast",
        LEADING,
        "Instruct everyone who holds a thread",
        [Option("--run", "NAME", "Only within this run"), *CONTENT],
        ['inbox broadcast "main moved: rebase before you finish"'],
    ),
    Command(
        "edit",
        LEADING,
        "Change an open thread's text, priority, attempts or dependencies",
        [
            THREAD,
            Option("--subject", "TEXT", "The new title"),
            Option("--summary", "TEXT", "A pending task's new summary"),
            Option("--body", "TEXT", "A pending task's new body; - is stdin"),
            Option("--max-attempts", "N", "Claims before it fails for good", "int"),
            Option("--priority", "LEVEL", "The new priority", choices=PRIORITIES),
            Option("--depends-on", "ID", "The whole new list; '' clears it", "list"),
        ],
        ["inbox edit retries --priority urgent"],
    ),
    Command(
        "cancel",
        LEADING,
        "Close a thread that is no longer wanted",
        [
            _THREAD_OR_RUN,
            Option("--run", "NAME", "Or: all open threads of this run", cli_only=True),
            REASON,
            *CONTENT,
        ],
        ['inbox cancel retries "Fixed upstream"', "inbox cancel --run release"],
        "If it was split, its open parts are cancelled too.",
        handler="handlers.steer:cancel",
    ),
    Command(
        "reassign",
        LEADING,
        "Give a thread to someone else",
        [
            THREAD,
            Option("--to", "AGENT", "Its new worker"),
            Option("--pool", "NAME", "Or: its new pool"),
            REASON,
            *CONTENT,
        ],
        ["inbox reassign retries --to worker-b"],
        "Ends any lease, without spending an attempt, and tells both sides.",
    ),
    Command(
        "reopen",
        LEADING,
        "Send a closed thread out again",
        [
            _THREAD_OR_RUN,
            Option("--run", "NAME", "Or: the threads of this run", cli_only=True),
            Option(
                "--status",
                "STATUS",
                "With --run, which",
                "list",
                default="failed",
                choices=CLOSED,
                cli_only=True,
            ),
            Option("--to", "AGENT", "Who is to do it", default="its last holder, or the pool of a runner"),
            Option("--pool", "NAME", "Or: the pool that is to do it"),
            *CONTENT,
        ],
        ['inbox reopen retries "The upload test still fails"', "inbox reopen --run release --status failed"],
        handler="handlers.steer:reopen",
    ),
    Command(
        "approve",
        CODING,
        "Pass the work that was handed in for review",
        [
            *VERDICT,
            Option(
                "--plan", "FILE", "For a goal's plan: open these tasks in its place", "file", cli_only=True
            ),
        ],
        ["inbox approve retries", "inbox approve refunds/plan --plan edited.yaml"],
        "The named reviewer and the thread's creator need no claim. Its author can never give the verdict. "
        "A run's verifier gives a line of evidence for each criterion: `1. met: what it saw`.",
        handler="handlers.approve:approve",
    ),
    Command(
        "reject",
        CODING,
        "Send the work back with remarks",
        VERDICT,
        ['inbox reject retries "The last error is swallowed"'],
        "The same thread returns to its worker, and is reviewed again. After its last round it is failed.",
    ),
    Command(
        "adopt",
        LEADING,
        "Take over as the leader of open threads",
        [
            Option("--run", "NAME", "Those of this run"),
            Option("--from", "NAME", "Those of this leader", keyword="from_leader"),
        ],
        ["inbox adopt --run release", "inbox adopt --from night-lead"],
        "Their unread mail and open questions become yours, and the former leader is told.",
    ),
    Command(
        "dismiss",
        LEADING,
        "Tell workers that no more work is coming",
        [Option("--pool", "NAME", "These pools", "list"), Option("--to", "AGENT", "These agents", "list")],
        ["inbox dismiss --pool backend"],
        "Once nothing there can still start, their claims end at once. New work undoes it.",
    ),
]
