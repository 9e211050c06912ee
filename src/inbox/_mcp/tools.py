"""The tools and their schemas, made from the command table. Every byte here is in each of a model's turns."""

from __future__ import annotations

from typing import Any

from inbox import _commands
from inbox._commands import Command, Option
from inbox._commands.environment import from_environment
from inbox._commands.options import CONTENT, IDEMPOTENCY_KEY, LEASE_TOKEN, REASON

# Under the shortest limit that any harness puts on a call.
WAIT_SECONDS = 50

# What a model must know beyond the command's summary. The table's own details speak of flags and exit codes.
_ADVICE = {
    "send": "Give to or pool for new work, or thread for an instruction. To answer a question, use reply.",
    "claim": "By default the next ready one. End it with done or fail.",
    "update": "Renews your lease.",
    "ask": "If no answer came yet, repeat the same call: it does not ask twice.",
    "reply": "",
    "read": "A leader's loop is read with wait, then reply. Workers read between steps.",
    "done": "If an instruction is unread, this shows it instead: act on it, then call done again.",
    "fail": "",
    "cancel": "",
    "show": "",
    "list": "",
    "status": "Call it first after losing context.",
}
_READ_ONLY = ("show", "list", "status")
_TYPES = {"int": "integer", "number": "number", "switch": "boolean", "text": "string", "file": "string"}
_HELP = {
    "body_file": "Or: a file in the project",
    "payload_file": "Or: a JSON file in the project",
    "artifact": "Files in the project to store with it, or URLs",
    "idempotency_key": "Makes repeating the call harmless",
    "in_reply_to": "A message_id",
    "wait": f"Wait up to {WAIT_SECONDS} s for one",
    "timeout_seconds": f"Wait this long, not {WAIT_SECONDS} s",
}
_AGENT = Option("--agent", "NAME", "Who you are, unless the server has your name")
_PAYLOAD = Option("--payload", "JSON", "Structured data to go with it")
# `agent` names the sender, and `read` marks mail read, which leaves `show` read-only.
_LEFT_OUT = ("from_agent", "mark_read")
# The same on many tools, so only `send` explains them.
_SHARED = (*CONTENT[1:], _PAYLOAD, _AGENT, LEASE_TOKEN)


class Tool:
    def __init__(self, command: Command) -> None:
        self.command, self.name = command, command.name
        offered = [each for each in command.options if not each.cli_only and each.keyword not in _LEFT_OUT]
        if REASON in offered:  # which says all that a cancellation needs to
            offered = [each for each in offered if each not in CONTENT or each is IDEMPOTENCY_KEY]
        self.options = {
            option.keyword: option
            for option in (
                *(_PAYLOAD if each.keyword == "payload_json" else each for each in offered),
                _AGENT,
            )
        }

    def definition(self) -> dict[str, Any]:
        """As it is in `tools/list`."""
        schema = {
            "type": "object",
            "properties": {keyword: self._property(option) for keyword, option in self.options.items()},
        }
        required = [
            keyword
            for keyword, option in self.options.items()
            if option.required and from_environment(option, "") is None
        ]
        effects = {"readOnlyHint": self.name in _READ_ONLY, "openWorldHint": False}
        if self.name not in _READ_ONLY:
            effects["destructiveHint"] = self.name == "cancel"
        return {
            "name": self.name,
            "description": f"{self.command.summary}. {_ADVICE[self.name]}".strip(),
            "inputSchema": {**schema, "required": required} if required else schema,
            "annotations": effects,
        }

    def _property(self, option: Option) -> dict[str, Any]:
        schema = value_schema(option)
        if option.choices:
            schema.get("items", schema)["enum"] = list(option.choices)
        if option is _PAYLOAD:
            schema["type"] = "object"  # any value is taken, but some models cannot fill in an untyped one
        is_plain = (
            option.choices
            or option.keyword == "limit"
            or (option.keyword == "thread" and self.name != "send")
        )
        if not is_plain and (self.name == "send" or option not in _SHARED):
            schema["description"] = _HELP.get(option.keyword, option.help)
        if isinstance(option.default, int) and option.keyword != "timeout_seconds":
            schema["default"] = option.default
        return schema


def value_schema(option: Option) -> dict[str, Any]:
    """The option's JSON type."""
    if option is _PAYLOAD:
        return {}
    if option.type in _TYPES:
        return {"type": _TYPES[option.type]}
    return {"type": "array", "items": {"type": "string"}}


TOOLS = {name: Tool(command) for name in _ADVICE if (command := _commands.find(name))}
