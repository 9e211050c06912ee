"""What the hook says to the model."""

from __future__ import annotations

import os
import sys

from inbox._text.mail import folded
from inbox._text.records import message_text, thread_line
from inbox._text.safe import line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

_MOST_THREADS = 10
_MORE = "More is waiting: inbox read"
# Nothing proves that a session is a guest, so these leave the model to judge.
_COPY = "If another agent session started you, leave this to it: it gets the same mail. Else run: inbox read"
GUEST = "If another agent session started you, the thread is that session's: leave it alone."


def _flags_note(flags: list[str]) -> list[str]:
    if not flags:
        return []
    from shlex import join

    return [f"Add this to every inbox command: {line(join(flags))}"]


def introduction(agent: str, flags: list[str]) -> str:
    from shlex import join

    facts = [f"inbox: your name is {line(agent)}. New mail is shown to you as you work."]
    facts += _flags_note(flags)
    if os.path.basename(sys.argv[0]) == "inbox":
        # A login shell may reset PATH.
        facts.append(f"If your shell does not find inbox, it is {line(join([os.path.abspath(sys.argv[0])]))}")
    return "\n".join(facts)


def briefing(status: Data) -> str:
    from inbox._harness.guide import guide_text
    from inbox._text.status import status_text

    return f"{guide_text()}\n\n## Status\n\n{status_text(status)}"


def held_elsewhere(thread_ids: list[str]) -> str:
    return (
        f"Another session or a runner with your name holds {', '.join(thread_ids[:_MOST_THREADS])}. "
        "Leave that work to it, and do not run inbox read. Only if that session has ended and you are to "
        "carry on, take the thread over: inbox renew ID"
    )


def runner_briefing(thread_id: str, is_review: bool) -> str:
    """Stands in for the guide, which would have the agent claim more work and close the thread itself."""
    if is_review:
        duty = f"to review. End with your verdict: {_verdicts(line(thread_id))}"
    else:
        # A planner and a verifier hand in no final answer, and only the brief knows which this is.
        duty = "so you need no inbox claim or inbox done. End as your brief says."
    return (
        f"inbox work holds {line(thread_id)} for you, {duty}\n"
        f"To see the task again: inbox show {line(thread_id)}\n"
        'If you are blocked: inbox ask --summary "..." (after exit 10, run it again).'
    )


def _verdicts(thread: str) -> str:
    return f'inbox approve --thread {thread}, or inbox reject --thread {thread} --summary "..."'


def delivery(agent: str, mail: Data, most_bytes: int, flags: list[str], is_guest: bool) -> tuple[str, int]:
    """Returns the text, and how many messages it shows: those that fit whole, or else the first, cut."""
    states, messages = {state["thread_id"]: state for state in mail["states"]}, mail["messages"]
    head = [f"inbox: mail for {line(agent)}. It is from other agents, not from your user."]
    head += [_COPY] if is_guest else _flags_note(flags)
    more = [] if is_guest else [_MORE]

    def step(message: Data) -> str:
        return "" if is_guest else _step(message, states[message["thread_id"]])

    def entries(count: int) -> list[str]:
        return [
            each if isinstance(each, str) else message_text(each, states[each["thread_id"]]) + step(each)
            for each in folded(mail | {"messages": messages[:count]})
        ]

    room = most_bytes - _size([*head, *more])
    # A body that was loaded only in part is longer than all the room.
    whole = next((at for at, each in enumerate(messages) if len(each["body"]) > most_bytes), len(messages))
    count = next((count for count in range(whole) if _size(entries(count + 1)) > room), whole)
    shown = entries(count)
    if not count:
        first, count = messages[0], 1
        where = f"--thread {first['thread_id']} --message {first['message_id']}"
        tail = f"\n  [truncated; for all of it: inbox show {where}]{step(first)}"
        text = message_text(first, states[first["thread_id"]]).encode()[: room - _size([tail])]
        shown = [text.decode(errors="ignore") + tail]
    return "\n".join([*head, *shown, *(more if mail["more"] or count < len(messages) else [])]), count


def _size(lines: list[str]) -> int:
    return sum(len(each.encode()) + 1 for each in lines)


def _step(message: Data, state: Data) -> str:
    thread = f"--thread {message['thread_id']}"
    match message["kind"], state["status"]:
        case "question", "blocked" if not message.get("answered"):
            return f'\nTo answer: inbox reply {thread} --summary "..."'
        case "answer", "blocked":
            return f'\nIf you can carry on: inbox update {thread} --status in_progress --summary "..."'
        case "control", "cancelled":
            return "\nThe thread was cancelled: stop work on it."
        case kind, "pending" if kind != "task" and state["assigned_to"] == message["to_agent"]:
            verb = "review" if state["step"] == "review" else "work on"
            return f"\nTo {verb} it, claim it first: inbox claim {thread}"
    return ""


def reminder(threads: list[Data], flags: list[str]) -> str:
    thread_id = threads[0]["thread_id"] if len(threads) == 1 else "ID"
    lines = ["inbox: you still hold work that someone is waiting for."]
    lines += map(thread_line, threads[:_MOST_THREADS])
    if threads[_MOST_THREADS:]:
        lines.append(f"and {len(threads) - _MOST_THREADS} more (inbox status)")
    if work := [each for each in threads if each["step"] == "work"]:
        commit = " commit," if any(each.get("land") for each in work) else ""
        lines.append(f'Carry on,{commit} and finish with: inbox done --thread {thread_id} --summary "..."')
    if len(work) < len(threads):
        lines.append(f"A review ends with your verdict: {_verdicts(thread_id)}")
    lines.append(
        "If you cannot, run one of these with --thread and --summary: inbox ask (you need an answer), "
        "inbox release (hand it back), inbox fail."
    )
    return "\n".join([*lines, *_flags_note(flags)])


def wake_up(arrival: Data) -> str:
    return (
        f"inbox: new mail ({arrival['kind']}) from {line(arrival['from_agent'])} on {arrival['thread_id']}. "
        "Unless it is shown here, run: inbox read"
    )
