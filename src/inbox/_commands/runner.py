"""The commands that run a program for each thread, and watch over it."""

from __future__ import annotations

from inbox._commands import WORKING, Command, Option
from inbox._commands.options import (
    MY_POOLS,
)

RUNNER_LEASE_SECONDS = 30
DEFAULT_MAX_FAILURES = 5
BRIEF_FORMATS = ("markdown", "json")

COMMANDS = [
    Command(
        "work",
        WORKING,
        "Claim threads and run a command for each",
        [
            Option("command", "-- COMMAND", "The program and its arguments", "words", required=True),
            MY_POOLS,
            Option("--concurrency", "N", "How many threads at once", "int", default=1),
            Option("--until-idle", "", "Exit once nothing it could take is ready, running or waiting"),
            Option("--task-timeout-seconds", "S", "End a command that runs longer, and retry", "number"),
            Option("--brief", "FORMAT", "What stdin gets", default="markdown", choices=BRIEF_FORMATS),
            Option("--worktree", "", "Run each thread in a git worktree and branch of its own"),
            Option(
                "--lease-seconds",
                "S",
                "How soon others take over if the runner dies",
                "number",
                default=RUNNER_LEASE_SECONDS,
            ),
        ],
        [
            "inbox work --pool coders --until-idle -- ./review.sh",
            "inbox work --pool coders --concurrency 4 --worktree -- claude -p --allowedTools Bash,Edit,Write",
            "inbox work --agent tester --brief json -- python run_tests.py",
        ],
        "The command gets the brief on stdin, and INBOX_DB, INBOX_AGENT, INBOX_THREAD and INBOX_LEASE_TOKEN. "
        "Exit 0 is done, with stdout as the result; anything else is retried. Exit 10 with a question open "
        "waits for the answer and runs it again. Ctrl-C hands the threads back. "
        "Without --agent or INBOX_AGENT, a pool's runner makes up a name.",
        handler="work:work",
    ),
]
