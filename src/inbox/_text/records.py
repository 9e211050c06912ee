"""Threads, messages and events as text."""

from __future__ import annotations

import time

from inbox._model import CLOSED
from inbox._text.safe import block, line, name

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


_NOT_READY = {
    "dependencies": "waits on others",
    "cannot_start": "cannot start",
    "backoff": "retries soon",
    "paths": "its paths are taken",
}


def standing(thread: Data) -> str:
    status = str(thread["status"])
    if status == "pending" and not thread["ready"]:
        return f"pending (not ready: {_NOT_READY[thread['not_ready']]})"
    if thread["step"] == "work" or status in CLOSED:
        return status
    return f"{status} ({'for review' if thread['step'] == 'review' else 'to land'})"


def owner(thread: Data) -> str:
    if thread["assigned_to"]:
        return f"@{name(thread['assigned_to'])}"
    return f"pool:{name(thread['pool'])}" if thread["pool"] else f"branch:{line(thread['land'])}"


def clock_time(timestamp: str) -> str:
    """The time in UTC, with the date unless that is today's."""
    is_today = timestamp.startswith(time.strftime("%Y-%m-%d", time.gmtime()))
    return timestamp[11:19] + "Z" if is_today else to_the_second(timestamp)


def changes_words(changes: Data) -> str:
    """Such as "3 files, +40 -2"."""
    if changes["since"] is None:
        words = "changes unknown"
    elif changes["files"]:
        words = f"{counted(changes['files'], 'file')}, +{changes['added']} -{changes['removed']}"
    else:
        words = "no changes"
    if strays := changes.get("outside_paths"):
        words += f"; outside its paths: {', '.join(strays)}"
    if changes["uncommitted_in"]:
        words += f"; uncommitted work in {changes['uncommitted_in']}"
    return line(words)


def thread_line(thread: Data, subject_bytes: int | None = SUBJECT_BYTES) -> str:
    priority = "" if thread["priority"] == "normal" else f" {thread['priority']}"
    subject = line(thread["subject"], subject_bytes)
    return f"{thread_name(thread)} {standing(thread)} {owner(thread)}{priority}: {subject}"


def to_the_second(timestamp: str) -> str:
    return timestamp[:19] + "Z"


def lease_words(lease: Data) -> str:
    return f"lease until {to_the_second(lease['expires_at'])}" if lease["expires_at"] else "lease paused"


def thread_facts(thread: Data) -> str:
    facts = [f"from {name(thread['created_by'])}"]
    if thread["run_id"]:
        facts.append(f"run {line(thread['run_id'])}")
    if thread["attempts"]:
        facts.append(f"attempt {thread['attempts']} of {thread['max_attempts']}")
    if thread["lease"]:
        facts.append(lease_words(thread["lease"]))
    if "round" in thread:
        facts += _step_facts(thread)
    if thread.get("paths"):
        facts.append(line(f"paths {' '.join(thread['paths'])}", 400))
    if thread.get("usage"):
        from inbox._text.usage import usage_text

        facts.append(f"used {usage_text(thread['usage'])}")
    if needed := thread["depends_on"]:
        facts.append(
            f"depends on {' '.join(needed[:10])}"
            + (f" and {len(needed) - 10} more (show --dependencies)" if needed[10:] else "")
        )
    return ", ".join(facts)


def _step_facts(thread: Data) -> list[str]:
    facts = [f"round {thread['round']} of {thread['max_rounds']}"]
    if reviewer := thread["reviewer"] or thread["review_pool"]:
        facts.append(f"review by {'' if thread['reviewer'] else 'the pool '}{name(reviewer)}")
    if thread["landed_commit"]:
        facts.append(f"landed on {line(thread['land'])} as {thread['landed_commit'][:12]}")
    elif thread["land"]:
        facts.append(f"lands on {line(thread['land'])}")
    return facts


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
        extras.append(line("git: " + " ".join(filter(None, (git["branch"], (git["commit"] or "")[:12])))))
    if changes := message.get("changes"):
        extras.append(f"changed: {changes_words(changes)}")
    if message.get("answered"):
        extras.append(f"already answered; to see how: inbox show --thread {message['thread_id']}")
    if message.get("truncated"):
        command = f"inbox show --thread {message['thread_id']} --message {message['message_id']}"
        extras.append(f"[truncated; for all of it: {command}]")
    return extras


def own_body(message: Data) -> str:
    """The body, unless the summary already says all of it."""
    return "" if message["body"].strip() in ("", message["summary"]) else str(message["body"])


def news(thread: Data) -> str:
    """How the thread stands, unless its worker simply still has it."""
    status = thread.get("status")
    if landed := thread.get("landed_commit"):
        return f"(now done, landed as {landed[:12]}) "
    if status in CLOSED:
        return f"(now {status}) "
    if thread.get("step", "work") != "work":
        return "(now in review) " if thread["step"] == "review" else "(now waiting to land) "
    return "(now pending) " if status == "pending" else ""


def message_text(message: Data, thread: Data | None = None) -> str:
    """Given its `thread` (its id at least), the message says where it belongs.

    Only the body is indented, so it cannot pose as any other line.
    """
    where = f"{thread_name(thread)} {news(thread)}" if thread else ""
    to = "" if thread else f" to {name(message['to_agent'] or 'the pool')}"
    sender = f"from {name(message['from_agent'])}{to} at {clock_time(message['created_at'])}"
    head = f"{where}{message['kind']} {message['message_id']} {sender}"
    body = own_body(message)
    parts = [f"{head}: {line(message['summary'])}", *([block(body)] if body else [])]
    extras = message_extras(message)
    if thread and thread.get("status") == "pending" and _calls_to_work(message, thread):
        purpose = "review" if thread.get("step") == "review" else "work on"
        extras.append(f"to {purpose} it, claim it first: inbox claim --thread {message['thread_id']}")
    return "\n".join([*parts, *(f"+ {extra}" for extra in extras)])


def _calls_to_work(message: Data, thread: Data) -> bool:
    if message["kind"] == "task":
        return bool(thread.get("step", "work") == "work")
    return message["kind"] in ("control", "answer") and message["to_agent"] == (
        thread.get("assigned_to") or ""
    )


def event_line(event: Data) -> str:
    where = f" {event['thread_id']} ({event['status']})" if event["thread_id"] else ""
    who, summary = name(event["agent"]), line(event["summary"], 200)
    return (
        f"{event['event_id']} {to_the_second(event['created_at'])}{where} {event['type']} by {who}: {summary}"
    )
