"""The commands of whoever takes work."""

from __future__ import annotations

from inbox._commands import WORKING, Command, Option
from inbox._commands.options import (
    CONTENT,
    ENCODING,
    HELD_THREAD,
    IDEMPOTENCY_KEY,
    LEASE_TOKEN,
    LIMIT,
    MY_POOLS,
    OPTIONAL_TIMEOUT,
    THREAD,
    TIMEOUT,
)
from inbox._model import (
    DEFAULT_LEASE_SECONDS,
    DEFAULT_REPLY_KINDS,
    DEFAULT_TIMEOUT_SECONDS,
    KINDS,
    STATUSES,
)

COMMANDS = [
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
        "update",
        WORKING,
        "Report progress, or block on a question without waiting",
        [
            HELD_THREAD,
            Option("--status", "STATUS", "How it stands", required=True, choices=("in_progress", "blocked")),
            LEASE_TOKEN,
            *CONTENT,
        ],
        ['inbox update retries --status in_progress --summary "Tests written"'],
        "While you are blocked and unanswered, your lease is paused.",
    ),
    Command(
        "ask",
        WORKING,
        "Ask a question and sleep until it is answered",
        [HELD_THREAD, TIMEOUT, LEASE_TOKEN, *CONTENT],
        ['inbox ask retries "Should retries cover read time-outs?"'],
        "On exit 10, run it again, with or without the question: it waits on without asking twice. "
        "An instruction or a cancellation also ends the wait.",
    ),
    Command(
        "done",
        WORKING,
        "Finish your thread with its result",
        [
            HELD_THREAD,
            Option("--force", "", "Finish even past an unread instruction or answer"),
            Option("--no-changes", "", "There is nothing to land, and that is right"),
            LEASE_TOKEN,
            *CONTENT,
        ],
        ['inbox done retries "Retries added" --artifact report.md'],
        "If an instruction or an answer is unread, this shows it and exits 30. Act on it, then run done "
        "again. A thread with a review or a branch to land on is handed on, with the commit checked out "
        "here.",
    ),
    Command(
        "split",
        WORKING,
        "Divide your thread into parts, or hand in the plan for a goal",
        [
            Option("file", "FILE", "The plan; - is stdin", "file", required=True),
            HELD_THREAD,
            LEASE_TOKEN,
            ENCODING,
        ],
        ["inbox split parts.yaml --thread retries"],
        "The plan has `tasks`, each with a key and a summary, and perhaps body, depends_on, paths, check and "
        "context. A planner's has `criteria` too, and waits for the leader's review. Another thread's parts "
        "start at once on its terms, and it waits for them. Either way your lease ends.",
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
        ['inbox fail retries --retry --summary "The registry timed out"'],
    ),
    Command(
        "release",
        WORKING,
        "Hand your thread back without spending an attempt",
        [HELD_THREAD, LEASE_TOKEN, *CONTENT],
        ['inbox release retries "Needs a GPU"'],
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
        ["inbox renew retries --lease-seconds 3600"],
        "Every write to the thread, and waiting on it, renews the lease too.",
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
        ["inbox wait-reply retries"],
        "Without --after-*, an unread reply that came after your latest question ends it at once. "
        "Exits 10 on a time-out or a closed thread.",
    ),
]
