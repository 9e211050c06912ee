"""Checks a call's arguments. Only names and JSON types: the rules judge the values, as for any caller."""

from __future__ import annotations

from typing import Any

from jsonschema import Draft202012Validator

from inbox._commands import Option
from inbox._errors import InvalidInput, nearest, quoted
from inbox._mcp.tools import WAIT_SECONDS, Tool, value_schema

_WANTED = {
    "string": "a string",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list of strings",
    "object": "an object",
}
# What models reach for that is not a misspelling.
_MEANT = {
    **dict.fromkeys(("message", "text", "question", "answer", "reason"), "summary"),
    **dict.fromkeys(("from", "from_agent"), "agent"),
    "id": "thread",
    "timeout": "timeout_seconds",
    "payload_json": "payload",
    "body_file": "body",
    "payload_file": "payload",
}


def find_tool(name: str, tools: dict[str, Tool]) -> Tool:
    if name not in tools:
        raise InvalidInput(f"there is no tool {quoted(name)}", _choose(nearest(name, tools), "tools", tools))
    return tools[name]


def keywords_for(tool: Tool, arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns the library's keywords, and `agent`."""
    arguments = dict(arguments)
    for name, option in tool.options.items():
        if arguments.get(name) is None and (value := tool.preset(option, str(arguments.get("thread") or ""))):
            arguments[name] = value
    keywords = checked_keywords(tool.name, tool.options, arguments)
    if tool.name == "ask" or keywords.get("wait"):
        keywords.setdefault("timeout_seconds", WAIT_SECONDS)
    return keywords


def checked_keywords(command: str, options: dict[str, Option], arguments: dict[str, Any]) -> dict[str, Any]:
    """Returns the arguments, once their names and types fit the options. A null counts as left out."""
    keywords = {}
    for name, value in arguments.items():
        if name not in options:
            guesses = [_MEANT[name]] if _MEANT.get(name) in options else nearest(name, options)
            raise InvalidInput(
                f"{command} has no argument {quoted(name)}", _choose(guesses, "arguments", options)
            )
        if value is not None:
            keywords[name] = _typed(options[name], value)
    for name, option in options.items():
        if option.required and name not in keywords:
            wanted = " or ".join(option.choices) or option.help.lower()
            raise InvalidInput(f"{command} needs {name}", f"Pass {name}: {wanted}.")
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
