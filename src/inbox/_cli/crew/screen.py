"""`inbox run` at a terminal: its lines, the live progress under them, and the prompts in their place."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from rich.cells import cell_len, set_cell_size
from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from inbox._api.inbox import Inbox
from inbox._api.records import Progress
from inbox._cli import keyboard, terminal
from inbox._cli.crew.answer import Prompts
from inbox._cli.service import label, words
from inbox._crew.events import News, Tone, Wait
from inbox._crew.run.telling import progress_facts
from inbox._errors import InboxError
from inbox._model import Thread
from inbox._results import Need
from inbox._text.safe import line
from inbox._text.usage import duration

_FRAME_SECONDS = 0.25
_MOST_WAITING_LINES = 10_000
_MOST_ROWS, _MOST_WAITS = 10, 4
_PARTING_SECONDS = 3.0
_STYLES = {Tone.NOTE: "", Tone.GOOD: "green", Tone.BAD: "red", Tone.WARNING: "yellow"}
_DOINGS = {
    "work": ("working", "cyan"),
    "review": ("in review", "magenta"),
    "land": ("being checked", "blue"),
    "blocked": ("asking", "yellow"),
}


class _Withdrawn(Exception):
    """What the person was being asked needs no answer any more."""


class LiveScreen:
    """Draws in a thread of its own, so that neither a prompt nor a stopped terminal holds up the work."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox, self._console = inbox, terminal.console()
        self._lines: deque[Text] = deque(maxlen=_MOST_WAITING_LINES)
        self._live: Live | None = None
        self._state: tuple[str, Progress, list[Wait]] | None = None
        self._began = time.monotonic()
        # When each thread was first seen at its present step.
        self._since: dict[tuple[str, str], float] = {}
        self._prompts: Prompts | None = None
        self._offered: set[str] = set()
        self._has_quit = False
        self._is_withdrawn: Callable[[], bool] = lambda: False
        self._closing, self._drawing = threading.Event(), threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def tell(self, news: News) -> None:
        name = f"{label(news.about, by_key=True)} " if news.about else ""
        parts = ((time.strftime("%H:%M:%S "), "dim"), (name, "bold"), (words(news), _STYLES[news.tone]))
        self._lines.append(Text.assemble(*parts))

    def show(self, run: str, progress: Progress, waits: list[Wait]) -> None:
        steps = [(each.thread_id, each.step) for each in progress.held]
        self._since = {each: self._since.get(each, time.monotonic()) for each in steps}
        self._state = (run, progress, waits)

    def confirm(self, question: str, stop: threading.Event) -> bool:
        if not keyboard.is_ours():
            return True
        with self._drawing:
            self._print_lines()
            self._is_withdrawn = stop.is_set
            try:
                return self._read_line(f"{question} [y/N] ").strip().lower() in ("y", "yes")
            except (EOFError, _Withdrawn):
                return False

    def flush(self) -> None:
        self.close()

    def close(self) -> None:
        self._closing.set()
        self._thread.join(_PARTING_SECONDS)

    def _serve(self) -> None:
        # If the terminal is gone, the work goes on without it.
        with suppress(OSError):
            try:
                while not self._closing.wait(_FRAME_SECONDS):
                    with self._drawing:
                        self._draw()
            finally:
                self._erase()
                self._print_lines()

    def _draw(self) -> None:
        self._print_lines()
        if self._state is None or keyboard.is_in_background():
            self._erase()
            return
        run, _, waits = self._state
        if keyboard.is_ours():
            with suppress(InboxError):  # the run itself reports a database that is away
                self._offer(run, {each.id for each in waits if each.asks_on})
        if self._live is None:
            self._live = Live(
                console=self._console,
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
            # After a kill or Ctrl-Z, nothing would bring it back.
            self._console.show_cursor()
        self._live.update(self._panel(*self._state), refresh=True)

    def _erase(self) -> None:
        # It is not used again: it would begin by wiping as many lines as it last drew.
        if self._live is not None:
            self._live.stop()
            self._live = None

    def _print_lines(self) -> None:
        if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
            self._console.print(Text("\n").join(lines), soft_wrap=True)

    def _offer(self, run: str, wait_ids: set[str]) -> None:
        """Prompt for what is new. Enter brings back what was skipped."""
        if keyboard.has_line():
            keyboard.discard()
            self._prompts, self._offered, self._has_quit = None, set(), False
        if self._has_quit or wait_ids <= self._offered:
            return
        self._offered = wait_ids
        self._prompts = self._prompts or Prompts(
            self._inbox, run=run, console=self._console, read_line=self._read_line
        )
        while not self._has_quit and (items := list(filter(self._is_open, self._prompts.waiting()))):
            self._erase()
            self._ask(self._prompts, items[0], len(items) - 1)

    def _is_open(self, item: Need) -> bool:
        assert self._state is not None
        return any(each.asks_on == item.thread_id for each in self._state[2]) and not self._closing.is_set()

    def _ask(self, prompts: Prompts, item: Need, more: int) -> None:
        self._is_withdrawn = lambda: not self._is_open(item)
        try:
            prompts.ask(item, more)
        except EOFError:
            self._has_quit = True
        except _Withdrawn:
            if not self._closing.is_set():
                self._console.print(Text("It no longer waits for you.", "dim"))
        self._console.print()

    def _read_line(self, prompt: str) -> str:
        # What was typed before the prompt was not meant for it.
        keyboard.discard()
        self._console.print(Text(prompt), end="")
        while not keyboard.has_line(_FRAME_SECONDS):
            if self._is_withdrawn():
                keyboard.discard()
                self._console.print()
                raise _Withdrawn
        return keyboard.read_line()

    def _panel(self, run: str, progress: Progress, waits: list[Wait]) -> RenderableType:
        counts, now = progress.counts, time.monotonic()
        total, facts = sum(counts.values()), progress_facts(progress, now - self._began)
        head = Table.grid(padding=(0, 1))
        bar = ProgressBar(total or 1, counts["done"], width=16, complete_style="green")
        head.add_row(Text(line(run, 40), "bold"), bar, Text(", ".join(facts)))
        parts: list[RenderableType] = [Text(), head]
        shown = progress.held[: max(min(_MOST_ROWS, self._console.height - 12), 1)]
        width = max((cell_len(_label(each)) for each in shown), default=0)
        parts += [
            _row(each, width, now - self._since.get((each.thread_id, each.step), now)) for each in shown
        ]
        if len(progress.held) > len(shown):
            parts.append(Text(f"  and {len(progress.held) - len(shown)} more", "dim"))
        can_prompt = any(each.asks_on for each in waits) and keyboard.is_ours()
        for wait in waits[:_MOST_WAITS]:
            parts.append(Text(f"Waiting for {wait.what}", "yellow"))
            if wait.remedy and not (can_prompt and wait.asks_on):
                parts.append(Text(f"  {wait.remedy}", "dim"))
        if waits[_MOST_WAITS:]:
            parts.append(Text(f"and for {len(waits) - _MOST_WAITS} more", "yellow"))
        if can_prompt:
            parts.append(Text("Press Enter to answer here.", "dim"))
        return Group(*parts)


def _label(thread: Thread) -> str:
    return line(thread.key or thread.thread_id, 24)


def _row(thread: Thread, width: int, seconds: float) -> Text:
    doing, style = _DOINGS["blocked" if thread.status == "blocked" else thread.step]
    facts = [f"round {thread.round}"] if (thread.round or 1) > 1 else []
    facts += [f"attempt {thread.attempts}"] if thread.attempts > 1 else []
    return Text.assemble(
        (f"  {set_cell_size(_label(thread), width)}  ", "bold"),
        (f"{doing:14}", style),
        (f"{duration(int(seconds)):>7}  ", "dim"),
        (f"{', '.join(facts)}: " if facts else "", "yellow"),
        line(thread.subject, 200),
        no_wrap=True,
        overflow="ellipsis",
    )
