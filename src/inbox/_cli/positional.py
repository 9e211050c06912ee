"""Lets the thread and the summary stand without their flags: `inbox reply leeway "30 seconds"`."""

from __future__ import annotations

import os

from inbox._commands import Command, Option
from inbox._errors import InvalidInput, quoted

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_TEXT_FLAGS = ("summary", "reason", "body", "body_file", "subject")


def bare_options(command: Command) -> list[Option]:
    """The flags that may be left out, in order. A command with positional arguments of its own has none."""
    if any(option.is_positional for option in command.options):
        return []
    flags = {option.name: option for option in command.options}
    names = ("--thread",) if command.name == "edit" else ("--thread", "--summary")
    return [flags[name] for name in names if name in flags]


def assign(command: Command, words: list[str], given: dict[str, Any]) -> list[tuple[Option, str]]:
    """The option that each word stands for, given the options that were named."""
    free = [each for each in bare_options(command) if each.keyword not in given or each.type == "list"]
    if free and free[0].type == "list":
        return [(free[0], word) for word in words]
    if len(free) == 2 and len(words) == 1 and _is_summary(command, free[0], words[0], given):
        del free[0]
    if len(words) > len(free):
        raise InvalidInput(
            f"{command.name} did not expect {quoted(words[len(free)])}",
            f"Put quotes around text with spaces. See: inbox {command.name} --help",
        )
    return list(zip(free, words, strict=False))


def _is_summary(command: Command, thread: Option, word: str, given: dict[str, Any]) -> bool:
    """Whether a lone word is the summary, since the command has no need of a thread."""
    if command.name == "send":
        return "to" in given or "pool" in given or given.keys().isdisjoint(_TEXT_FLAGS)
    # A single word may be another thread's key, and must not finish the one in the environment.
    is_text = len(word.split()) > 1 or (command.name == "ask" and given.keys().isdisjoint(_TEXT_FLAGS))
    return "run" in given or bool(thread.env and os.environ.get(thread.env) and is_text)
