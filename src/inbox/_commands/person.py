"""The commands for a person at a terminal or away from it."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

COMMANDS = [
    Command(
        "completion",
        CONNECTING,
        "Print a tab-completion script",
        [Option("shell", "SHELL", "The shell", required=True, choices=("bash", "zsh", "fish"))],
        ['eval "$(inbox completion bash)"', "inbox completion fish | source"],
        "In zsh, load it after compinit.",
        handler="completion:completion",
    ),
]
