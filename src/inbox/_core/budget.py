"""Keeps answers short enough that an agent's shell does not cut them unseen."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from inbox._model import Message

# What `read` adds about each message's thread.
_STATE_BYTES = 80
_ESCAPED_IN_PRINT = [
    chr(code) for code in (*range(0x7F, 0xA0), *range(0x2028, 0x202F), *range(0x2066, 0x206A))
]


def size(value: object) -> int:
    """Bytes as JSON, plus what printing adds: the indent of each line, and escapes."""
    import json

    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    escaped = 0 if text.isprintable() else sum(map(text.count, _ESCAPED_IN_PRINT))
    return len(text.encode()) + text.count("\\n") + 5 * escaped


def fits(value: object, budget: int) -> bool:
    """Most answers are far too short to need measuring, and loading `json` would add a sixth to a command."""
    # No character takes more than twice the room that its Python escape does.
    return 2 * len(ascii(value)) <= budget or size(value) <= budget


def bulk(message: Message) -> int:
    """The bytes that cutting could save."""
    return size(message.body) + size(message.payload_json) - 4


def frame(message: Message) -> int:
    """The bytes that remain when all is cut."""
    return size({**message.to_dict(), "body": "", "payload_json": {}, "truncated": True})


def cut(message: Message, room: int) -> None:
    """Shorten a message's bulk to `room` bytes. A payload is kept whole or not at all."""
    if bulk(message) <= room:
        return
    message.truncated = True
    if size(message.payload_json) > room // 2:
        message.payload_json = {}
    room = max(room - size(message.payload_json), 0)
    body = message.body[:room]
    while body and (taken := size(body)) > room:
        body = body[: len(body) * room // taken]
    message.body = body


def leading(messages: Sequence[Message], budget: int) -> int:
    """How many of the first messages fit whole. If not even one does, it is cut to fit."""
    # A message's frame may grow a little, by the mark of a cut.
    if fits([each.to_dict() for each in messages], budget - 2 * _STATE_BYTES * len(messages)):
        return len(messages)
    for fitted, message in enumerate(messages):
        if (needed := frame(message) + bulk(message) + _STATE_BYTES) > budget:
            if fitted:
                return fitted
            cut(message, budget - frame(message))
        budget -= needed
    return len(messages)


def share(messages: Sequence[Message], budget: int, extra: Sequence[int], needed: int) -> int:
    """How many of the first messages to show, each with its `extra` bytes. The long ones are cut evenly.

    Nothing is cut to make room for those after the first `needed`.
    """
    frames = [frame(message) + more for message, more in zip(messages, extra, strict=True)]
    bulks = [bulk(message) for message in messages]
    if sum(frames) + sum(bulks) <= budget:
        return len(messages)
    kept, used = 1, frames[0]
    while kept < len(messages):
        # Frames leave the first messages' bodies half of the room, if they can use it.
        bodies = sum(bulks[: kept + 1])
        if used + frames[kept] + (min(bodies, budget // 2) if kept < needed else bodies) > budget:
            break
        used += frames[kept]
        kept += 1
    cut_evenly(messages[:kept], budget - used)
    return kept


def cut_evenly(messages: Sequence[Message], room: int) -> None:
    """Bring the messages' bulk within `room`. What the short ones leave goes to the long ones."""
    for done, message in enumerate(sorted(messages, key=bulk)):
        cut(message, max(room, 0) // (len(messages) - done))
        room -= bulk(message)
