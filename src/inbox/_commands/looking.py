"""The commands that show what is going on."""

from __future__ import annotations

from inbox._commands import LOOKING, Command, Option
from inbox._commands.options import (
    LIMIT,
    THREAD,
    TIMEOUT,
)
from inbox._model import (
    DEFAULT_EVENT_LIMIT,
    DEFAULT_LIMIT,
    DEFAULT_LIST_LIMIT,
    STATUSES,
)

_AFTER_EVENT = Option(
    "--after-event", "N", "Start after this event; 0 is the beginning", "int", default="now"
)

COMMANDS = [
    Command(
        "status",
        LOOKING,
        "See the team, what needs attention, and what to do next",
        [
            Option(
                "--limit", "N", "How many of each sort need attention at most", "int", default=DEFAULT_LIMIT
            ),
            Option("--run", "NAME", "Only this run's threads"),
            Option("--all", "", "Leave nothing out", cli_only=True),
            Option("--watch", "", "Redraw on every change until stopped", cli_only=True),
        ],
        ["inbox status", "inbox status --watch"],
        handler="handlers.views:status",
    ),
    Command(
        "list",
        LOOKING,
        "List all threads, the most recently changed first",
        [
            Option("--status", "STATUS", "Only with these statuses", "list", choices=(*STATUSES, "open")),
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
        handler="handlers.views:list_threads",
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
            Option("--dependencies", "", "Also the results of the threads that it depends on"),
        ],
        ["inbox show retries --last 3"],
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
            Option("--all", "", "Everyone's threads, not only yours"),
            Option("--limit", "N", "How many events at most", "int", default=DEFAULT_EVENT_LIMIT),
            TIMEOUT,
            Option("--follow", "", "Print one event a line until stopped", cli_only=True),
        ],
        ["inbox watch --run release --status blocked,failed", "inbox watch --follow"],
        "Given an agent, only the threads that it created or is assigned count, unless you pass --all.",
        handler="handlers.views:watch",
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
        handler="handlers.views:search",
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
        handler="handlers.views:artifact",
    ),
]
