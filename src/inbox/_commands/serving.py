"""The commands that serve the inbox to other programs."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

COMMANDS = [
    Command(
        "mcp",
        CONNECTING,
        "Serve the everyday commands as MCP tools on stdin and stdout",
        [Option("--project", "DIR", "Work as if started in this folder", default="the working directory")],
        ["inbox mcp --agent worker-a"],
        "An MCP client starts it; `inbox setup --mcp` arranges that. It needs the [mcp] extra, "
        "and reads files only from within the project.",
        handler="mcp:serve",
    ),
]
