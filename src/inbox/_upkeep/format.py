"""Version 1 of the export format: its records, and how each field maps to a column.

The format is public and every later release reads it, whatever the schema has become. So it carries facts
only: what `derived` can work out is left to the import. docs/upkeep.md describes it.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from inbox._core.rows import PENDING_STAGES, timestamp
from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._model import KINDS, MAX_ARTIFACT_BYTES, MAX_BODY_BYTES, PRIORITIES, STATUSES, SYSTEM

FORMAT, VERSION = "inbox-export", 1
PIECE_BYTES = 768 << 10  # 1 MiB in base64

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)
_LAST_MOMENT = (datetime(9999, 1, 1, tzinfo=UTC) - _EPOCH) // _MICROSECOND


class Type(NamedTuple):
    """`load` checks a field's value, given its name, and returns the column's. `dump` goes the other way."""

    load: Callable[[Any, str], Any]
    dump: Callable[[Any], Any] | None = None
    optional: bool = False


def _bad(name: str, value: object, wanted: str) -> InvalidInput:
    return InvalidInput(f"{name} must be {wanted}, not {quoted(value)}")


def _optional(kind: Type) -> Type:
    return kind._replace(optional=True)


def _matching(pattern: str, wanted: str) -> Type:
    matches = re.compile(pattern, re.ASCII).fullmatch

    def load(value: object, name: str) -> str:
        if not isinstance(value, str) or not matches(value):
            raise _bad(name, value, wanted)
        return value

    return Type(load)


def _id(prefix: str) -> Type:
    return _matching(rf"{prefix}_\w{{1,64}}", f"an id that starts with {prefix}_")


def _word(allowed: tuple[str, ...]) -> Type:
    return _matching("|".join(allowed), "one of " + ", ".join(allowed))


def _whole(least: int, most: int) -> Type:
    def load(value: object, name: str) -> int:
        if isinstance(value, float) and value.is_integer():
            value = int(value)  # JSON has one kind of number, and some tools write 7.0
        if type(value) is not int or not least <= value <= most:
            raise _bad(name, value, f"a whole number from {least} to {most}")
        return value

    return Type(load)


def _flag(value: object, name: str) -> int:
    if not isinstance(value, bool):
        raise _bad(name, value, "true or false")
    return int(value)


def _moment(value: Any, name: str) -> int:
    try:
        microseconds = (datetime.fromisoformat(value) - _EPOCH) // _MICROSECOND
    except (TypeError, ValueError):
        microseconds = -1
    if not 0 <= microseconds <= _LAST_MOMENT:
        raise _bad(name, value, "a time with its zone, like 2026-01-31T09:00:00.000000Z")
    return microseconds


@lru_cache(1024)
def _is_name(value: str) -> bool:
    try:
        return value == SYSTEM or values.name("@" + value, "") == value
    except InvalidInput:
        return False


def _name(value: object, name: str) -> str:
    if not isinstance(value, str) or len(value) > 64 or not _is_name(value):
        raise _bad(name, value, "a lower-case name of up to 64 characters, without spaces or commas")
    return value


def _lease_length(value: object, name: str) -> int:
    try:
        return values.lease_length(value)
    except InvalidInput:
        raise _bad(name, value, "seconds: more than 0 and a year at most") from None


_A_STATUS, _A_PRIORITY = _word(STATUSES), _word(PRIORITIES)
_THREAD, _MESSAGE = _id("thr"), _id("msg")
_NAME, _TEXT, _LABEL = Type(_name), Type(values.text), Type(values.label)
_TIME, _FLAG = Type(_moment, timestamp), Type(_flag, bool)
_EVENT, _COUNT = _whole(1, 2**62), _whole(0, 2**31 - 1)
_DIGEST = _matching("[0-9a-f]{1,64}", "hexadecimal")
_SHA256 = _matching("[0-9a-f]{64}", "64 hexadecimal digits")
_SIZE = _whole(0, MAX_ARTIFACT_BYTES)
_STAGE = Type(
    lambda value, name: "ready" if _A_STATUS.load(value, name) == "pending" else value,
    lambda stage: "pending" if stage in PENDING_STAGES else stage,
)
_PRIORITY = Type(lambda value, name: PRIORITIES.index(_A_PRIORITY.load(value, name)), PRIORITIES.__getitem__)


class Shape:
    """A record. A field is `name=Type`, or `name=(Type, column)` where the column is called otherwise.

    `key` orders the table. `zeroed` are the derived columns, which an import starts from 0.
    """

    def __init__(
        self, table: str = "", key: str = "", zeroed: str = "", /, **fields: Type | tuple[Type, str]
    ) -> None:
        self.table, self.key, self.zeroed = table, key.split(), zeroed.split()
        self.fields = [
            (name, name, kind) if isinstance(kind, Type) else (name, kind[1], kind[0])
            for name, kind in fields.items()
        ]
        self.columns = [column for _, column, _ in self.fields]

    def dump(self, row: dict[str, Any]) -> dict[str, Any]:
        return {
            name: row[column] if kind.dump is None or row[column] is None else kind.dump(row[column])
            for name, column, kind in self.fields
        }

    def load(self, record: dict[str, Any]) -> list[Any]:
        """The values of `columns`. A field that may be null must still be there, so that a typo shows."""
        try:
            return [
                None if record[name] is None and kind.optional else kind.load(record[name], name)
                for name, _, kind in self.fields
            ]
        except KeyError as missing:
            raise InvalidInput(f"the field {missing.args[0]} is missing") from None


HEADER = Shape(last_event_id=_whole(0, 2**62), pruned_through=_whole(0, 2**62))
ARTIFACT = Shape(
    "artifacts",
    artifact_id=_id("art"),
    kind=_LABEL,
    path=_TEXT,
    size=_optional(_SIZE),
    sha256=_optional(_SHA256),
)

# In the order of the file, in which a record refers only to what is already there or is checked at the end.
RECORDS = {
    "recipient": Shape(
        "recipients",
        "kind name",
        kind=_word(("agent", "pool")),
        name=_NAME,
        last_seen=_optional(_TIME),
        dismissed=_FLAG,
    ),
    "thread": Shape(
        "threads",
        "seq",
        "dependencies unfinished hopeless has_dependents",
        thread_id=_THREAD,
        subject=_TEXT,
        status=(_STAGE, "stage"),
        priority=_PRIORITY,
        created_by=_NAME,
        assigned_to=_optional(_NAME),
        pool=_optional(_NAME),
        run_id=_optional(_LABEL),
        key=(_optional(_LABEL), "task_key"),
        plan_hash=_optional(_DIGEST),
        attempts=_COUNT,
        max_attempts=_COUNT,
        due_at=_optional(_TIME),
        lease_token=_optional(_id("lease")),
        lease_seconds=(Type(_lease_length, lambda length: length / 1e6, optional=True), "lease_length"),
        lease_paused=(_FLAG, "paused"),
        lease_active_at=(_optional(_TIME), "active_at"),
        lapsed_agent=_optional(_NAME),
        first_event_id=(_EVENT, "seq"),
        claim_event_id=_optional(_EVENT),
        question_event_id=_optional(_EVENT),
        result_event_id=_optional(_EVENT),
        last_event_id=_EVENT,
        latest_message_id=_MESSAGE,
        created_at=_TIME,
        updated_at=_TIME,
    ),
    "dependency": Shape(
        "dependencies", "thread_id depends_on", thread_id=_THREAD, depends_on=_THREAD, position=_COUNT
    ),
    "event": Shape(
        "events",
        "event_id",
        event_id=_EVENT,
        type=_matching("[a-z_]{1,64}", "a word"),
        thread_id=_optional(_THREAD),
        agent=_NAME,
        status=_optional(_A_STATUS),
        message_id=_optional(_MESSAGE),
        summary=_TEXT,
        created_at=_TIME,
    ),
    # Also `content_base64`: the piece that starts at `offset`.
    "blob": Shape("blobs", "sha256", sha256=_SHA256, size=_SIZE, offset=_SIZE),
    # Also `payload_json` and `artifacts`.
    "message": Shape(
        "messages",
        "event_id",
        "instruction unread",
        message_id=_MESSAGE,
        event_id=_EVENT,
        thread_id=_THREAD,
        kind=_word(KINDS),
        from_agent=_NAME,
        to_agent=_optional(_NAME),
        in_reply_to=_optional(_MESSAGE),
        awaited=_FLAG,
        git_branch=_optional(_TEXT),
        git_commit=_optional(_TEXT),
        created_at=_TIME,
        summary=_TEXT,
        body=Type(lambda value, name: values.text(value, name, MAX_BODY_BYTES)),
    ),
    "cursor": Shape(
        "thread_reads",
        "thread_id agent",
        thread_id=_THREAD,
        agent=_NAME,
        last_read_message_id=_MESSAGE,
        last_read_event_id=_EVENT,
    ),
    "idempotency_key": Shape(
        "idempotency_keys",
        "agent scope idempotency_key",
        agent=_NAME,
        scope=_matching(r"|claim|thr_\w{1,64}", '"", "claim" or a thread\'s id'),
        key=(_LABEL, "idempotency_key"),
        fingerprint=_DIGEST,
        thread_id=_optional(_THREAD),
        first_event_id=(_EVENT, "event_id"),
        last_event_id=_EVENT,
    ),
}
