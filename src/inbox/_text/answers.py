"""Each command's answer as text. A write takes one line and echoes nothing back."""

from __future__ import annotations

from inbox._text import records
from inbox._text.records import message_text, owner, thread_line, thread_name
from inbox._text.safe import line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from inbox._text.records import Data

_MOST_PLAN_LINES = 50


def answer_text(command: str, data: Data) -> str:
    return _RENDERERS.get(command, _written)(data)


def error_text(error: Data) -> str:
    details = error["details"]
    title = "nothing yet" if error["code"] == "no_matching_work" else f"error ({error['code']})"
    if details.get("reason") in ("dismissed", "thread_closed", "question"):
        title = details["reason"].replace("_", " ")
    shown = [*details.get("earlier_unread", ()), *details.get("messages", ())]
    if "last_answer" in details:
        shown.append(details["last_answer"])
    asks = details.get("reason") == "question"
    messages = [message_text(each, each if asks else None) for each in shown]
    return "\n".join([f"{title}: {line(error['message'])}", *messages, f"hint: {line(error['hint'])}"])


def warning_text(warning: Data) -> str:
    return f"warning ({warning['code']}): {line(warning['message'])}"


def _written(data: Data) -> str:
    thread = data["thread"]
    parts = [f"{thread_name(thread)} {records.standing(thread)} {owner(thread)}"]
    if message := data.get("message"):
        parts.append(
            f"{message['kind']} {message['message_id']} to {line(message['to_agent'] or 'the pool')}"
        )
        parts += [each["artifact_id"] for each in message["artifacts"]]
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


def _init(data: Data) -> str:
    return (
        f"{'created' if data['created'] else 'ready'}: {line(data['db'])} (schema {data['schema_version']})"
    )


def more_threads(data: Data) -> list[str]:
    return [f"more: only the first {len(data['threads'])} are shown (raise --limit)"] if data["more"] else []


def _threads(data: Data) -> str:
    return "\n".join([*map(thread_line, data["threads"]), *more_threads(data)]) or "no threads"


def _claim(data: Data) -> str:
    thread = data["thread"]
    name = thread["thread_id"]
    lines = [thread_line(thread), f"{records.thread_facts(thread)}, token {data['lease']['lease_token']}"]
    lines += map(message_text, data["messages"])
    for each in data["dependencies"]:
        lines.append(f"builds on {thread_name(each)}: {line(each['subject'], records.SUBJECT_BYTES)}")
        lines += [message_text(each["result"])] if each["result"] else []
    if data["more"]:
        lines.append(f"more: some of the brief was left out; see inbox show --thread {name}")
    return "\n".join([*lines, f'when finished: inbox done --thread {name} --summary "..."'])


def _show(data: Data) -> str:
    messages = map(message_text, [*data["earlier_unread"], *data["messages"]])
    return "\n".join([thread_line(data["thread"], None), records.thread_facts(data["thread"]), *messages])


def _woken(data: Data) -> str:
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


def _watch(data: Data) -> str:
    return "\n".join(
        [*map(records.event_line, data["events"]), f"next: --after-event {data['next_event_id']}"]
    )


def read_footer(data: Data) -> str:
    return f"{data['open_threads']} open thread(s)" + (
        "; more messages: run inbox read again (or raise --last)" if data["more"] else ""
    )


def _read(data: Data) -> str:
    return f"{records.mail_text(data)}\n{read_footer(data)}"


def _status(data: Data) -> str:
    from inbox._text.status import status_text

    return status_text(data)


def _wait(data: Data) -> str:
    lines = [
        f"{thread_name(each)} done {owner(each)}: {line(each['result']['summary'], 200)}"
        for each in data["threads"]
    ]
    return "\n".join([*lines, f"all {len(lines)} done"])


def _plan(data: Data) -> str:
    added = set(data["added"])
    new = [thread for thread in data["threads"] if thread["key"] in added]
    if data["dry_run"]:
        new = [{**thread, "thread_id": "(new)"} for thread in new]
    kept = len(data["threads"]) - len(new)
    head = f"run {line(data['run_id'])}: {'would add' if data['dry_run'] else 'added'} {len(new)} thread(s)"
    lines = [f"{thread_name(each)} {records.standing(each)} {owner(each)}" for each in new[:_MOST_PLAN_LINES]]
    if len(new) > len(lines):
        lines.append(f"and {len(new) - len(lines)} more (see inbox list --run)")
    return "\n".join([head + (f", {kept} already there" if kept else ""), *lines])


def _broadcast(data: Data) -> str:
    return f"sent to {len(data['messages'])} held thread(s)" + ("; replayed" if data.get("replayed") else "")


def _dismiss(data: Data) -> str:
    return line(
        " ".join(
            [
                "dismissed",
                *(f"@{each}" for each in data["agents"]),
                *(f"pool:{each}" for each in data["pools"]),
            ]
        )
    )


def _search(data: Data) -> str:
    lines = [
        f"{each['thread_id']} {each['kind']} {each['message_id']} from {line(each['from_agent'])}: "
        + line(each["snippet"])
        for each in data["messages"]
    ]
    return (
        "\n".join([*lines, *(["more: raise --limit or add words"] if data["more"] else [])]) or "no matches"
    )


_RENDERERS: dict[str, Callable[[Data], str]] = {
    "init": _init,
    "fetch": _threads,
    "list": _threads,
    "claim": _claim,
    "show": _show,
    "wait-reply": _woken,
    "ask": _woken,
    "watch": _watch,
    "read": _read,
    "status": _status,
    "wait": _wait,
    "plan": _plan,
    "broadcast": _broadcast,
    "dismiss": _dismiss,
    "search": _search,
}
