"""Advice that each front end words in its own way.

A rule writes `option("summary")` or `command("reply", thread=...)` into a message or a hint. The result reads
as a shell command, and also keeps those parts as data, so that MCP can show a tool call in their place.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    # One of: `option` with `value`, `command` with `arguments`, or `phrase`.
    Part = dict[str, Any]

# Stands around each part in a template. Users' text cannot hold it.
_MARK = "\0"
# A value that the reader has to fill in.
TEXT = "..."
_SHELL_PHRASES = {
    "give_name": "Pass --agent NAME, set INBOX_AGENT, or name this worktree once: inbox name NAME",
    "repeat": "Run the same command again",
    "create_inbox": "Create it with: inbox init.",
    "choose_inbox": "pass --db or set INBOX_DB",
    "timeout_values": "0 looks once and inf never ends",
}


class Worded(str):
    """Text in the shell's words. `parts` has the same text as plain pieces and `Part`s."""

    parts: list[str | Part]


def _marked(part: Part) -> str:
    import json

    return f"{_MARK}{json.dumps(part)}{_MARK}"


def option(keyword: str, value: str = "") -> str:
    """An option by its keyword, with a placeholder or an example as `value`."""
    return _marked({"option": keyword, "value": value})


def step(name: str, /, **arguments: object) -> Part:
    """A command to run next. An argument that is None is left out, and True is a switch."""
    given = {keyword: value for keyword, value in arguments.items() if value not in (None, [])}
    return {"command": name, "arguments": given}


def command(name: str, /, **arguments: object) -> str:
    """A `step`, to be written into a sentence."""
    return _marked(step(name, **arguments))


def phrase(name: str) -> str:
    """One of the few whole sentences that differ between front ends."""
    return _marked({"phrase": name})


def worded(text: str) -> str:
    """The shell's wording of a template. Text without parts is returned as it is."""
    if _MARK not in text:
        return text
    import json

    try:
        return from_parts([json.loads(each) if at % 2 else each for at, each in enumerate(text.split(_MARK))])
    except (ValueError, TypeError, LookupError):
        return text.replace(_MARK, "\\0")  # the mark came with some other program's message


def from_parts(parts: list[str | Part]) -> Worded:
    text = Worded("".join(each if isinstance(each, str) else for_shell(each) for each in parts))
    text.parts = parts
    return text


def parts_of(text: str) -> list[str | Part]:
    return text.parts if isinstance(text, Worded) else [text]


def reword(text: str, word: Callable[[Part], str]) -> str:
    """The text with each part worded by `word`."""
    return "".join(each if isinstance(each, str) else word(each) for each in parts_of(text))


def template(text: str) -> str:
    """Worded text as a template again, so that it can be built into a longer one."""
    return reword(text, _marked)


def next_steps(text: str) -> list[Part]:
    """The commands that the text names."""
    return [each for each in parts_of(text) if not isinstance(each, str) and "command" in each]


def for_shell(part: Part) -> str:
    if "phrase" in part:
        return _SHELL_PHRASES[part["phrase"]]
    if "option" in part:
        value = '"..."' if part["value"] == TEXT else part["value"]
        return f"{_flag(part['option'])} {value}".rstrip()
    words = ["inbox", part["command"]]
    for keyword, value in part["arguments"].items():
        words += [_flag(keyword)] if value is True else [_flag(keyword), _shell_value(value)]
    return " ".join(words)


def _flag(keyword: str) -> str:
    return "--from" if keyword.startswith("from_") else "--" + keyword.replace("_", "-")


def _shell_value(value: object) -> str:
    if isinstance(value, list):
        return ",".join(map(_shell_value, value))
    return '"..."' if value == TEXT else shell_word(str(value))


def shell_word(name: str) -> str:
    """The name as one word of a shell command."""
    if name.replace("-", "").replace("_", "").isalnum():
        return name
    from shlex import quote

    return quote(name)


def size_text(size: float) -> str:
    """A number of bytes, such as "4 KiB" or "1.5 GiB"."""
    for unit in ("bytes", "KiB", "MiB"):
        if size < 1024:
            return f"{size:.1f}".removesuffix(".0") + f" {unit}"
        size /= 1024
    return f"{size:.1f}".removesuffix(".0") + " GiB"
