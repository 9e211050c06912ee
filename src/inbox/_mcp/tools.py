"""The tools and their schemas, made from the command table. Every byte here is in each of a model's turns."""

from __future__ import annotations

from typing import Any

from inbox import _commands
from inbox._commands import Command, Option
from inbox._commands.environment import from_environment
from inbox._commands.options import CONTENT, HELD_THREAD, IDEMPOTENCY_KEY, LEASE_TOKEN, REASON

# Under the shortest limit that any harness puts on a call.
WAIT_SECONDS = 50

# What a model must know beyond the command's summary. The table's own details speak of flags and exit codes.
_ADVICE = {
    "send": "Give to or pool for new work, or thread for an instruction. To answer, use reply.",
    "claim": "By default the next ready one. End it with done or fail; at step review, approve or reject.",
    "update": "Renews your lease.",
    "ask": "If no answer came yet, repeat the same call: it does not ask twice.",
    "reply": "",
    "read": "A leader's loop is read with wait, then reply. Workers read between steps.",
    "done": "It shows an unread instruction or answer: act on it, then call again. Commit work that lands.",
    "approve": "",
    "reject": "",
    "fail": "",
    "cancel": "",
    "show": "",
    "list": "",
    "status": "Call it first after losing context.",
}
_READ_ONLY = ("show", "list", "status")
_TYPES = {
    "int": "integer",
    "number": "number",
    "switch": "boolean",
    "text": "string",
    "file": "string",
    "object": "object",
}
_HELP = {
    "artifact": "Files in the project to store with it, or URLs",
    "idempotency_key": "Makes repeating the call harmless",
    "dependencies": "Also its dependencies' results",
    "paths": "What it will touch; overlaps take turns",
    "commit": "Only if this is under review",
    "wait": f"Wait up to {WAIT_SECONDS} s for one",
    "timeout_seconds": f"Instead of {WAIT_SECONDS} s",
}
AGENT = Option("--agent", "NAME", "Your name, unless the server has it")
PAYLOAD = Option("--payload", "JSON", "Structured data to go with it", "json")
# As data, since a file in the agent's clone would count as its work.
_PLAN = Option("file", "JSON", "The plan itself, in the form that your brief shows", "object", required=True)
# `agent` names the sender, and `read` marks mail read, which leaves `show` read-only.
_LEFT_OUT = ("from_agent", "mark_read")
# The same on many tools, so only `send` explains them.
_SHARED = (*CONTENT, PAYLOAD, AGENT, LEASE_TOKEN)
# Their names say it all.
_PLAIN = """limit offset subject summary body assigned_to created_by max_attempts max_rounds message
    in_reply_to peek run reason unread payload"""
# Taken wherever the command takes them, but seldom needed, so a tool does not list them.
_RARE = "body_file payload_file artifact_kind encoding"
_RARE_FOR = {"send": "key", **dict.fromkeys(("approve", "reject"), "payload artifact idempotency_key")}


class Tool:
    def __init__(self, command: Command, is_remote: bool = False) -> None:
        """A tool that `is_remote` runs in a server, whose files and variables are not the caller's."""
        self.command, self.name, self._is_remote = command, command.name, is_remote
        offered = [each for each in command.options if not each.cli_only and each.keyword not in _LEFT_OUT]
        if is_remote:
            offered = [each for each in offered if not needs_disk(each)]
        if REASON in offered:  # which says all that a cancellation needs to
            offered = [each for each in offered if each not in CONTENT or each is IDEMPOTENCY_KEY]
        self.options = {
            option.keyword: option
            for option in (
                *(PAYLOAD if each.keyword == "payload_json" else each for each in offered),
                AGENT,
            )
        }

    def preset(self, option: Option, thread: str) -> str | None:
        """Returns what the environment gives for an argument that was left out."""
        return None if self._is_remote else from_environment(option, thread)

    def definition(self) -> dict[str, Any]:
        """As it is in `tools/list`."""
        unlisted = f"{_RARE} {_RARE_FOR.get(self.name, '')}".split()
        listed = {name: self._property(each) for name, each in self.options.items() if name not in unlisted}
        schema = {"type": "object", "properties": listed}
        required = [
            keyword
            for keyword, option in self.options.items()
            if option.required and self.preset(option, "") is None
        ]
        # Left out, readOnlyHint is false.
        effect = (
            {"readOnlyHint": True} if self.name in _READ_ONLY else {"destructiveHint": self.name == "cancel"}
        )
        return {
            "name": self.name,
            "description": f"{self.command.summary}. {_ADVICE.get(self.name, '')}".strip(),
            "inputSchema": {**schema, "required": required} if required else schema,
            "annotations": {**effect, "openWorldHint": False},
        }

    def _property(self, option: Option) -> dict[str, Any]:
        schema = value_schema(option)
        if option.choices:
            schema.get("items", schema)["enum"] = list(option.choices)
        if option is PAYLOAD:
            schema["type"] = "object"  # any value is taken, but some models cannot fill in an untyped one
        is_plain = (
            option.choices
            or option.keyword in _PLAIN.split()
            or (option.keyword == "thread" and self.name != "send")
            or (self.name, option.keyword) in (("list", "pool"), ("show", "last"), ("reply", "to"))
        )
        if not is_plain and (self.name == "send" or option not in _SHARED):
            schema["description"] = _HELP.get(option.keyword, option.help)
            if self._is_remote and option.keyword == "artifact":
                schema["description"] = "URLs to refer to"
        if option.keyword in ("lease_seconds", "limit"):
            schema["default"] = option.default
        return schema


def needs_disk(option: Option) -> bool:
    """Whether the option makes sense only with the caller's files. An artifact may also be a URL."""
    return option.keyword in ("encoding", "output") or (
        option.type in ("file", "files") and option.keyword != "artifact"
    )


def value_schema(option: Option) -> dict[str, Any]:
    """The option's JSON type."""
    if option.type == "json":
        return {}
    if option.type in _TYPES:
        return {"type": _TYPES[option.type]}
    return {"type": "array", "items": {"type": "string"}}


TOOLS = {name: Tool(command) for name in _ADVICE if (command := _commands.find(name))}
REMOTE_TOOLS = {name: Tool(tool.command, is_remote=True) for name, tool in TOOLS.items()}


def local_tools(has_lease: bool) -> dict[str, Tool]:
    """Only a runner's agent is told of `split`, so only its turns pay for that."""
    if not (has_lease and (split := _commands.find("split"))):
        return TOOLS
    command = Command(split.name, split.role, split.summary, [_PLAN, HELD_THREAD, LEASE_TOKEN], [])
    return {**TOOLS, "split": Tool(command)}
