"""Threads, messages and events as text."""

from __future__ import annotations

from inbox._text.safe import block, line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Data = dict[str, Any]

SUBJECT_BYTES = 120


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def thread_name(thread: Data) -> str:
    """The id, with a plan's key beside it."""
    return (
        f"{thread['thread_id']} [{line(thread['key'], 64)}]"
        if thread.get("key")
        else str(thread["thread_id"])
    )


def standing(thread: Data) -> str:
    return (
        "pending (not ready)"
        if thread["status"] == "pending" and not thread["ready"]
        else str(thread["status"])
    )


def owner(thread: Data) -> str:
    return line(f"@{thread['assigned_to']}" if thread["assigned_to"] else f"pool:{thread['pool']}")


def thread_line(thread: Data, subject_bytes: int | None = SUBJECT_BYTES) -> str:
    priority = "" if thread["priority"] == "normal" else f" {thread['priority']}"
    subject = line(thread["subject"], subject_bytes)
    return f"{thread_name(thread)} {standing(thread)} {owner(thread)}{priority}: {subject}"


def to_the_second(timestamp: str) -> str:
    return timestamp[:19] + "Z"


def lease_words(lease: Data) -> str:
    return f"lease until {to_the_second(lease['expires_at'])}" if lease["expires_at"] else "lease paused"


def thread_facts(thread: Data) -> str:
    facts = [f"from {line(thread['created_by'])}"]
    if thread["run_id"]:
        facts.append(f"run {line(thread['run_id'])}")
    if thread["attempts"]:
        facts.append(f"attempt {thread['attempts']} of {thread['max_attempts']}")
    if thread["lease"]:
        facts.append(lease_words(thread["lease"]))
    if needed := thread["depends_on"]:
        facts.append(
            f"depends on {' '.join(needed[:10])}" + (f" and {len(needed) - 10} more" if needed[10:] else "")
        )
    return ", ".join(facts)


def message_extras(message: Data) -> list[str]:
    """All that a message carries besides its summary and body."""
    extras = []
    if message["payload_json"] != {}:
        import json

        extras.append("payload: " + line(json.dumps(message["payload_json"], ensure_ascii=False)))
    for each in message["artifacts"]:
        size = "link" if each["size"] is None else f"{each['size']} bytes"
        extras.append(f"artifact {each['artifact_id']} ({line(each['kind'])}, {size}): {line(each['path'])}")
    if git := message["git"]:
        extras.append(line(f"git: {git['branch'] or '(detached)'} {(git['commit'] or '')[:12]}".rstrip()))
    if message.get("answered"):
        extras.append(f"already answered; to see how: inbox show --thread {message['thread_id']}")
    if message.get("truncated"):
        command = f"inbox show --thread {message['thread_id']} --message {message['message_id']}"
        extras.append(f"[truncated; for all of it: {command}]")
    return extras


def own_body(message: Data) -> str:
    """The body, unless the summary already says all of it."""
    return "" if message["body"].strip() in ("", message["summary"]) else str(message["body"])


def message_text(message: Data, thread: Data | None = None) -> str:
    """Given its `thread` (its id at least), the message says where it belongs.

    Only the body is indented, so it cannot pose as any other line.
    """
    now = f"(now {thread['status']}) " if thread and "status" in thread else ""
    where = f"{thread_name(thread)} {now}" if thread else ""
    to = "" if thread else f" to {message['to_agent'] or 'the pool'}"
    head = f"{where}{message['kind']} {message['message_id']} from {line(message['from_agent'] + to)}"
    body = own_body(message)
    parts = [f"{head}: {line(message['summary'])}", *([block(body)] if body else [])]
    return "\n".join([*parts, *(f"+ {extra}" for extra in message_extras(message))])


def mail_text(data: Data) -> str:
    """The messages of a `read`."""
    states = {state["thread_id"]: state for state in data["states"]}
    return "\n".join(message_text(message, states[message["thread_id"]]) for message in data["messages"])


def event_line(event: Data) -> str:
    where = f" {event['thread_id']} ({event['status']})" if event["thread_id"] else ""
    who, summary = line(event["agent"]), line(event["summary"], 200)
    return (
        f"{event['event_id']} {to_the_second(event['created_at'])}{where} {event['type']} by {who}: {summary}"
    )
