"""The command that serves the board."""

from __future__ import annotations

from inbox._commands import LOOKING, Command, Option

USUAL_PORT = 7464

COMMANDS = [
    Command(
        "board",
        LOOKING,
        "See the team and answer its questions in a browser",
        [
            Option(
                "--port",
                "N",
                "The port on 127.0.0.1; 0 picks a free one",
                "int",
                default=f"{USUAL_PORT}, or a free one",
            ),
            Option("--no-open", "", "Print the address without opening a browser"),
        ],
        ["inbox board", "inbox board --agent leader --port 8080 --no-open"],
        "Prints its address and serves a live page until Ctrl-C. The address signs one browser in. "
        "It acts as --agent, by default your login name, and marks nothing read. Needs the [board] extra.",
        handler="handlers.board:board",
    ),
]
