"""One thread as text: its brief, its messages, and the one that ended a wait."""

from __future__ import annotations

from itertools import pairwise

from inbox._model import SYSTEM
from inbox._text import records
from inbox._text.records import message_text, thread_line, thread_name
from inbox._text.safe import line, name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data


def claim_text(data: Data) -> str:
    thread = data["thread"]
    flag = f"--thread {thread['thread_id']}"
    latest, earlier = _latest_first(data)
    subject = thread["subject"]
    is_repeated = len(subject.encode()) > records.SUBJECT_BYTES and any(
        each["summary"] == subject for each in (*latest, *earlier)
    )
    heading = thread_line({**thread, "subject": "see its task below"} if is_repeated else thread)
    lines = [heading, records.thread_facts(thread)]
    if latest:
        how = "reopened" if latest[0]["kind"] == "task" else "sent back"
        why = f"{how} by {name(latest[0]['from_agent'])}; this takes precedence over the earlier messages:"
        lines += [why, *map(message_text, latest), "earlier:"]
    lines += [*map(message_text, earlier), *_dependencies(data["dependencies"])]
    if data["more"]:
        rest = " --dependencies" if len(data["dependencies"]) < len(thread["depends_on"]) else ""
        lines.append(f"more: some of the brief was left out; see inbox show {flag}{rest}")
    if thread["step"] == "review":
        lines.append(f"review the work of {name(thread['author'])}: inbox diff {flag}")
        lines.append(f'then: inbox approve {flag}, or: inbox reject {flag} --summary "what to change"')
        return "\n".join(lines)
    if thread.get("land"):
        branch = line(thread["land"])
        lines.append(
            f"work on a branch of your own that has the tip of {branch}, and commit: only commits land"
        )
    return "\n".join([*lines, f'when finished: inbox done {flag} --summary "..."'])


def _latest_first(data: Data) -> tuple[list[Data], list[Data]]:
    """Of work that came back, what its worker was told since, and the other messages."""
    thread, author = data["thread"], data["thread"].get("author")
    messages = _without_notices(data["messages"], thread["assigned_to"])
    tasks = [each for each in messages if each["kind"] == "task"]
    latest: list[Data] = []
    for message in reversed(messages if thread["step"] == "work" and (author or tasks[1:]) else []):
        kind = message["kind"]
        is_instruction = kind == "control" or (kind == "answer" and not message["in_reply_to"])
        is_for_worker = message["to_agent"] in (None, thread["assigned_to"], author)
        if kind == "task" and message is not tasks[0]:
            latest.insert(0, message)  # it was reopened
            break
        if is_instruction and is_for_worker and message["from_agent"] != SYSTEM:
            latest.insert(0, message)
        elif latest and kind == "progress" and message["from_agent"] == author:
            break
    return latest, [each for each in messages if each not in latest]


def _without_notices(messages: list[Data], holder: str) -> list[Data]:
    """A notice to someone else only repeats the message before it, or tells a former holder to stop."""
    return messages[:1] + [
        message
        for before, message in pairwise(messages)
        if message["kind"] != "control"
        or message["to_agent"] in (None, holder)
        or message["created_at"] != before["created_at"]
        or message["from_agent"] not in (before["from_agent"], SYSTEM)
    ]


def _dependencies(dependencies: list[Data]) -> list[str]:
    lines = []
    for each in dependencies:
        lines.append(f"builds on {thread_name(each)}: {line(each['subject'], records.SUBJECT_BYTES)}")
        lines += [message_text(each["result"])] if each["result"] else []
    return lines


def show_text(data: Data) -> str:
    thread = data["thread"]
    messages = map(message_text, [*data["earlier_unread"], *data["messages"]])
    results = _dependencies(data.get("dependencies", []))
    return "\n".join([thread_line(thread, None), records.thread_facts(thread), *messages, *results])


def woken_text(data: Data) -> str:
    thread = data["thread"]
    lines = [message_text(each, thread) for each in (*data["earlier_unread"], data["message"])]
    if thread["status"] == "cancelled":
        lines.append("The thread was cancelled: stop work on it.")
    elif thread["status"] == "blocked" and data["message"]["to_agent"] == thread["assigned_to"]:
        command = f'inbox update --thread {thread["thread_id"]} --status in_progress --summary "..."'
        if data["message"]["kind"] != "answer":
            lines.append("This is not the answer to your question: repeat the command to wait on for that.")
        lines.append(f"Still marked blocked. If you can carry on: {command}")
    return "\n".join(lines)
