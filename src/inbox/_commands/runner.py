"""The commands that run a program for each thread, and watch over it."""

from __future__ import annotations

from inbox._commands import CODING, WORKING, Command, Option
from inbox._commands.options import MY_POOLS, THREAD
from inbox._model import DEFAULT_LIST_LIMIT

RUNNER_LEASE_SECONDS = 30
DEFAULT_MAX_FAILURES = 5
BRIEF_FORMATS = ("markdown", "json")
AGENT_NAMES = ("claude", "codex", "gemini", "opencode")

# `inbox run` takes these too.
COMMAND = Option(
    "command", "-- COMMAND", "The program and its arguments, or more arguments for --with", "words"
)
WITH = Option(
    "--with", "AGENT", "Run this coding agent, unattended", choices=AGENT_NAMES, keyword="with_agent"
)
CONCURRENCY = Option("--concurrency", "N", "How many threads at once", "int", default=1)
BRIEF = Option("--brief", "FORMAT", "What stdin gets", default="markdown", choices=BRIEF_FORMATS)
LIMITS = (
    Option("--task-timeout-seconds", "S", "End a command that runs longer, and retry", "number"),
    Option(
        "--idle-timeout-seconds",
        "S",
        "End a command that is silent this long, and retry",
        "number",
        default="the agent's, else none",
    ),
    Option(
        "--max-failures",
        "N",
        "Stop if the program fails in the same words on N threads in a row; 0 never does",
        "int",
        default=DEFAULT_MAX_FAILURES,
    ),
    Option("--budget-usd", "USD", "Start no more work once the open runs have cost this much", "number"),
    Option("--budget-tokens", "N", "The same, in input plus output tokens", "int"),
)
NO_SANDBOX = Option("--no-sandbox", "", "Do not confine agents and checks; INBOX_SANDBOX=off does the same")
WORKTREE_OPTIONS = (
    Option("--copy", "GLOB", "Copy these untracked files, such as .env, into each clone", "texts"),
    Option("--prepare", "COMMAND", "A shell command that sets up a new clone", default="from the lock file"),
    Option("--worktrees-in", "DIR", "Where the clones go", default="your state folder"),
    NO_SANDBOX,
)
LEASE_SECONDS = Option(
    "--lease-seconds",
    "S",
    "How soon others take over if the runner dies",
    "number",
    default=RUNNER_LEASE_SECONDS,
)
_POOL = Option("--pool", "NAME", "The pool, or several", "list", required=True)

COMMANDS = [
    Command(
        "work",
        WORKING,
        "Claim threads and run a command or a coding agent for each",
        [
            COMMAND,
            WITH,
            MY_POOLS,
            CONCURRENCY,
            Option("--until-idle", "", "Exit once no open thread can reach it any more"),
            Option("--check", "COMMAND", "A shell command that must pass after the work"),
            *LIMITS,
            BRIEF,
            Option("--worktree", "", "Run each thread in a sandboxed clone of its own, as --with does"),
            *WORKTREE_OPTIONS,
            Option("--push", "REMOTE", "Publish each thread's branch there, and fetch the others'"),
            LEASE_SECONDS,
            Option("--dry-run", "", "Print the command line, and run nothing"),
        ],
        [
            "inbox work --pool coders --until-idle -- ./review.sh",
            'inbox work --pool coders --with claude --concurrency 4 --worktree --check "pytest -q"',
            "inbox work --agent tester --brief json -- python run_tests.py",
        ],
        "The command gets the brief on stdin, and INBOX_DB, INBOX_AGENT, INBOX_THREAD and INBOX_LEASE_TOKEN. "
        "Exit 0 is done, with stdout as the result; anything else is retried. Exit 10 with a question open "
        "waits for the answer and runs it again. Exit 75 waits and spends no attempt. "
        "Ctrl-C hands the threads back. Without --agent or INBOX_AGENT, a pool's runner makes up a name.",
        handler="crew.work:work",
    ),
    Command(
        "logs",
        CODING,
        "Show what a thread's command is printing",
        [
            THREAD,
            Option("--follow", "", "Go on until the thread is closed", cli_only=True),
            Option("--after", "N", "Only what follows this position, from an earlier answer", "int"),
        ],
        ["inbox logs keygen --follow"],
        "The last 256 KiB are kept. It lists the thread's checks: give one's id in place of the thread "
        "to see its output. With --json, it also lists the attempts and their usage.",
        handler="crew.logs:logs",
    ),
    Command(
        "report",
        CODING,
        "What finished, what failed, what needs you, and the cost",
        [
            Option("--run", "NAME", "Only this run"),
            Option("--since", "AGE", "Leave out what was over before then, such as 12h"),
            Option("--limit", "N", "How many threads in each list", "int", default=DEFAULT_LIST_LIMIT),
        ],
        ["inbox report --since 12h", "inbox report --run auth"],
        handler="crew.report:report",
    ),
    Command(
        "pause",
        CODING,
        "Hold a pool's claims; started work goes on",
        [_POOL, Option("--reason", "TEXT", "Why, in one line")],
        ['inbox pause --pool coders --reason "main is being rebased"'],
        handler="crew.pause:pause",
    ),
    Command(
        "resume",
        CODING,
        "Let a paused pool go on",
        [_POOL],
        ["inbox resume --pool coders"],
        "A runner of the pool that is waiting out an outage tries again at once.",
        handler="crew.pause:resume",
    ),
]
