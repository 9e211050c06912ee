"""The commands that plug inbox into coding agents."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

COMMANDS = [
    Command(
        "guide",
        CONNECTING,
        "Print all that a model needs to use inbox",
        [Option("role", "ROLE", "Only this role's part", default="both", choices=("worker", "leader"))],
        ["inbox guide", "inbox guide worker"],
        handler="guide:guide",
    ),
]
