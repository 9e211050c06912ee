"""The commands that plug inbox into coding agents."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

COMMANDS = [
    Command("init", CONNECTING, "Create the database", [], ["inbox init"], "Safe to repeat or race."),
    Command(
        "guide",
        CONNECTING,
        "Print all that a model needs to use inbox",
        [Option("role", "ROLE", "Only this role's part", default="both", choices=("worker", "leader"))],
        ["inbox guide", "inbox guide worker"],
        handler="handlers.guide:guide",
    ),
    Command(
        "setup",
        CONNECTING,
        "Plug inbox into Claude Code, Codex, Gemini CLI or OpenCode",
        [
            Option(
                "harness",
                "HARNESS",
                "Which",
                "words",
                default="those found in the project",
                choices=("claude", "codex", "gemini", "opencode"),
            ),
            Option("--mcp", "", "Add the MCP server too"),
            Option("--dry-run", "", "Show what would change, and write nothing"),
            Option("--remove", "", "Take out what setup added; the database stays"),
        ],
        ["inbox setup", "inbox setup codex --mcp", "inbox setup --mcp --db https://inbox.example.com"],
        "Creates the database and installs the skill and the hooks, in the project's own files only. "
        "Safe to repeat.",
        handler="handlers.setup:setup",
    ),
    Command(
        "name",
        CONNECTING,
        "Show your agent name, or give this worktree one",
        [Option("name", "NAME", "The new name"), Option("--remove", "", "Take the name away")],
        ["inbox name worker-a"],
        "Commands and hooks in the worktree then use it, unless --agent or INBOX_AGENT says otherwise.",
        handler="handlers.name:name",
    ),
    Command(
        "hook",
        CONNECTING,
        "Answer a coding agent's hook event, read from stdin",
        [Option("--wake", "", "Wait in the background for mail, then exit 2 to wake the idle agent")],
        ["inbox hook < event.json"],
        "inbox setup installs it. It briefs the agent, delivers its mail, renews its leases and keeps it "
        "from walking away from a thread. Whatever goes wrong, it exits 0; INBOX_DEBUG=1 shows why.",
        handler="handlers.hook:hook",
        never_fails=True,
    ),
]
