"""The `issues.jsonl` of beads: one object on each line."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from inbox._errors import InvalidInput, quoted
from inbox._input import plan_file, plan_values, values
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Backlog, Item, text_of, word_of

_HINT = "Name .beads/issues.jsonl, or what `bd export` writes: one JSON object on each line."
_HEADINGS = {"design": "Design", "acceptance_criteria": "Acceptance criteria", "notes": "Notes"}
_BLOCKING = ("blocks", "conditional_blocks", "waits_for")
# A parent that someone has begun does not hold its children back.
_BEGUN = ("in_progress", "hooked")
# The words by which beads tells from a `close_reason` that an issue failed. Here the reason must
# start with one, or "Fixed the timeout" would run a rollback after a success.
_FAILURE = re.compile(
    r"(?i)failed|rejected|wontfix|won't fix|cancell?ed|abandoned|blocked|error|timeout|aborted"
)
_GROUPS = ("epic", "molecule", "convoy", "milestone")
# beads keeps its own bookkeeping as issues too.
_NOT_WORK = ("message", "event", "gate", "agent", "role", "rig", "slot", "merge_request", *_GROUPS[1:])


def read(text: str) -> Backlog:
    plan_file.check_json_size(text)
    family = _Family()
    for line, record in _records(text):
        with plan_values.naming_place(line, "the issue"):
            if word_of(record, "_type") in ("", "issue"):
                family.add(record, line)
    return family.backlog()


def _records(text: str) -> Iterator[tuple[int | None, dict[str, Any]]]:
    if text.lstrip().startswith("["):  # as `bd list --json` prints them
        yield from (
            (None, each) for each in items.records_in(items.load_json(text, _HINT), "the file", _HINT)
        )
        return
    for line, source in enumerate(re.split("\r\n|[\r\n]", text), 1):
        if source.strip():
            if not isinstance(record := items.load_json(source, _HINT, line), dict):
                raise plan_values.problem(line, "this is not a JSON object", _HINT)
            yield line, record


def _why_held(record: dict[str, Any]) -> str:
    """Why beads would not call it ready, apart from its dependencies."""
    if (status := word_of(record, "status")) not in ("", "open"):
        return values.clipped(status, 40)
    if until := text_of(record, "defer_until"):
        try:
            time = datetime.fromisoformat(until)
        except ValueError:
            raise InvalidInput(
                f"`defer_until` is {quoted(until)}", "Write a date, like 2030-01-31."
            ) from None
        if time.replace(tzinfo=time.tzinfo or UTC) > datetime.now(UTC):
            return f"deferred until {time.date()}"
    return ""


def _item(record: dict[str, Any], line: int | None) -> Item:
    item = Item(items.id_of(record, "id", _HINT), "open", line=line)
    if word_of(record, "status") in ("closed", "tombstone"):
        item.state = "finished"
    elif word_of(record, "issue_type") in _NOT_WORK or any(
        word_of(record, flag) in ("true", "1") for flag in ("is_template", "ephemeral", "pinned")
    ):
        item.state = "skipped"
    elif why := _why_held(record):
        item.hold(why)
    else:
        item.title, item.body = text_of(record, "title"), items.joined(items.sections(record, _HEADINGS))
        item.priority, item.remarks = (
            items.PRIORITIES.get(word_of(record, "priority")),
            items.comments(record),
        )
    return item


class _Family:
    """The issues with their parents. A parent orders nothing, but what blocks it blocks its children."""

    def __init__(self) -> None:
        self._items: dict[str, Item] = {}
        self._groups: set[str] = set()
        self._parents: dict[str, list[str]] = {}
        self._children: dict[str, list[str]] = {}
        self._waits_for: set[tuple[str, str]] = set()
        self._records: dict[str, dict[str, Any]] = {}
        self._fallbacks: list[tuple[Item, str]] = []
        self._texts: dict[str, str] = {}
        self._steps = 0

    def add(self, record: dict[str, Any], line: int | None) -> None:
        item = _item(record, line)
        if self._items.setdefault(item.key, item) is not item:
            raise InvalidInput(
                f"its id {item.key} is there twice", "Remove the older one, or export the file again."
            )
        self._records[item.key] = record
        if (
            word_of(record, "issue_type") in _GROUPS
            and item.state != "finished"
            and _why_held(record) in ("", *_BEGUN)
        ):
            self._groups.add(item.key)
        for edge in items.records_in(record.get("dependencies"), "`dependencies`", _HINT):
            kind = word_of(edge, "type") or word_of(edge, "dependency_type") or "blocks"
            other = text_of(edge, "depends_on_id") or items.id_of(edge, "id", _HINT)
            if kind == "parent_child":
                self._parents.setdefault(item.key, []).append(other)
                self._children.setdefault(other, []).append(item.key)
            elif kind in _BLOCKING:
                item.depends_on.append(other)
                if kind == "waits_for":
                    self._waits_for.add((item.key, other))
                elif kind == "conditional_blocks":
                    self._fallbacks.append((item, other))

    def backlog(self) -> Backlog:
        """An epic with children is no task itself: whoever waits for it waits for its children."""
        for item, other in self._fallbacks:
            if item.state != "finished" and not self._has_failed(other):
                item.hold(f"only if {other} fails")
                self._groups.discard(item.key)
        groups = self._groups & self._children.keys()
        needs = {
            key: self._needs(key, groups)
            for key, item in self._items.items()
            if item.state == "open" and key not in groups
        }
        for key, item in self._items.items():
            item.depends_on = needs.get(key, [])
            # beads passes over a blocker that is gone, but not one that lies in another project.
            if outside := next((each for each in item.depends_on if each.startswith("external:")), None):
                item.hold(f"blocked by {values.clipped(outside, 80)}")
            if key in groups:
                item.state, item.held = "skipped", ""
            elif item.state == "open":
                above = reversed(self._reach(key, self._parents))
                item.context = [self._text(each) for each in above if each in self._items]
        return Backlog(list(self._items.values()))

    def _has_failed(self, key: str) -> bool:
        record = self._records.get(key, {})
        return word_of(record, "status") == "closed" and bool(_FAILURE.match(text_of(record, "close_reason")))

    def _text(self, key: str) -> str:
        """What a parent says to its children."""
        if key not in self._texts:
            record = self._records[key]
            with plan_values.naming_place(self._items[key].line, "the issue"):
                title = f"# Part of {key}: {text_of(record, 'title')}"
                self._texts[key] = items.joined(
                    [title, *items.sections(record, _HEADINGS), items.comments(record)]
                )
        return self._texts[key]

    def _needs(self, key: str, groups: set[str]) -> list[str]:
        ancestors = [
            each
            for each in self._reach(key, self._parents)
            if each in self._items and self._items[each].state != "finished"
        ]
        needed: list[str] = []
        for holder in (key, *ancestors):
            parent = self._items[holder]
            if parent.state == "skipped" and parent.held not in _BEGUN and holder not in groups:
                needed.append(holder)  # deferring a parent defers its children
            for blocker in parent.depends_on:
                # An epic that waits for its own children does not make them wait for each other.
                lineage = [blocker, *self._reach(blocker, self._parents)]
                if (holder != key and holder in lineage) or (blocker in groups and blocker in ancestors):
                    continue
                has_parts = blocker in groups or (holder, blocker) in self._waits_for
                needed += [blocker, *(self._reach(blocker, self._children) if has_parts else ())]
        return [each for each in dict.fromkeys(needed) if each != key and each not in groups]

    def _reach(self, key: str, edges: dict[str, list[str]]) -> list[str]:
        """All that the edges lead to from `key`, the nearest first."""
        found, seen = [key], {key}
        for each in found:
            for other in edges.get(each, ()):
                if other not in seen:
                    seen.add(other)
                    found.append(other)
        self._steps += len(found)
        if self._steps > plan_values.MAX_VALUES:
            raise plan_values.too_large(None, "the backlog, with its epics expanded,")
        return found[1:]
