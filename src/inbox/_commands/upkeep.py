"""The commands that look after an inbox as a whole."""

from __future__ import annotations

from inbox._commands import UPKEEP, Command, Option

COMMANDS = [
    Command(
        "doctor",
        UPKEEP,
        "Check the inbox and its set-up, and say how to fix what is wrong",
        [],
        ["inbox doctor"],
        "Changes nothing, though like any command it upgrades an older database. It is safe while agents "
        "work, and exits 0 unless something is broken.",
        handler="handlers.doctor:doctor",
    ),
    Command(
        "export",
        UPKEEP,
        "Write a copy of everything as JSON Lines",
        [Option("--output", "FILE", "Write it here, whole or not at all", default="stdout")],
        ["inbox export --output backup.jsonl", "inbox export | gzip > backup.jsonl.gz"],
        "One consistent snapshot, taken while others write: ids, cursors, leases and artifacts included.",
        handler="handlers.upkeep:export",
    ),
    Command(
        "import",
        UPKEEP,
        "Fill an empty inbox from an export",
        [Option("file", "FILE", "The export; - is stdin", "file", required=True)],
        ["inbox --db new.db init && inbox --db new.db import backup.jsonl"],
        "All or nothing. The inbox may be on either back end; make it first with inbox init.",
        handler="handlers.upkeep:import_export",
    ),
    Command(
        "prune",
        UPKEEP,
        "Remove old closed threads, with their logs and clones",
        [
            Option("--older-than", "AGE", "Unchanged for this long, such as 30d, 12h or 90m", required=True),
            Option("--dry-run", "", "Only count what would go"),
        ],
        ["inbox prune --older-than 30d --dry-run", "inbox prune --older-than 30d"],
        "Keeps what open threads depend on, threads with unread results, runs that are still going, "
        "every branch, and clones with work that is on no branch. Ignored files in other clones are deleted.",
        handler="handlers.upkeep:prune",
    ),
]
