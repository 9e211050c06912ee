"""What the command reads on stdin: all that someone new to the thread needs."""

from __future__ import annotations

import json
import re
from collections.abc import Collection
from typing import Any

from inbox._model import SYSTEM, Dependency, Message, Thread, plain
from inbox._text.records import message_extras, own_body, thread_name
from inbox._text.safe import block, line

Data = dict[str, Any]

_FAILURES = ("retry", "expired", "failed")
_HOW_TO = """\
What you print on stdout is the result, and exit 0 closes the thread. You need no `inbox claim` or `done`.

- Ask and wait for the answer: `inbox ask --summary "..."`. If it times out, run it again rather than finish.
- Report progress: `inbox update --status in_progress --summary "..."`
- See new instructions: `inbox show --thread {thread_id} --unread --mark-read`
- Save an artifact named above: `inbox artifact ID --output FILE`
- Give up: `inbox fail --summary "why"`"""


def brief_data(
    thread: Thread,
    messages: list[Message],
    dependencies: list[Dependency],
    event_types: dict[str, str],
    new: Collection[str],
) -> Data:
    """`new` has the ids of the messages that came while the command last ran, and that it never saw."""
    # A notice to someone else, such as "stop work" to the former holder, must not be taken for an order.
    messages = [
        each
        for each in messages
        if event_types.get(each.message_id) != "notice" or each.to_agent == thread.assigned_to
    ]
    tasks = [each for each in messages if each.kind == "task"]
    return {
        "thread": thread.to_dict(),
        "task": tasks[0].to_dict(),
        "reopened": tasks[-1].to_dict() if tasks[1:] else None,
        "messages": plain(messages),
        "dependencies": plain(dependencies),
        "failures": plain([each for each in messages if event_types.get(each.message_id) in _FAILURES]),
        "new_messages": plain([each for each in messages if each.message_id in new]),
    }


def as_json(brief: Data) -> str:
    return json.dumps(brief) + "\n"


def as_markdown(brief: Data) -> str:
    thread, task = brief["thread"], brief["messages"][0]
    elsewhere = {each["message_id"] for each in (task, *brief["failures"], *brief["new_messages"])}
    conversation = [
        each
        for each in brief["messages"]
        if each["message_id"] not in elsewhere and each["from_agent"] != SYSTEM
    ]
    run = f" of the run {line(thread['run_id'])}" if thread["run_id"] else ""
    parts = [
        f"# {line(thread['subject'])}",
        f"Thread {thread_name(thread)}{run}, from {thread['created_by']} to you, {thread['assigned_to']}. "
        f"Attempt {thread['attempts']} of {thread['max_attempts']}.",
        "## Task",
        _content(task),
        *_section("Results that this builds on", [_dependency(each) for each in brief["dependencies"]]),
        *_section("Conversation", [_message(each) for each in conversation]),
        *_section("Why earlier attempts failed", [_message(each) for each in brief["failures"]]),
        *_section(
            "Just in: bring the work in line with this",
            [_message(each) for each in brief["new_messages"]],
        ),
        "## How to respond",
        _HOW_TO.format(thread_id=thread["thread_id"]),
    ]
    return "\n\n".join(parts) + "\n"


def _section(title: str, entries: list[str]) -> list[str]:
    return [f"## {title}", *entries] if entries else []


def _content(message: Data) -> str:
    body = own_body(message).strip("\n")
    summary = "" if body.lstrip().startswith(message["summary"]) else message["summary"]
    extras = "\n".join(f"- {each}" for each in message_extras(message))
    return "\n\n".join(part for part in (summary, body, extras) if part)


def _contained(message: Data) -> str:
    """The content, fenced if it has headings or fences that could pass for the brief's own."""
    text = block(_content(message), indent="")
    if not re.search(r"(?m)^\s*(#|```|~~~|===|---)", text):
        return text
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}"


def _message(message: Data) -> str:
    to = message["to_agent"] or "the pool"
    return f"### {message['kind']} from {message['from_agent']} to {to}\n\n{_contained(message)}"


def _dependency(dependency: Data) -> str:
    result = _contained(dependency["result"]) if dependency["result"] else "It has no result."
    return f"### {thread_name(dependency)}: {line(dependency['subject'])}\n\n{result}"
