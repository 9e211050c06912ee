"""Mail as text. It opens with what must not be missed, and a flood of like messages takes one line."""

from __future__ import annotations

from inbox._model import SYSTEM
from inbox._text.records import counted, message_extras, message_text, own_body, thread_name
from inbox._text.safe import line, name

TYPE_CHECKING = False
if TYPE_CHECKING:
    from inbox._text.records import Data

_FLOOD = 5


def mail_heading(data: Data) -> str:
    """Someone who cuts the output short, as with `head`, still learns what the rest held."""
    states = {state["thread_id"]: state for state in data["states"]}
    instructions = sum(_is_instruction(each, states[each["thread_id"]]) for each in data["messages"])
    questions = sum(each["kind"] == "question" and not each.get("answered") for each in data["messages"])
    counts = [counted(n, noun) for n, noun in ((instructions, "instruction"), (questions, "question")) if n]
    total = counted(len(data["messages"]), "message")
    return f"{total}, with {' and '.join(counts)}:" if counts else ""


def _is_instruction(message: Data, state: Data) -> bool:
    answers_nothing = message["kind"] == "answer" and not message["in_reply_to"]
    is_for_worker = message["to_agent"] == state["assigned_to"] and message["from_agent"] != SYSTEM
    return answers_nothing or (message["kind"] == "control" and is_for_worker)


def folded(data: Data) -> list[Data | str]:
    """The messages, with one line in the place of the last of each flood."""
    states = {state["thread_id"]: state for state in data["states"]}
    groups: dict[object, list[Data]] = {}
    for message in data["messages"]:
        groups.setdefault(_likeness(message), []).append(message)
    entries: list[Data | str] = []
    for message in data["messages"]:
        group = groups[_likeness(message)]
        if len(group) < _FLOOD:
            entries.append(message)
        elif message is group[-1]:
            entries.append(_flood_line(group, states))
    return entries


def _likeness(message: Data) -> object:
    """Equal for messages that may be folded together. One that carries more than its summary never is."""
    if not own_body(message) and not message_extras(message):
        if message["kind"] == "progress":
            return message["thread_id"], message["from_agent"]
        if message["kind"] == "control" and message["from_agent"] == SYSTEM:
            return SYSTEM, message["summary"]
    return message["message_id"]


def _flood_line(group: list[Data], states: dict[str, Data]) -> str:
    last = group[-1]
    if last["kind"] == "progress":
        return (
            f"{thread_name(states[last['thread_id']])} {len(group)} progress notes from "
            f"{name(last['from_agent'])} (all: inbox show --thread {last['thread_id']}); "
            f"the latest: {line(last['summary'])}"
        )
    threads = ", ".join(thread_name(states[each["thread_id"]]) for each in group)
    return f"{len(group)} notices from {SYSTEM}: {line(last['summary'])} On: {threads}"


def mail_text(data: Data) -> str:
    """The messages of a `read`."""
    states = {state["thread_id"]: state for state in data["states"]}
    entries = (
        each if isinstance(each, str) else message_text(each, states[each["thread_id"]])
        for each in folded(data)
    )
    return "\n".join(filter(None, (mail_heading(data), *entries)))


def read_footer(data: Data) -> str:
    return f"{data['open_threads']} open thread(s)" + (
        "; more messages: run inbox read again (or raise --last)" if data["more"] else ""
    )


def read_text(data: Data) -> str:
    return f"{mail_text(data)}\n{read_footer(data)}"
