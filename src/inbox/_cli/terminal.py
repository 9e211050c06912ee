"""Answers for a person at a terminal. Users' text goes in as `Text`, never as Rich markup."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.table import Table
from rich.text import Text

from inbox._errors import Undelivered
from inbox._text import answers, records
from inbox._text.graph import tree_rows
from inbox._text.mail import folded, mail_heading, read_footer
from inbox._text.safe import block, line, name
from inbox._text.status import REASONS, age, agent_facts, item_words, next_words, notices, steps_words

Data = dict[str, Any]

_COLOURS = {
    "pending": "default",
    "claimed": "cyan",
    "in_progress": "blue",
    "blocked": "yellow",
    "done": "green",
    "failed": "red",
    "cancelled": "dim",
    "task": "cyan",
    "progress": "dim",
    "question": "yellow",
    "answer": "green",
    "control": "magenta",
    "result": "green",
    "lapsed": "magenta",
    "review": "yellow",
    "unclaimed": "magenta",
    "cannot_start": "red",
}
_MOST_ROWS = 12


def console(stderr: bool = False) -> Console:
    # NO_COLOR asks for plain text, so bold and dim go as well.
    plain = bool(os.environ.get("NO_COLOR"))
    stream = sys.stderr if stderr else sys.stdout
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="backslashreplace")
    return Console(
        file=stream, highlight=False, markup=False, emoji=False, color_system=None if plain else "auto"
    )


def _print(renderable: RenderableType, stderr: bool = False) -> None:
    try:
        # Plain text is left for the terminal to wrap, so that commands in it can be copied whole.
        console(stderr).print(renderable, soft_wrap=isinstance(renderable, Text))
    except OSError as error:
        raise Undelivered(error) from error


def print_answer(command: str, data: Data) -> None:
    if command in ("list", "fetch") and data["threads"]:
        _print(Group(_threads(data["threads"]), *(Text(each, "dim") for each in answers.more_threads(data))))
    elif command == "show" and "dependencies" not in data:
        thread = data["thread"]
        head = [_thread_title(thread), Text(records.thread_facts(thread), "dim")]
        _print(Group(*head, *map(_message, [*data["earlier_unread"], *data["messages"]])))
    elif command == "read":
        states = {state["thread_id"]: state for state in data["states"]}
        messages = (
            Text("\n" + each, "dim") if isinstance(each, str) else _message(each, states[each["thread_id"]])
            for each in folded(data)
        )
        heading = [Text(words, "bold")] if (words := mail_heading(data)) else []
        _print(Group(*heading, *messages, Text("\n" + read_footer(data), "dim")))
    elif command == "status":
        _print(_status(data))
    else:
        _print(_highlighted(answers.answer_text(command, data)))


def print_aside(text: str) -> None:
    styled = Text(text)
    for pattern, style in (
        (r"\Aerror \(\w+\):", "bold red"),
        (r"\Awarning \(\w+\):", "yellow"),
        (r"(?m)^hint:", "cyan"),
    ):
        styled.highlight_regex(pattern, style)
    _print(styled, stderr=True)


def print_help(text: str) -> None:
    styled = Text(text)
    styled.highlight_regex(r"(?m)^[A-Z][\w ]+:", "bold")
    styled.highlight_regex(r"(?m)(?<=^  )(?!inbox )[a-z-][\w-]+", "cyan")
    _print(styled)


def print_tree(threads: list[Data]) -> None:
    rows = [
        Text.assemble((branch, "dim"), _thread_title(thread), (note, "dim"))
        for branch, thread, note in tree_rows(threads)
    ]
    _print(Text("\n").join(rows or [Text("no threads")]))


@contextmanager
def live_status() -> Iterator[Callable[[Data], None]]:
    with Live(console=console(), auto_refresh=False, screen=True) as live:
        yield lambda data: live.update(Group(_status(data), Text("\nCtrl-C to stop", "dim")), refresh=True)


@contextmanager
def progress_bar(what: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on stderr, and the function that moves it to so many of a total."""
    columns = (BarColumn(), MofNCompleteColumn(), TextColumn(what, markup=False), TimeElapsedColumn())
    with Progress(*columns, console=console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(what, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)


def _highlighted(text: str) -> Text:
    styled = Text(text)
    styled.highlight_regex(r"(?m)^thr_\w+", "bold")
    styled.highlight_regex(r"\b(?:msg|art|lease)_[0-9a-z]{12,}", "dim")
    for status in ("claimed", "in_progress", "blocked", "done", "failed"):
        styled.highlight_regex(rf"\b{status}(?= @| pool:)", _COLOURS[status])
    return styled


def _table(*headers: str) -> Table:
    """The last column takes the room that is left."""
    table = Table(box=None, pad_edge=False, header_style="dim", expand=True, show_header=any(headers))
    for header in headers[:-1]:
        table.add_column(header, no_wrap=True)
    table.add_column(headers[-1], ratio=1, no_wrap=True, overflow="ellipsis")
    return table


def _standing(thread: Data) -> Text:
    return Text(records.standing(thread), _COLOURS[thread["status"]])


def _thread_title(thread: Data) -> Text:
    title = Text(records.thread_name(thread), "bold")
    return Text(" ").join(
        [title, _standing(thread), Text(records.owner(thread), "dim"), Text(line(thread["subject"]))]
    )


def _subject(record: Data, text: str) -> Text:
    key = f"[{line(record['key'], 40)}] " if record["key"] else ""
    priority = f"{record['priority']} " if record.get("priority", "normal") != "normal" else ""
    return Text.assemble((key, "cyan"), (priority, "magenta"), line(text, 500))


def _threads(threads: list[Data]) -> Table:
    table = _table("THREAD", "STATUS", "FOR", "CHANGED", "SUBJECT")
    for each in threads:
        changed = Text(age(each["updated_at"]) + " ago", "dim")
        owner = Text(line(records.owner(each), 28))
        table.add_row(
            Text(each["thread_id"]), _standing(each), owner, changed, _subject(each, each["subject"])
        )
    return table


def _message(message: Data, thread: Data | None = None) -> Group:
    where = Text.assemble((records.thread_name(thread), "bold"), f" {records.news(thread)}") if thread else ""
    people = f" {name(message['from_agent'])} -> {name(message['to_agent'] or 'the pool')}"
    when = f"  {age(message['created_at'])} ago  {message['message_id']}"
    head = Text.assemble(
        "\n", where, (message["kind"], f"bold {_COLOURS[message['kind']]}"), people, (when, "dim")
    )
    body = records.own_body(message)
    parts = [
        Text(line(message["summary"]), "bold" if body else ""),
        *([Text(block(body, indent=""))] if body else []),
        *(Text(extra, "dim") for extra in records.message_extras(message)),
    ]
    return Group(head, Padding(Group(*parts), (0, 0, 0, 2), expand=False))


def _section(title: str, table: Table, total: int, more: bool = False) -> list[RenderableType]:
    rest = [Text("and more (inbox status --all)", "dim")] if more or total > table.row_count else []
    return [Text(title, "bold"), table, *rest, Text()] if total else []


def _status(data: Data) -> Group:
    parts: list[RenderableType] = []
    if "next" in data:
        parts += [
            Text.assemble(
                ("Next  ", "bold"), (next_words(data), "cyan"), (f"   {data['unread']} unread\n", "dim")
            )
        ]
        parts += _section("You hold", _threads(data["holding"][:_MOST_ROWS]), len(data["holding"]))
    parts += [Text(each + "\n", "yellow") for each in notices(data)]
    attention = _table("", "", "", "", "")
    for item in data["attention"][:_MOST_ROWS]:
        attention.add_row(
            Text(REASONS[item["reason"]], _COLOURS[item["reason"]]),
            Text(item["thread_id"]),
            Text(name(item["agent"] or "", 24)),
            Text(age(item["since"]), "dim"),
            _subject(item, item_words(item)),
        )
    parts += _section("Needs attention", attention, len(data["attention"]), data["more"])
    agents = _table("", "", "")
    for agent in sorted(data["agents"], key=lambda agent: (not agent["holding"], agent["agent"]))[
        :_MOST_ROWS
    ]:
        seen = "; ".join(agent_facts(agent))
        agents.add_row(Text(name(agent["agent"], 40)), Text(seen, "dim"), Text(" ".join(agent["holding"])))
    parts += _section("Agents", agents, len(data["agents"]))
    counts = [
        Text(f"{count} {status}", _COLOURS[status]) for status, count in data["counts"].items() if count
    ]
    nothing = Text('none yet; start one with: inbox send --to NAME --summary "..."')
    return Group(
        *parts, Text.assemble(("Threads  ", "bold"), Text("  ").join(counts or [nothing]), steps_words(data))
    )
