"""Each command's answer as text. A write takes one line and echoes nothing back."""

from __future__ import annotations

from inbox._text import records
from inbox._text.records import message_text, owner, thread_line, thread_name
from inbox._text.safe import block, line, name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

# The module and the function for each longer answer, so that a command loads only its own.
_WORDED_IN = {
    "claim": ("thread", "claim_text"),
    "show": ("thread", "show_text"),
    "wait-reply": ("thread", "woken_text"),
    "ask": ("thread", "woken_text"),
    "read": ("mail", "read_text"),
    "status": ("status", "status_text"),
    **{
        command: ("leading", f"{command}_text")
        for command in ("init", "wait", "watch", "plan", "broadcast", "adopt", "dismiss", "search", "revert")
    },
}


def answer_text(command: str, data: Data) -> str:
    if command in _WORDED_IN:
        module, function = _WORDED_IN[command]
        text: str = getattr(__import__(f"inbox._text.{module}", fromlist=[function]), function)(data)
        return text
    if command in ("fetch", "list"):
        return _threads(data)
    return _written(command, data) if "thread" in data else _many(data)


def error_text(error: Data) -> str:
    details = error["details"]
    title = "nothing yet" if error["code"] == "no_matching_work" else f"error ({error['code']})"
    if details.get("reason") in ("dismissed", "thread_closed", "question", "review"):
        title = details["reason"].replace("_", " ")
    shown = [*details.get("earlier_unread", ()), *details.get("messages", ())]
    if "last_answer" in details:
        shown.append(details["last_answer"])
    asks = details.get("reason") == "question"
    messages = [message_text(each, each if asks else None) for each in shown]
    hint = block(error["hint"]).lstrip(" ")
    return "\n".join([f"{title}: {line(error['message'])}", *messages, f"hint: {hint}"])


def warning_text(warning: Data) -> str:
    return f"warning ({warning['code']}): {line(warning['message'])}"


def _outcome(command: str, data: Data) -> str:
    thread = data["thread"]
    if data.get("question") and thread["status"] == "blocked":
        return "answered"
    # Under a runner, `done` only notes the result and leaves the thread at work.
    if command == "done" and thread["step"] != "work" and thread["status"] == "pending":
        return f"handed in, now {records.standing(thread)}"
    if command == "split":
        return "the plan is taken, and others do its tasks. Stop now"
    if command == "reject":
        return f"rejected{' and sent back' * (thread['status'] == 'pending')}, now {records.standing(thread)}"
    if command == "escalate":
        return f"passed up, now {records.standing(thread)}"
    return "approved, now " * (command == "approve") + records.standing(thread)


def _written(command: str, data: Data) -> str:
    thread = data["thread"]
    parts = [f"{thread_name(thread)} {_outcome(command, data)} {owner(thread)}"]
    if message := data.get("message"):
        parts.append(
            f"{message['kind']} {message['message_id']} to {name(message['to_agent'] or 'the pool')}"
        )
        parts += [each["artifact_id"] for each in message["artifacts"]]
        parts += [records.changes_words(message["changes"])] if "changes" in message else []
    if data.get("also_told"):
        parts.append(f"also told {', '.join(map(name, data['also_told']))}")
    if question := data.get("question"):
        parts.append(f"answers {question['message_id']} ({line(question['summary'], 60)})")
    elif "question" in data:
        parts.append("no question was open, so it counts as an instruction")
    elif message and message["kind"] == "control" and thread["status"] == "blocked":
        parts.append("if its question is still open, answer that with inbox reply")
    if not message and thread["lease"]:
        parts.append(records.lease_words(thread["lease"]))
    if data.get("unread"):
        parts.append(f"{data['unread']} unread (inbox read)")
    if data.get("replayed"):
        parts.append("replayed: nothing new was written")
    return "; ".join(parts)


def more_threads(data: Data) -> list[str]:
    return [f"more: only the first {len(data['threads'])} are shown (raise --limit)"] if data["more"] else []


def _threads(data: Data) -> str:
    return "\n".join([*map(thread_line, data["threads"]), *more_threads(data)]) or "no threads"


def _many(data: Data) -> str:
    lines = [f"{thread_name(each)} {records.standing(each)} {owner(each)}" for each in data["threads"]]
    return "\n".join(lines) or "no thread of that run was in a state for it"
