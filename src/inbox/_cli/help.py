"""`--help`, from the command table."""

from __future__ import annotations

import sys
import textwrap
from collections.abc import Sequence

from inbox._cli.call import Call, is_terminal
from inbox._cli.positional import bare_options
from inbox._commands import GLOBAL_OPTIONS, ROLES, Command, Option, all_commands

_WIDTH = 100
_MOST_NEEDED = {
    "From a goal to merged code": ("run", "answer", "report", "diff", "revert", "demo"),
    "The mailbox": ("send", "claim", "ask", "reply", "done", "read"),
    "For both": ("status", "board", "setup", "doctor"),
}
_OVERVIEW_END = """\
Example:
  inbox run --goal "Add refunds to the till, with docs"
  inbox --agent leader send --to worker-a "Add retries"
  inbox --agent worker-a claim

Exit codes:
  0 ok, 10 nothing yet (not a failure), 11 work failed, 20 not your lease, 30 bad input or state,
  40 not found, 50 storage, 60 not allowed

All commands: inbox --help --all. One command: inbox COMMAND --help. For a model: inbox guide."""


def print_help(call: Call, command: Command | None, wants_all: bool) -> None:
    text = overview(wants_all) if command is None else command_help(command)
    if not call.json and is_terminal(sys.stdout):
        from inbox._cli import terminal

        terminal.print_help(text)
    else:
        call.report({"help": text}, text)


def overview(wants_all: bool) -> str:
    parts = [
        "Usage: inbox [--db TARGET] [--agent NAME] [--json] COMMAND ...",
        "Hand work between agents, and take a goal to merged, tested code.",
    ]
    commands = {command.name: command for command in all_commands()}
    by_role = {role: [name for name, each in commands.items() if each.role == role] for role in ROLES}
    for title, names in (by_role if wants_all else _MOST_NEEDED).items():
        parts.append(_section(title, [(name, commands[name].summary) for name in names], 14))
    version = ("--version", "Print the version")
    return "\n\n".join([*parts, _section("Options", [*_rows(GLOBAL_OPTIONS), version]), _OVERVIEW_END])


def command_help(command: Command) -> str:
    parts = [
        f"Usage: {usage(command)}",
        textwrap.fill(f"{command.summary}. {command.details}", _WIDTH).rstrip(),
    ]
    if command.options:
        parts.append(_section("Options", _rows(command.options)))
    parts.append(_section("Global options", _rows(GLOBAL_OPTIONS)))
    return "\n\n".join([*parts, "Example:\n" + "\n".join(f"  {example}" for example in command.examples)])


def usage(command: Command) -> str:
    bare = bare_options(command)
    flags = [
        spelling(each)
        for each in command.options
        if each.required and not each.is_positional and each not in bare
    ]
    words = [each.keyword.upper() if each.required else f"[{each.keyword.upper()}]" for each in bare]
    optional = (
        ["[OPTIONS]"] if any(not each.required and not each.is_positional for each in command.options) else []
    )
    positional = [
        spelling(each) if each.required else f"[{spelling(each)}]"
        for each in command.options
        if each.is_positional
    ]
    return " ".join(["inbox", command.name, *words, *flags, *optional, *positional])


def spelling(option: Option) -> str:
    if option.is_positional:
        return option.value + (" ..." if option.type == "words" else "")
    return f"{option.name} {option.value}".rstrip()


def description(option: Option) -> str:
    notes = [", ".join(option.choices)] if option.choices else []
    if option.type == "list":
        notes.append("commas or repeats")
    elif option.type in ("texts", "files"):
        notes.append("may repeat")
    defaults = [f"${option.env}"] * bool(option.env) + [str(option.default)] * (option.default is not None)
    if defaults:
        notes.append("default: " + ", else ".join(defaults))
    return option.help + (f" ({'; '.join(notes)})" if notes else "")


def _rows(options: Sequence[Option]) -> list[tuple[str, str]]:
    return [(spelling(option), description(option)) for option in options]


def _section(title: str, rows: list[tuple[str, str]], column: int | None = None) -> str:
    column = column or max(len(name) for name, _ in rows) + 4
    lines = (
        textwrap.fill(
            text,
            _WIDTH,
            initial_indent=f"  {name}".ljust(column),
            subsequent_indent=" " * column,
            break_on_hyphens=False,
        )
        for name, text in rows
    )
    return "\n".join([f"{title}:", *lines])
