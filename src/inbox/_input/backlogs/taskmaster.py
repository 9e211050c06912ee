"""Task Master's `tasks.json`."""

from __future__ import annotations

from typing import Any

from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Backlog, Item, text_of, word_of
from inbox._input.plan_values import listed, naming_place
from inbox._wording import option

_HINT = "Name Task Master's own file, .taskmaster/tasks/tasks.json."
_HEADINGS = {
    "details": "Details",
    "acceptanceCriteria": "Acceptance criteria",
    "testStrategy": "Test strategy",
}
# Task Master offers only these, and only a finished task meets a dependency: a cancelled one does not.
_READY = ("", "pending", "in_progress")
_FINISHED = ("done", "completed")
_LEFT_SUBTASKS = (*_FINISHED, "cancelled", "canceled", "deferred", "blocked", "review")


def tags_in(text: str) -> dict[str, dict[str, Any]]:
    document = items.load_json(text, _HINT)
    if not isinstance(document, dict):
        document = {}
    # Files from before tags have their tasks at the top.
    tagged = {"master": document} if isinstance(document.get("tasks"), list) else document
    tags = {name: each for name, each in tagged.items() if isinstance(each, dict) and "tasks" in each}
    if not tags:
        raise InvalidInput("it has no `tasks`", _HINT)
    return tags


def read(text: str, tag: str | None) -> Backlog:
    tags = tags_in(text)
    chosen = tag or (next(iter(tags)) if len(tags) == 1 else "master")
    if chosen not in tags:
        raise InvalidInput(
            f"it has no tag {quoted(chosen)}", f"Pass {option('tag', 'NAME')} with one of: {listed([*tags])}."
        )
    metadata = tags[chosen].get("metadata")
    about = text_of(metadata, "description") if isinstance(metadata, dict) else ""
    # Task Master writes that one itself.
    backlog = Backlog(context="" if about == f"Tasks for {chosen} context" else about)
    if tag is None and (others := [name for name in tags if name != chosen and tags[name]["tasks"]]):
        advice = f"Bring each into a run of its own with {option('tag', 'NAME')}."
        backlog.warn(
            "backlog_partial", f"only the tag {chosen} was read, and not: {listed(others)}. {advice}"
        )
    for number, task in enumerate(items.records_in(tags[chosen]["tasks"], "`tasks`", _HINT), 1):
        with naming_place(None, f"entry {number} of `tasks`"):
            backlog.items.append(_item(task))
    keys = {item.key for item in backlog.items}
    for item in backlog.items:
        if lost := [each for each in item.depends_on if each not in keys]:
            item.hold(f"it depends on {listed(lost)}, which this tag does not have")
    return backlog


def _item(task: dict[str, Any]) -> Item:
    item = Item(items.id_of(task, "id", _HINT), "open")
    if (status := word_of(task, "status")) in _FINISHED:
        item.state = "finished"
    elif status not in _READY:
        item.hold(values.clipped(status, 40))
    else:
        item.title = text_of(task, "title")
        item.body = items.joined([*items.sections(task, _HEADINGS), *_subtasks(task)])
        item.priority = items.PRIORITIES.get(word_of(task, "priority"))
        # 4.2 is a subtask, and so part of task 4.
        needed = (each.partition(".")[0] for each in text_of(task, "dependencies").replace(",", " ").split())
        item.depends_on = [key for key in needed if key != item.key]
    return item


def _subtasks(task: dict[str, Any]) -> list[str]:
    paragraphs = []
    for number, subtask in enumerate(items.records_in(task.get("subtasks"), "`subtasks`", _HINT), 1):
        status = word_of(subtask, "status")
        heading = f"## Subtask {text_of(subtask, 'id') or number}: {text_of(subtask, 'title')}"
        if status in _LEFT_SUBTASKS:
            paragraphs.append(f"{heading} ({status}: leave it)")
            continue
        after = ", ".join(text_of(subtask, "dependencies").split())
        paragraphs += [
            heading + (f" (after {after})" if after else ""),
            *items.sections(subtask, _HEADINGS, 3),
        ]
    return paragraphs
