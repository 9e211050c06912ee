"""The commands for a person at a terminal or away from it."""

from __future__ import annotations

from inbox._commands import CONNECTING, LEADING, Command, Option

COMMANDS = [
    Command(
        "answer",
        LEADING,
        "Step through the open questions and reviews at a terminal",
        [Option("--thread", "ID", "Only this thread's"), Option("--run", "NAME", "Only this run's")],
        ["inbox answer", "inbox answer --run v2"],
        "Pick one of a question's options or type an answer. For a review, a approves, r rejects and d shows "
        "the diff. Enter skips and q quits. In a script, use reply, approve and reject.",
        handler="crew.answer:answer",
    ),
    Command(
        "notify",
        LEADING,
        "Send a notice whenever work needs a person",
        [
            Option(
                "destination",
                "URL",
                "Apprise URLs, or -- and a command that gets JSON on stdin",
                "words",
                default="the URLs in INBOX_NOTIFY_URLS",
            ),
            Option("--run", "NAME", "Only this run's threads"),
            Option("--once", "", "Send what is new, and exit"),
            Option("--test", "", "Send a test notice, and exit"),
        ],
        ["inbox notify ntfys://tk_TOKEN@ntfy.example.com/my-topic", "inbox notify -- ./page-me.sh"],
        "It tells of questions, reviews, failures, lapsed leases, pauses, spent budgets and finished runs. "
        "It carries on where it left off, tries a failed delivery again, and folds a burst into one notice. "
        "URLs need the [notify] extra.",
        handler="crew.notify:notify",
    ),
    Command(
        "completion",
        CONNECTING,
        "Print a tab-completion script",
        [
            Option("shell", "SHELL", "The shell", required=True, choices=("bash", "zsh", "fish")),
            Option("words", "-- WORDS", "The line to complete; the script passes it", "words"),
        ],
        ['eval "$(inbox completion bash)"', "inbox completion fish | source"],
        "It completes commands, flags, threads, runs, pools and agents. In zsh, load it after compinit.",
        handler="handlers.completion:completion",
    ),
]
