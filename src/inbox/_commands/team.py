"""The commands for running a team."""

from __future__ import annotations

from inbox._commands import LEADING, LOOKING, WORKING, Command, Option
from inbox._commands.options import (
    CONTENT,
    ENCODING,
    HELD_THREAD,
    LEASE_TOKEN,
    LIMIT,
    OPTIONAL_TIMEOUT,
    REASON,
    THREAD,
    TIMEOUT,
)
from inbox._model import DEFAULT_LIMIT, DEFAULT_TIMEOUT_SECONDS, PRIORITIES

COMMANDS = [
    Command(
        "ask",
        WORKING,
        "Ask a question and sleep until it is answered",
        [HELD_THREAD, TIMEOUT, LEASE_TOKEN, *CONTENT],
        ['inbox ask --thread thr_k3x9q2ab7d --summary "Should retries cover read time-outs?"'],
        "On exit 10, run the same command again: it waits on without asking twice. "
        "An instruction or a cancellation also ends the wait.",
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
        "status",
        LOOKING,
        "See the team, what needs attention, and what to do next",
        [
            Option(
                "--limit", "N", "How many of each sort need attention at most", "int", default=DEFAULT_LIMIT
            ),
            Option("--watch", "", "Redraw on every change until stopped", cli_only=True),
        ],
        ["inbox status", "inbox status --watch"],
        handler="views:status",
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
        handler="views:wait",
    ),
    Command(
        "plan",
        LEADING,
        "Open many threads at once from YAML or JSON",
        [
            Option("file", "FILE", "The plan; - is stdin", "file", required=True),
            Option("--run", "NAME", "The run's name", default="the plan's `run`"),
            Option("--dry-run", "", "Check it and show what it would add"),
            ENCODING,
        ],
        [
            "inbox plan release.yaml",
            "echo '{run: v2, tasks: [{key: a, pool: devs, summary: Build}, "
            "{key: b, pool: devs, summary: Test, depends_on: [a]}]}' | inbox plan -",
        ],
        "A plan has `run` and `tasks`. Each task has a `key` and send's options: summary, body, to or pool, "
        "priority, max_attempts, depends_on (by key) and so on. Applying it again adds only new keys.",
    ),
    Command(
        "broadcast",
        LEADING,
        "Instruct everyone who holds a thread",
        [Option("--run", "NAME", "Only within this run"), *CONTENT],
        ['inbox broadcast --summary "main moved: rebase before you finish"'],
    ),
    Command(
        "edit",
        LEADING,
        "Change an open thread's subject, priority or dependencies",
        [
            THREAD,
            Option("--subject", "TEXT", "The new title"),
            Option("--priority", "LEVEL", "The new priority", choices=PRIORITIES),
            Option("--depends-on", "ID", "The whole new list; '' clears it", "list"),
        ],
        ["inbox edit --thread thr_k3x9q2ab7d --priority urgent"],
    ),
    Command(
        "release",
        WORKING,
        "Hand your thread back without spending an attempt",
        [HELD_THREAD, LEASE_TOKEN, *CONTENT],
        ['inbox release --thread thr_k3x9q2ab7d --summary "Needs a GPU"'],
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
        ["inbox reassign --thread thr_k3x9q2ab7d --to worker-b"],
        "Ends any lease, without spending an attempt, and tells both sides.",
    ),
    Command(
        "reopen",
        LEADING,
        "Send a closed thread out again",
        [
            THREAD,
            Option("--to", "AGENT", "Who is to do it", default="its last holder"),
            Option("--pool", "NAME", "Or: the pool that is to do it"),
            *CONTENT,
        ],
        ['inbox reopen --thread thr_k3x9q2ab7d --summary "The upload test still fails"'],
    ),
    Command(
        "dismiss",
        LEADING,
        "Tell workers that no more work is coming",
        [Option("--pool", "NAME", "These pools", "list"), Option("--to", "AGENT", "These agents", "list")],
        ["inbox dismiss --pool backend"],
        "Once nothing there can still start, their claims end at once. New work undoes it.",
    ),
    Command(
        "search",
        LOOKING,
        "Find messages by their words",
        [
            Option("text", "TEXT", "Words that must all occur, in any letter case", "words", required=True),
            LIMIT,
        ],
        ["inbox search retry_policy src/http"],
        "Looks in subjects, summaries and bodies. Quotes and operators are just text.",
        handler="views:search",
    ),
]
