"""The commands of a thread's life."""

from __future__ import annotations

from inbox._commands import CONNECTING, LEADING, LOOKING, WORKING, Command, Option
from inbox._commands.options import (
    CONTENT,
    HELD_THREAD,
    IDEMPOTENCY_KEY,
    LEASE_TOKEN,
    LIMIT,
    MY_POOLS,
    OPTIONAL_TIMEOUT,
    REASON,
    THREAD,
    TIMEOUT,
)
from inbox._model import (
    DEFAULT_EVENT_LIMIT,
    DEFAULT_LEASE_SECONDS,
    DEFAULT_LIST_LIMIT,
    DEFAULT_MAX_ATTEMPTS,
    DEFAULT_REPLY_KINDS,
    DEFAULT_TIMEOUT_SECONDS,
    KINDS,
    PRIORITIES,
    STATUSES,
)

_FROM = Option("--from", "NAME", "The sender; wins over --agent", keyword="from_agent")
_SENDABLE = tuple(kind for kind in KINDS if kind != "result")
_AFTER_EVENT = Option(
    "--after-event", "N", "Start after this event; 0 is the beginning", "int", default="now"
)

COMMANDS = [
    Command("init", CONNECTING, "Create the database", [], ["inbox init"], "Safe to repeat or race."),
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
            Option("--depends-on", "ID", "Threads that must be done first", "list"),
            Option(
                "--max-attempts", "N", "Claims before it fails for good", "int", default=DEFAULT_MAX_ATTEMPTS
            ),
            Option("--thread", "ID", "Add an instruction to this thread instead"),
            Option(
                "--kind", "KIND", "With --thread, the message's kind", default="control", choices=_SENDABLE
            ),
            Option("--in-reply-to", "ID", "With --thread, the message it refers to"),
            _FROM,
            *CONTENT,
        ],
        [
            'inbox send --to worker-a --summary "Add retries to the HTTP client"',
            'inbox send --thread thr_k3x9q2ab7d --summary "Also cover the upload path"',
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
        ['inbox reply --thread thr_k3x9q2ab7d --summary "Yes, retry read time-outs too"'],
        "An answer to no question counts as an instruction.",
    ),
    Command(
        "fetch",
        WORKING,
        "List the threads that are for you",
        [
            Option(
                "--status", "STATUS", "Which", "list", default="pending; any with --unread", choices=STATUSES
            ),
            MY_POOLS,
            Option("--unread", "", "Only those with messages that you have not read"),
            LIMIT,
        ],
        ["inbox fetch --status pending,blocked"],
        "Leaves out pending threads that are not ready, and marks nothing read. Exits 10 if there are none.",
    ),
    Command(
        "claim",
        WORKING,
        "Take a thread under a lease, and get its brief",
        [
            Option(
                "--thread", "ID", "The thread", default="the next ready one: highest priority, then oldest"
            ),
            MY_POOLS,
            Option(
                "--lease-seconds", "S", "How long you may be silent", "number", default=DEFAULT_LEASE_SECONDS
            ),
            Option("--wait", "", f"Wait up to {DEFAULT_TIMEOUT_SECONDS} s for one"),
            OPTIONAL_TIMEOUT,
            IDEMPOTENCY_KEY,
        ],
        ["inbox claim --pool backend --wait"],
        "Exits 10 if there is nothing to take, and 20 if the thread is someone else's.",
    ),
    Command(
        "renew",
        WORKING,
        "Extend your lease",
        [
            HELD_THREAD,
            Option("--lease-seconds", "S", "A new length for the lease", "number", default="unchanged"),
            LEASE_TOKEN,
        ],
        ["inbox renew --thread thr_k3x9q2ab7d --lease-seconds 3600"],
        "Every write to the thread, and waiting on it, renews the lease too.",
    ),
    Command(
        "update",
        WORKING,
        "Report progress, or block on a question without waiting",
        [
            HELD_THREAD,
            Option("--status", "STATUS", "How it stands", required=True, choices=("in_progress", "blocked")),
            LEASE_TOKEN,
            *CONTENT,
        ],
        ['inbox update --thread thr_k3x9q2ab7d --status in_progress --summary "Tests written"'],
        "While you are blocked and unanswered, your lease is paused.",
    ),
    Command(
        "done",
        WORKING,
        "Finish your thread with its result",
        [HELD_THREAD, Option("--force", "", "Finish even past an unread instruction"), LEASE_TOKEN, *CONTENT],
        ['inbox done --thread thr_k3x9q2ab7d --summary "Retries added" --artifact report.md'],
        "If an instruction is unread, this shows it and exits 30. Act on it, then run done again.",
    ),
    Command(
        "fail",
        WORKING,
        "Give up on your thread",
        [
            HELD_THREAD,
            Option("--retry", "", "Requeue it, after a backoff, if attempts remain"),
            LEASE_TOKEN,
            *CONTENT,
        ],
        ['inbox fail --thread thr_k3x9q2ab7d --retry --summary "The registry timed out"'],
    ),
    Command(
        "cancel",
        LEADING,
        "Close a thread that is no longer wanted",
        [THREAD, REASON, *CONTENT],
        ['inbox cancel --thread thr_k3x9q2ab7d --reason "Fixed upstream"'],
    ),
    Command(
        "show",
        LOOKING,
        "Show a thread and its messages in full",
        [
            THREAD,
            Option("--last", "N", "Only the last messages", "int", default="all"),
            Option("--message", "ID", "Only this message"),
            Option("--unread", "", "Only those that you have not read"),
            Option("--mark-read", "", "Mark what is shown as read"),
        ],
        ["inbox show --thread thr_k3x9q2ab7d --last 3"],
    ),
    Command(
        "list",
        LOOKING,
        "List all threads, the most recently changed first",
        [
            Option("--status", "STATUS", "Only with these statuses", "list", choices=STATUSES),
            Option("--assigned-to", "AGENT", "Only this agent's"),
            Option("--created-by", "AGENT", "Only those this agent sent"),
            Option("--pool", "NAME", "Only those of these pools", "list"),
            Option("--run", "NAME", "Only those of this run"),
            Option("--limit", "N", "How many at most", "int", default=DEFAULT_LIST_LIMIT),
            Option("--offset", "N", "How many to skip", "int", default=0),
            Option("--graph", "", "Draw the dependencies as a tree, with no default limit", cli_only=True),
            Option("--mermaid", "", "Draw them as a Mermaid flowchart", cli_only=True),
        ],
        ["inbox list --status blocked,failed", "inbox list --run release --graph"],
        handler="views:list_threads",
    ),
    Command(
        "wait-reply",
        WORKING,
        "Sleep until someone replies on a thread",
        [
            THREAD,
            Option(
                "--kinds",
                "KIND",
                "What ends the wait",
                "list",
                default=",".join(DEFAULT_REPLY_KINDS),
                choices=KINDS,
            ),
            Option("--after-message", "ID", "Take the first match after this message"),
            Option("--after-event", "N", "Take the first match after this event", "int"),
            TIMEOUT,
        ],
        ["inbox wait-reply --thread thr_k3x9q2ab7d"],
        "Without --after-*, an unread reply that came after your latest question ends it at once. "
        "Exits 10 on a time-out or a closed thread.",
    ),
    Command(
        "watch",
        LOOKING,
        "Sleep until something happens, or follow the event log",
        [
            _AFTER_EVENT,
            Option("--thread", "ID", "Only this thread's events"),
            Option("--run", "NAME", "Only this run's"),
            Option("--status", "STATUS", "Only events that leave these statuses", "list", choices=STATUSES),
            Option("--limit", "N", "How many events at most", "int", default=DEFAULT_EVENT_LIMIT),
            TIMEOUT,
            Option("--follow", "", "Print one event a line until stopped", cli_only=True),
        ],
        ["inbox watch --run release --status blocked,failed", "inbox watch --follow"],
        "Given an agent, only the threads that it created or is assigned count.",
        handler="views:watch",
    ),
    Command(
        "artifact",
        LOOKING,
        "Get a stored artifact back",
        [
            Option("artifact_id", "ID", "The artifact", required=True),
            Option("--output", "FILE", "Where to write it", default="stdout"),
        ],
        ["inbox artifact art_7d2kq9x3m4bc --output report.md"],
        "With --json and no --output, the bytes are in data.content_base64.",
        handler="views:artifact",
    ),
]
