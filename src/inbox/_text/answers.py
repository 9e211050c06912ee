"""Each command's answer as text. A write takes one line and echoes nothing back."""

from __future__ import annotations

from itertools import pairwise

from inbox._model import SYSTEM
from inbox._text import records
from inbox._text.records import message_text, owner, thread_line, thread_name
from inbox._text.safe import line, name
from inbox._wording import shell_word

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from inbox._text.records import Data

_MOST_PLAN_LINES = 50


def answer_text(command: str, data: Data) -> str:
    if command in _RENDERERS:
        return _RENDERERS[command](data)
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
    return "\n".join([f"{title}: {line(error['message'])}", *messages, f"hint: {line(error['hint'])}"])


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


def _show(data: Data) -> str:
    thread = data["thread"]
    messages = map(message_text, [*data["earlier_unread"], *data["messages"]])
    results = _dependencies(data.get("dependencies", []))
    return "\n".join([thread_line(thread, None), records.thread_facts(thread), *messages, *results])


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
    from inbox._text.mail import mail_text

    return f"{mail_text(data)}\n{read_footer(data)}"


def _status(data: Data) -> str:
    from inbox._text.status import status_text

    return status_text(data)


def _wait(data: Data) -> str:
    lines = [
        f"{thread_name(each)} done {owner(each)}: {line(each['result']['summary'], 200)}"
        + (f" (landed as {each['landed_commit'][:12]})" if each["landed_commit"] else "")
        for each in data["threads"]
    ]
    return "\n".join([*lines, f"all {len(lines)} done"])


def _plan(data: Data) -> str:
    added = set(data["added"])
    new = [thread for thread in data["threads"] if thread["key"] in added]
    verb = "would add" if data["dry_run"] else "added"
    head = [f"run {line(data['run_id'])}: {verb} {len(new)} thread(s)"]
    for count, words in (
        (len(data["threads"]) - len(new), "{} already there"),
        (data.get("finished"), "left out {} finished"),
        (data.get("skipped"), "skipped {} (deferred, or not tasks)"),
    ):
        head += [words.format(count)] if count else []
    if data["dry_run"]:
        from inbox._text.graph import plan_lines

        return "\n".join([", ".join(head), *plan_lines(data["threads"], added)])
    lines = [f"{thread_name(each)} {records.standing(each)} {owner(each)}" for each in new[:_MOST_PLAN_LINES]]
    if len(new) > len(lines):
        run = line(shell_word(data["run_id"]))
        lines.append(f"and {len(new) - len(lines)} more (see inbox list --run {run} --graph)")
    return "\n".join([", ".join(head), *lines])


def _broadcast(data: Data) -> str:
    return f"sent to {len(data['messages'])} held thread(s)" + ("; replayed" if data.get("replayed") else "")


def _many(data: Data) -> str:
    lines = [f"{thread_name(each)} {records.standing(each)} {owner(each)}" for each in data["threads"]]
    return "\n".join(lines) or "no thread of that run was in a state for it"


def _adopt(data: Data) -> str:
    former = ", ".join(map(name, data["former_leaders"])) or "nobody"
    return f"adopted {len(data['threads'])} thread(s) from {former}; next: inbox read"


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
        f"{each['thread_id']} {each['kind']} {each['message_id']} from {name(each['from_agent'])}: "
        + line(each["snippet"])
        for each in data["messages"]
    ]
    return (
        "\n".join([*lines, *(["more: raise --limit or add words"] if data["more"] else [])]) or "no matches"
    )


def _revert(data: Data) -> str:
    lines = [thread_line(each) for each in data["threads"]]
    for field, words in (
        ("landed_dependents", "these depend on it and stay landed; revert them first if they should go too"),
        ("started_dependents", "these depend on it and are under way; cancel them if they should stop"),
        ("cancelled", "these depend on it and had not started, so they are cancelled"),
    ):
        lines += [f"{words}:", *(f"  {thread_line(each)}" for each in data[field])] if data[field] else []
    if data["command"]:
        lines.append(f"no run is live; to land it: {line(data['command'])}")
    return "\n".join(lines)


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
    "adopt": _adopt,
    "search": _search,
    "revert": _revert,
}
