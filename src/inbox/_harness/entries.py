"""Our entries in a settings file: hooks, the MCP server and the sandbox's grant. All else is left alone."""

from __future__ import annotations

import re
import shlex
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from inbox._harness.documents import Document, Keys, Unreadable

_CALLS_HOOK = re.compile(r"""\binbox(\.exe)?['"]?\s+(--[^;&\n]*\s)?hook(?![\w./-])""")


@dataclass(frozen=True)
class Hook:
    """A handler that runs `inbox hook`. `words` is None if the user has wrapped it or added to it."""

    keys: Keys
    wakes: bool
    words: list[str] | None


def command_line(words: list[str]) -> str:
    if sys.platform != "win32":
        return shlex.join(words)
    # The line may go to Git Bash, which eats backslashes, or to cmd, which knows only double quotes.
    words = [word.replace("\\", "/") for word in words]
    return " ".join(word if shlex.quote(word) == word else f'"{word}"' for word in words)


def _is_inbox(program: object) -> bool:
    return isinstance(program, str) and PureWindowsPath(program).stem == "inbox"


def _plain_words(command: str) -> list[str] | None:
    try:
        words = shlex.split(command.replace("\\", "\\\\") if sys.platform == "win32" else command)
    except ValueError:
        return None
    match [word for word in words if word != "--wake"]:
        case [program, "hook"] | [program, "hook", "--db", _] if _is_inbox(program):
            return words
    return None


def hooks(document: Document, event: str) -> Iterator[Hook]:
    for at, _ in enumerate(document.items(("hooks", event))):
        group = ("hooks", event, at, "hooks")
        for index, handler in enumerate(document.items(group)):
            command = handler.get("command") if isinstance(handler, dict) else None
            if isinstance(command, str) and _CALLS_HOOK.search(command):
                yield Hook((*group, index), "--wake" in command, _plain_words(command))


def add_hook(document: Document, event: str, words: list[str], settings: dict[str, Any]) -> None:
    present = [hook for hook in hooks(document, event) if hook.wakes == ("--wake" in words)]
    for hook in present:
        if hook.words is not None:
            document.put((*hook.keys, "command"), command_line(words))
    if not present:
        handler = {"type": "command", "command": command_line(words), **settings}
        document.append(("hooks", event), {"hooks": [handler]})


def remove_hooks(document: Document, event: str) -> None:
    for hook in reversed([hook for hook in hooks(document, event) if hook.words]):
        is_alone = len(document.items(hook.keys[:-1])) == 1
        document.delete(hook.keys[:-2] if is_alone else hook.keys)


def has_server(document: Document, keys: Keys) -> bool:
    server = document.get(keys)
    if not isinstance(server, dict):
        return False
    if "url" in server:
        return str(server["url"]).endswith("/mcp") and "INBOX_TOKEN" in str(server)
    command, arguments = server.get("command"), server.get("args")
    words = (
        command
        if isinstance(command, list)
        else [command, *(arguments if isinstance(arguments, list) else [])]
    )
    return words[1:2] == ["mcp"] and _is_inbox(words[0])


def add_server(document: Document, keys: Keys, server: dict[str, Any]) -> None:
    if document.get(keys) is None:
        document.put(keys, server)
    elif not has_server(document, keys):
        raise Unreadable("it already has an MCP server named inbox, which setup did not write")
    elif "url" in document.get(keys):  # as an earlier release wrote it
        document.delete(keys)
        document.put(keys, server)
    else:
        for key, value in server.items():
            present = document.get((*keys, key))
            if isinstance(value, list) and key in ("command", "args") and isinstance(present, list):
                value = value + _own_flags(present)
            if key == "env_vars" and isinstance(present, list):
                for name in value:
                    add_item(document, (*keys, key), name)
            elif key == "env" and isinstance(present, dict):
                for name in value:
                    document.put((*keys, key, name), present.get(name, value[name]))
            elif key in ("command", "args") or present is None:
                document.put((*keys, key), value)


def _own_flags(words: list[Any]) -> list[Any]:
    """Returns what the user has added after `mcp`, such as --agent."""
    rest = words[words.index("mcp") + 1 :]
    at = rest.index("--db") if "--db" in rest else len(rest)
    return rest[:at] + rest[at + 2 :]


def remove_server(document: Document, keys: Keys) -> None:
    if has_server(document, keys):
        document.delete(keys)


def add_item(document: Document, keys: Keys, item: str) -> None:
    if item not in document.items(keys):
        document.append(keys, item)


def remove_item(document: Document, keys: Keys, item: str) -> None:
    while item in document.items(keys):
        document.delete((*keys, document.items(keys).index(item)))
