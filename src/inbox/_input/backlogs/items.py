"""What all backlogs have in common, and what the JSON formats share."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from inbox._errors import InvalidInput
from inbox._input import plan_file, plan_values
from inbox._model import Notice
from inbox._wording import worded

# `skipped` is neither to do nor finished: its tracker holds it back, or it is no work at all.
State = Literal["open", "finished", "skipped"]

PRIORITIES = {
    **dict.fromkeys(("0", "p0", "critical", "urgent", "highest"), "urgent"),
    **dict.fromkeys(("1", "p1", "high"), "high"),
    **dict.fromkeys(("2", "p2", "medium", "normal"), "normal"),
    **dict.fromkeys(("3", "p3", "4", "p4", "low", "lowest"), "low"),
}


@dataclass
class Item:
    key: str
    state: State
    title: str = ""
    body: str = ""
    priority: str | None = None
    depends_on: list[str] = field(default_factory=list)
    line: int | None = None
    # Texts that it shares with others. They stay apart until needed, so that each is in memory once.
    context: list[str] = field(default_factory=list)
    # Comments and notes, which grow while the work goes on without making it another task.
    remarks: str = ""
    # Why its tracker would not offer it now.
    held: str = ""

    def hold(self, why: str) -> None:
        self.state, self.held = "skipped", why


@dataclass
class Backlog:
    items: list[Item] = field(default_factory=list)
    # Dependencies that the file calls finished without listing them as items.
    also_finished: set[str] = field(default_factory=set)
    context: str = ""
    warnings: list[Notice] = field(default_factory=list)

    def warn(self, code: str, message: str) -> None:
        self.warnings.append(Notice(code=code, message=worded(message)))


def load_json(text: str, hint: str, first_line: int = 1) -> Any:
    try:
        return plan_file.load_json(text)
    except json.JSONDecodeError as error:
        raise plan_file.not_json(error, hint, first_line) from None


def text_of(record: dict[str, Any], name: str) -> str:
    """A field as text, which is empty if the field is missing. A list becomes its lines."""
    value = record.get(name)
    parts = value if isinstance(value, list) else [] if value is None else [value]
    # Tools such as pandas write 12 as 12.0.
    parts = [part.removesuffix(".0") if isinstance(part, plan_values.Bare) else part for part in parts]
    return "\n".join(plan_values.as_text(part, f"`{name}`") for part in parts).replace("\r\n", "\n").strip()


def word_of(record: dict[str, Any], name: str) -> str:
    return plan_values.field_name(text_of(record, name))


def id_of(record: dict[str, Any], name: str, hint: str) -> str:
    if not (key := text_of(record, name)):
        raise InvalidInput(f"it has no `{name}`", hint)
    return key


def records_in(value: object, what: str, hint: str) -> list[dict[str, Any]]:
    """The value as a list of JSON objects. A missing list is an empty one."""
    records = [] if value is None else value
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InvalidInput(f"{what} is not a list of objects", hint)
    return records


def sections(record: dict[str, Any], headings: dict[str, str], level: int = 2) -> list[str]:
    """The record's `description`, and then each of its other texts under a heading."""
    texts = {heading: text_of(record, name) for name, heading in headings.items()}
    titled = [f"{'#' * level} {heading}\n\n{text}" for heading, text in texts.items() if text]
    return [text_of(record, "description"), *titled]


def comments(record: dict[str, Any]) -> str:
    given = record.get("comments")
    paragraphs = []
    # GitHub's own API gives only their number.
    for comment in given if isinstance(given, list) else ():
        fields = comment if isinstance(comment, dict) else {"text": comment}
        author = fields.get("author")
        name = text_of(author, "login") if isinstance(author, dict) else text_of(fields, "author")
        if (text := text_of(fields, "text") or text_of(fields, "body")) and not fields.get("isMinimized"):
            paragraphs.append(f"## Comment{name and ' by '}{name}\n\n{text}")
    return joined(paragraphs)


def joined(paragraphs: list[str]) -> str:
    return "\n\n".join(filter(None, paragraphs))
