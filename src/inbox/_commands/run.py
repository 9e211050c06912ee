"""The commands that play a whole plan."""

from __future__ import annotations

from inbox._commands import CONNECTING, Command, Option

COMMANDS = [
    Command(
        "demo",
        CONNECTING,
        "Watch a leader and two workers analyse a folder",
        [
            Option("folder", "FOLDER", "The files to analyse", default="part of Python's standard library"),
            Option("--board", "", "Play it on the board, where you answer the question"),
            Option("--port", "N", "The board's port", "int", default="a free one"),
            Option("--no-open", "", "Do not open the board in a browser"),
        ],
        ["inbox demo", "inbox demo ./src --board"],
        "They are real processes on a scratch database. The folder is only read.",
        handler="demo:demo",
    ),
]
