"""Checks a call's arguments. Only names and JSON types: the rules judge the values, as for any caller."""

from __future__ import annotations

from typing import Any

from jsonschema import Draft202012Validator

from inbox._commands import Option
from inbox._commands.environment import from_environment
from inbox._errors import InvalidInput, nearest, quoted
from inbox._mcp.tools import TOOLS, WAIT_SECONDS, Tool, value_schema

_WANTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list of strings",
}
# What models reach for that is not a misspelling.
_MEANT = {
    **dict.fromkeys(("message", "text", "question", "answer", "reason"), "summary"),
    **dict.fromkeys(("from", "from_agent"), "agent"),
    "id": "thread",
    "timeout": "timeout_seconds",
    "payload_json": "payload",
}


def find_tool(name: str) -> Tool:
    if name not in TOOLS:
        raise InvalidInput(f"there is no tool {quoted(name)}", _choose(nearest(name, TOOLS), "tools", TOOLS))
    return TOOLS[name]


def keywords_for(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """The library's keywords, and `agent`. A null counts as left out."""
    keywords = {}
    for name, value in arguments.items():
        if name not in tool.options:
            guesses = [_MEANT[name]] if _MEANT.get(name) in tool.options else nearest(name, tool.options)
            raise InvalidInput(
                f"{tool.name} has no argument {quoted(name)}", _choose(guesses, "arguments", tool.options)
            )
        if value is not None:
            keywords[name] = _typed(tool.options[name], value)
    for name, option in tool.options.items():
        if name not in keywords and (value := from_environment(option, keywords.get("thread", ""))):
            keywords[name] = value
        if option.required and name not in keywords:
            wanted = " or ".join(option.choices) or option.help.lower()
            raise InvalidInput(f"{tool.name} needs {name}", f"Pass {name}: {wanted}.")
    if tool.name == "ask" or keywords.get("wait"):
        keywords.setdefault("timeout_seconds", WAIT_SECONDS)
    return keywords


def _typed(option: Option, value: Any) -> Any:
    schema = value_schema(option)
    if schema.get("type") == "array" and isinstance(value, str):
        return [value]
    if not Draft202012Validator(schema).is_valid(value):
        raise InvalidInput(f"{option.keyword} cannot be {quoted(value)}", f"Pass {_WANTED[schema['type']]}.")
    return int(value) if option.type == "int" else value


def _choose(guesses: list[str], what: str, known: dict[str, Any]) -> str:
    guess = f"Did you mean {guesses[0]}? " if guesses else ""
    return f"{guess}The {what} are: {', '.join(known)}."
