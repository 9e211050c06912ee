"""A plan in Markdown: its tasks are its boxes, or its headings, or the file is one task."""

from __future__ import annotations

import re
from typing import Any

from inbox._errors import InvalidInput
from inbox._input import plan_values
from inbox._input.backlogs import checklist, items
from inbox._input.backlogs.checklist import Stages, Surroundings
from inbox._input.backlogs.items import Backlog, Item, text_of, word_of
from inbox._input.backlogs.outline import ID, PARALLEL, SPEC_ID, Box, Outline, Section
from inbox._input.plan_values import listed, unclear
from inbox._wording import size_text

_MOST_LINES, _MOST_CHARACTERS = 50_000, 8 << 20
_TASK_HEADING = re.compile(
    r"(?:\[[ xX]\]|\W){0,8}(?:(?i:task)[ #-]*(?P<number>[A-Z]?\d+[A-Za-z]?(?:\.\d+[a-z]?)*)\b"
    rf"|(?P<id>{SPEC_ID}\b|US-\d+\b))[\s*:.)\u2013\u2014-]*(?P<title>.*)"
)
_NUMBERED_HEADING = re.compile(r"(?i)\W{0,8}(?:(?:step|phase|part|stage|milestone|story) \d|\d+[.):])")
_DONE_HEADING = re.compile(r"(?i)^\[x\]|[✅✓✔]|[(\[](?:done|completed?)[)\]]")
_FIRST_STEP = re.compile(r"(?i)\W{0,4}step 1\b")
_CRITERIA = re.compile(
    r"(?i)[\W\d]{0,12}(?:(?:acceptance|success|exit|completion) criteria|definition of done|done when)"
    r"(?: \(.*\))?\W*$"
)
# In a table, a quotation or backticks, a box beside a real list is more likely a legend than a task.
_BARE_BOX = re.compile(r"[^`|>\[]*(\[\s?\]\s|☐)")
# Headings of lists that say what to look out for, and hold no work of their own.
_REMINDERS = re.compile(r"(?i)verif|validat|final|check|review|criteria|\bdone\b|prereq|\bbefore\b|\bafter\b")
# One such as "Before the launch" may well hold work.
_AROUND_AN_EVENT = re.compile(
    r"(?i)\b(before|after) (?!(you |we )?"
    r"(start|begin|finish|each|every|all|implement|complet|cod|commit|push|open|submit|hand|merg))"
)


def read(text: str) -> Backlog:
    """A file without tasks gives a backlog without items."""
    lines = re.split("\r\n|[\r\n]", text, maxsplit=_MOST_LINES)
    if len(lines) > _MOST_LINES or len(text) > _MOST_CHARACTERS:
        limit = f"{_MOST_LINES:,} lines and {size_text(_MOST_CHARACTERS)}"
        raise InvalidInput(f"the checklist is too long; the limit is {limit}", plan_values.SPLIT_IT)
    outline = Outline(lines)
    _refuse_open_fence(outline)
    if "title" in (front := _front_matter(outline)) and {"id", "status"} <= front.keys():
        return _one_task(outline, text_of(front, "title"), front)
    criteria = {box: each for each in outline.root.walk() for box in each.boxes if _is_criterion(box, each)}
    boxes = set(outline.root.all_boxes()) - criteria.keys()
    if headings := _task_headings(outline.root):
        return _read_headings(outline, headings, boxes)
    missed = [str(line) for line in outline.missed_lines()]
    lost = f"these lines look like tasks, but are no list items in Markdown: {listed(missed)}"
    mend = "Start each with `- [ ] `, after a blank line and without indenting it."
    if missed and (not boxes or any(_BARE_BOX.match(outline.lines[int(each) - 1]) for each in missed)):
        raise InvalidInput(lost, mend)
    if not boxes:
        return _read_criteria(outline, list(dict.fromkeys(criteria.values())), front)
    _refuse_steps_without_boxes(outline.root, boxes)
    around = Surroundings(outline, boxes, set())
    backlog = Backlog(checklist.read_boxes(outline, boxes, around), context=around.of_plan())
    if missed:
        backlog.warn("backlog_partial", f"{lost}. {mend}")
    _warn_of_text(backlog, list(criteria))
    return backlog


def _is_criterion(box: Box, section: Section) -> bool:
    titles = (box.label, *(each.title for each in section.lineage()[1:]))
    return any(_CRITERIA.match(title[:200]) for title in titles) and not _has_task_id(box)


def _has_task_id(box: Box) -> bool:
    named = ID.match(PARALLEL.sub("", box.text, count=1))
    return bool(named and named[1])


def _task_headings(root: Section) -> list[Section]:
    """The outermost headings that are named as tasks, or else those under which the steps start anew."""
    named = [each for each in root.walk() if _TASK_HEADING.match(each.title)]
    if any(_has_task_id(box) for box in root.all_boxes()) and not any(
        re.search(SPEC_ID, each.title) for each in named
    ):
        return []
    stepped = [
        each for each in root.walk() if each.parent and each.boxes and _FIRST_STEP.match(each.boxes[0].text)
    ]
    found = dict.fromkeys(named or (stepped if len(stepped) > 1 else ()))
    return [each for each in found if not any(above in found for above in each.lineage()[:-1])]


