"""Rewords the rules' hints, which name commands and flags, for a model that has tools."""

from __future__ import annotations

import json
import re

from inbox import _commands
from inbox._errors import NAME_HINT
from inbox._mcp.tools import TOOLS

_NAMES = sorted((command.name for command in _commands.all_commands()), key=len, reverse=True)
_SWITCHES = {
    option.name
    for command in _commands.all_commands()
    for option in command.options
    if option.type == "switch"
}
_ARGUMENTS = {option.name: keyword for tool in TOOLS.values() for keyword, option in tool.options.items()}
_ARGUMENTS["--payload-json"] = "payload"

# A value ends before the punctuation of the sentence around it.
_FLAG = rf"""{"|".join(sorted(_SWITCHES))}|--[a-z-]+ (?:"[^"]*"|(?!--)\S+?(?=[.,)]*(?:\s|$)))"""
_COMMAND = rf"\binbox (?P<name>{'|'.join(_NAMES)})(?![\w-])(?P<flags>(?: (?:{_FLAG})(?![\w-]))*)"
# Quoted text is the caller's own, and stays as it is.
_QUOTED = r"""(?<!\w)'(?:\\.|[^'\\])*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$)"""
_PARTS = re.compile(rf"{_QUOTED}|{_COMMAND}|(?<![\w/-])(?P<flag>--[a-z-]+)(?: [A-Z]+\b)?")
_CLOSING_ADVICE = re.compile(rf"(?<=: ){_COMMAND}(?=\)$)")
_PHRASES = {
    NAME_HINT: "Pass your name as agent.",
    "Run the same command again": "Make the same call again",
    "Create it with: inbox init.": "The first send creates it, and so does inbox init.",
    "pass --db or set INBOX_DB": "have the server started with --db",
    "run again:": "call again:",
    " and inf never ends": "",
}


def for_tools(text: str) -> str:
    for phrase, instead in _PHRASES.items():
        text = text.replace(phrase, instead)
    return _PARTS.sub(_part, text)


def warning_for_tools(message: str) -> str:
    """A warning may quote an instruction, so only the advice at its end is touched."""
    return _CLOSING_ADVICE.sub(_call, message)


def _part(match: re.Match[str]) -> str:
    if match["name"]:
        return _call(match)
    return _ARGUMENTS.get(match["flag"], match[0])


def _call(match: re.Match[str]) -> str:
    name, flags = match["name"], re.findall(rf" ({_FLAG})(?![\w-])", match["flags"])
    if name == "wait-reply":
        return "read(wait=true)"
    if "--mark-read" in flags:
        return "read()"
    if name not in TOOLS:
        return f"`{match[0]}` (in a shell)"
    return f"{name}({', '.join(map(_argument, flags))})"


def _argument(flag: str) -> str:
    name, _, value = flag.partition(" ")
    keyword = _ARGUMENTS.get(name, name)
    if not value:
        return f"{keyword}=true"
    if value.startswith('"') or (value.isdigit() and keyword in ("last", "limit", "offset")):
        return f"{keyword}={value}"
    return f"{keyword}={json.dumps(value, ensure_ascii=False)}"
