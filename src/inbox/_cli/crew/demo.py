"""`inbox demo`: its flags and what it prints."""

from __future__ import annotations

import signal
import sys
from collections.abc import Callable
from contextlib import ExitStack

from inbox._cli.call import Call, is_terminal, write
from inbox._cli.service import stop_signals
from inbox._demo.code_play import CodePlay
from inbox._demo.narration import Beat
from inbox._demo.stage import Stage
from inbox._demo.survey_play import SurveyPlay, checked_folder
from inbox._errors import InvalidInput
from inbox._text.safe import line

# Seconds between a worker's steps, so that a person can follow them.
_TERMINAL_PAUSE, _BOARD_PAUSE = 0.4, 2.0
_AGENT_STYLES = {
    "leader": "magenta",
    "worker-a": "cyan",
    "worker-b": "blue",
    "coder": "cyan",
    "planner": "blue",
    "verifier": "blue",
    "lander": "green",
}
_TYPE_STYLES = {
    "started": "dim",
    "ready": "dim",
    "blocked": "yellow",
    "answer": "yellow",
    "resumed": "yellow",
    "killed": "bold red",
    "expired": "red",
    "failed": "red",
    "review_wanted": "yellow",
    "unmet": "bold red",
    "met": "bold green",
    "rejected": "red",
    "approved": "green",
    "landed": "bold green",
    "done": "green",
}

# Prints one line from its parts, each a text and a style.
Printer = Callable[..., None]


def demo(call: Call) -> None:
    given = call.arguments
    on_board = given.get("board", False)
    if not on_board and given.keys() & {"port", "no_open"}:
        raise InvalidInput("--port and --no-open are for the board", "Add --board, or leave them out.")
    if given.get("code") and "folder" in given:
        raise InvalidInput("--code makes a repository of its own", "Leave out the folder.")
    folder = checked_folder(given.get("folder"))
    for number in stop_signals():
        signal.signal(number, _interrupt)
    show = _printer(call)
    is_watched = not call.json and is_terminal(sys.stdout)
    pause = _BOARD_PAUSE if on_board else _TERMINAL_PAUSE if is_watched else 0
    with ExitStack() as cleanup:
        stage = Stage(cleanup)
        address = stage.start_board(given.get("port", 0), not given.get("no_open")) if on_board else None
        if address:
            # With --json, stdout is kept for the one line.
            write(sys.stderr if call.json else sys.stdout, address + "\n")
        play = (
            CodePlay(stage, pause, on_board)
            if given.get("code")
            else SurveyPlay(stage, pause, on_board, folder)
        )
        show((play.title, "bold"))
        show((play.subtitle + "\n", "dim"))

        def narrate(beat: Beat) -> None:
            show(
                (f"{beat.seconds:5.1f}s  ", "dim"),
                (f"{line(beat.key):8} ", "bold"),
                (f"{line(beat.agent):8} ", _AGENT_STYLES.get(beat.agent, "dim")),
                (beat.text, _TYPE_STYLES.get(beat.type, "")),
            )
            if address and beat.type in ("blocked", "review_wanted"):
                show((f"\nYou are the leader. Answer on the board: {address}\n", "bold yellow"))

        play.on_beat = narrate
        play.begin()
        while True:
            outcome, data = play.until_end()
            show((f"\n{outcome.headline}", "bold"), (f"\n{outcome.details}\n", ""))
            done = sum(thread["status"] == "done" for thread in data["threads"])
            show((f"{done} of {len(data['threads'])} threads done in {data['seconds']:.1f} s.", "bold green"))
            if call.json:
                call.report(data, None)
            if not on_board:
                on_the_board = f"inbox demo {'--code ' if given.get('code') else ''}--board"
                show(("Next: ", "dim"), (on_the_board, "cyan"), (", or ", "dim"), (play.sequel, "cyan"))
                return
            show(("The board stays up until you press Ctrl-C.", "dim"))
            while call.json:
                play.until_end()


def _interrupt(number: int, frame: object) -> None:
    # Once only, so that nothing interrupts the clearing up.
    for each in stop_signals():
        signal.signal(each, signal.SIG_IGN)
    raise KeyboardInterrupt


def _printer(call: Call) -> Printer:
    if call.json:
        return lambda *parts: None
    if not is_terminal(sys.stdout):
        return lambda *parts: write(sys.stdout, "".join(text for text, _ in parts) + "\n")
    from rich.text import Text

    from inbox._cli.terminal import console

    terminal = console()
    return lambda *parts: terminal.print(Text.assemble(*parts), soft_wrap=True)