def _read_headings(outline: Outline, headings: list[Section], boxes: set[Box]) -> Backlog:
    steps = {box for heading in headings for box in heading.all_boxes()}
    outside = {box: each for each in outline.root.walk() for box in each.boxes if box not in steps}
    for box, section in outside.items():
        title = _AROUND_AN_EVENT.sub("", f"{section.title} {box.label}")
        if box in boxes and not box.is_finished and not _REMINDERS.search(title):
            raise unclear(
                box.start + 1,
                f"headings like that on line {headings[0].start + 1} name tasks, but this box is under none",
                "Move it under a task's heading, or give it one: ### Task 9: TITLE.",
            )
    around, stages = Surroundings(outline, set(), set(headings)), Stages()
    for at, heading in enumerate(headings):
        title, marks = re.subn(r"\s?[(\[]P[)\]]", "", heading.title, count=1)
        item = Item(checklist.key_from(title), "open", title, line=heading.start + 1)
        if named := _TASK_HEADING.match(title):
            item.key, item.title = named["id"] or f"task-{named['number']}", named["title"] or title
        own = heading.all_boxes()
        # A tick in the heading's words may be part of the work, so open steps outweigh it.
        if all(box.is_finished for box in own) and (own or _DONE_HEADING.search(title)):
            item.state = "finished"
        item.body, item.context = outline.text(heading.text_start, heading.end), around.within(heading)
        if at + 1 < len(headings):
            item.context += around.after(heading, headings[at + 1])
        item.depends_on = checklist.ids_needed(title)
        if heading.parent is not headings[at - 1].parent:
            stages.end_stage()
        stages.add(item, bool(marks))
    backlog = Backlog(stages.linked(), context=around.of_plan())
    _warn_of_text(backlog, list(outside))
    return backlog


def _warn_of_text(backlog: Backlog, boxes: list[Box]) -> None:
    if lines := [str(box.start + 1) for box in boxes if not box.is_finished]:
        backlog.warn(
            "backlog_partial",
            f"the boxes on these lines are shown to agents as things to check, and are no tasks: "
            f"{listed(lines)}",
        )


def _read_criteria(outline: Outline, sections: list[Section], front: dict[str, Any]) -> Backlog:
    """A file whose only boxes are criteria is one task, if it has a title."""
    owners = {each.parent if _CRITERIA.match(each.title[:200]) else each for each in sections}
    if len(owners) > 1:
        raise unclear(
            sections[1].start + 1,
            "several sections have criteria of their own, but none is named as a task",
            "Head each task like this: ### Task 1: TITLE.",
        )
    top = outline.root.children
    is_titled = (
        bool(top)
        and (len(top) == 1 or top[0].level < top[1].level)
        and not _CRITERIA.match(top[0].title[:200])
    )
    title = text_of(front, "title") or (top[0].title if is_titled else "")
    return _one_task(outline, title, front) if sections and title else Backlog()


def _one_task(outline: Outline, title: str, front: dict[str, Any]) -> Backlog:
    item = Item(text_of(front, "id") or checklist.key_from(title), "open", title, line=1)
    status, boxes = word_of(front, "status"), outline.root.all_boxes()
    if status in ("done", "closed", "completed") or (
        not status and boxes and all(box.is_finished for box in boxes)
    ):
        item.state = "finished"
    elif status in ("draft", "blocked", "deferred", "cancelled", "review", "in review"):
        item.hold(status)
    item.body = outline.text(outline.front_end, len(outline.lines))
    item.priority = items.PRIORITIES.get(word_of(front, "priority"))
    item.depends_on = text_of(front, "dependencies").replace(",", " ").split()
    return Backlog([item], context=outline.text(0, outline.front_end))


def _front_matter(outline: Outline) -> dict[str, Any]:
    if not outline.front_end:
        return {}
    from inbox._input.plan_yaml import load_yaml

    fields: dict[str, Any] = {}
    # Field by field, since trackers write others that are not YAML, such as `assignee: @name`.
    text = "\n".join(outline.lines[1 : outline.front_end - 1])
    for name in ("id", "title", "status", "priority", "dependencies"):
        if found := re.search(rf"(?m)^{name}:(.*(?:\n[ -].*)*)", text):
            # As a plan's field of the same kind, which is refused if YAML would cut it.
            like = "summary" if name == "title" else "key"
            try:
                fields[name] = load_yaml(f"{like}:{found[1]}", lambda _: "")[like]
            except (InvalidInput, TypeError):
                fields[name] = found[1].strip() if name == "title" else None
    return fields


def _refuse_steps_without_boxes(root: Section, boxes: set[Box]) -> None:
    """Refuses a file that tells its work under numbered headings, and has boxes only to check it."""
    numbered = [each for each in root.walk() if _NUMBERED_HEADING.match(each.title)]
    holders = [each for each in root.walk() if boxes.intersection(each.boxes)]
    only_reminders = all(_REMINDERS.search(each.title) or "test" in each.title.lower() for each in holders)
    if (
        only_reminders
        and sum(not each.all_boxes() for each in numbered) > 1
        and not any(map(_has_task_id, boxes))
    ):
        raise unclear(
            next(each for each in numbered if not each.all_boxes()).start + 1,
            f"they may be numbered headings like this one, "
            f"or the boxes from line {holders[0].boxes[0].start + 1} on",
            "Head each task like this: ### Task 1: TITLE.",
        )


def _refuse_open_fence(outline: Outline) -> None:
    if outline.open_fence is None:
        return
    for line in outline.lines[outline.open_fence :]:
        if re.match(r"\s*[-*+] \[ \]", line) or (line.startswith("#") and _TASK_HEADING.match(line)):
            raise unclear(
                outline.open_fence + 1, "this block of code is never closed, and hides tasks", "Close it."
            )
