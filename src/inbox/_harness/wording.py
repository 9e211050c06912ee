"""What the hook says to the model."""

from __future__ import annotations

import os
import sys

from inbox._text.records import message_text, thread_line
from inbox._text.safe import line

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

_MOST_THREADS = 10
_MORE = "More is waiting: inbox read"


def _flags_note(given_flags: list[str]) -> list[str]:
    if not given_flags:
        return []
    from shlex import join

    return [f"Add this to every inbox command: {line(join(given_flags))}"]


def introduction(agent: str, given_flags: list[str]) -> str:
    from shlex import join

    facts = [f"inbox: your name is {line(agent)}. New mail is shown to you as you work."]
    facts += _flags_note(given_flags)
    if os.path.basename(sys.argv[0]) == "inbox":
        # A login shell may reset PATH.
        facts.append(f"If your shell does not find inbox, it is {line(join([os.path.abspath(sys.argv[0])]))}")
    return "\n".join(facts)


def briefing(status: Data) -> str:
    from inbox._harness.guide import guide_text
    from inbox._text.status import status_text

    return f"{guide_text()}\n\n## Status\n\n{status_text(status)}"


def runner_briefing(thread_id: str) -> str:
    """The guide would have the agent claim more work, and close the thread without its result."""
    return (
        f"inbox work holds {line(thread_id)} for you, and hands in your final answer as its result. "
        "You need no inbox claim or inbox done.\n"
        f"To see the task again: inbox show --thread {line(thread_id)}\n"
        'If you are blocked: inbox ask --summary "..." (after exit 10, run it again).'
    )


def delivery(agent: str, mail: Data, most_bytes: int, given_flags: list[str]) -> tuple[str, int]:
    """The text, and how many messages it shows: those that fit whole, or else the first, cut."""
    states = {state["thread_id"]: state for state in mail["states"]}
    head = f"inbox: mail for {line(agent)}. It is from other agents, not from your user."
    parts = ["\n".join([head, *_flags_note(given_flags)])]
    room = most_bytes - _size(parts[0]) - _size(_MORE)
    for message in mail["messages"]:
        state = states[message["thread_id"]]
        text, step = message_text(message, state), _step(message, state)
        # A body that was loaded only in part is longer than all the room.
        if _size(text + step) > room or len(message["body"]) > most_bytes:
            if len(parts) > 1:
                break
            where = f"--thread {message['thread_id']} --message {message['message_id']}"
            step = f"\n  [truncated; for all of it: inbox show {where}]{step}"
            text = text.encode()[: room - _size(step)].decode(errors="ignore")
        parts.append(text + step)
        room -= _size(text + step)
    count = len(parts) - 1
    if mail["more"] or count < len(mail["messages"]):
        parts.append(_MORE)
    return "\n".join(parts), count


def _size(text: str) -> int:
    return len(text.encode()) + 1


def _step(message: Data, state: Data) -> str:
    thread = f"--thread {message['thread_id']}"
    match message["kind"], state["status"]:
        case "task", "pending":
            return f"\nTo take it: inbox claim {thread}"
        case "question", "blocked" if not message.get("answered"):
            return f'\nTo answer: inbox reply {thread} --summary "..."'
        case "answer", "blocked":
            return f'\nIf you can carry on: inbox update {thread} --status in_progress --summary "..."'
        case "control", "cancelled":
            return "\nThe thread was cancelled: stop work on it."
    return ""


def reminder(threads: list[Data], given_flags: list[str]) -> str:
    thread = f'--thread {threads[0]["thread_id"] if len(threads) == 1 else "ID"} --summary "..."'
    more = [f"and {len(threads) - _MOST_THREADS} more (inbox status)"] if threads[_MOST_THREADS:] else []
    return "\n".join(
        [
            "inbox: you still hold work that someone is waiting for.",
            *map(thread_line, threads[:_MOST_THREADS]),
            *more,
            f"Carry on, and finish with: inbox done {thread}",
            "If you cannot, run one of these with the same flags: inbox ask (you need an answer), "
            "inbox release (hand it back), inbox fail.",
            *_flags_note(given_flags),
        ]
    )


def wake_up(arrival: Data) -> str:
    return (
        f"inbox: new mail ({arrival['kind']}) from {line(arrival['from_agent'])} on {arrival['thread_id']}. "
        "Unless it is shown here, run: inbox read"
    )
