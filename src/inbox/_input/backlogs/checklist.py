"""Tasks that are written one below the other: their keys, their order and the text around them."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise

from inbox._input import plan_values, values
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Item
from inbox._input.backlogs.outline import FINISHED_MARKS, ID, PARALLEL, Box, Outline, Section

_LONGEST_KEY = 32
# Past this, the texts between a section's tasks go only to their neighbours, so that no square grows.
_MOST_SHARED_BETWEEN = 8 << 10
# `1.` or `1.2`, perhaps in bold, and with the star of an optional task.
_NUMBER = re.compile(r"(?:\* )?(?:\*\*)?(\d+(?:\.\d+)+|\d+(?=\.))[.:*]*\s+")
_KIRO_PARALLEL = re.compile(r"^\(P\)\s+|\s\(P\)$")
_DEPENDS = re.compile(r"(?i:depends on)((?:[\s,:&*`]|and\b|[A-Z]+-?\d[\w.]*)+)")
_DEPENDS_ON_NUMBERS = re.compile(r"(?i)depends(?: on|:)((?:[\s,:&*`\d.]|and\b|tasks?\b)+)")
_REFERENCE = re.compile(r"\W*(?:Requirements|Boundary|Depends):")


class Stages:
    """Items in order. A stage is a run of parallel items, or one other item."""

    def __init__(self) -> None:
        self._stages: list[list[Item]] = []
        self._is_open = False
        self._keys = Counter[str]()

    def add(self, item: Item, is_parallel: bool) -> None:
        self._keys[item.key] += 1
        if (count := self._keys[item.key]) > 1:
            item.key += f"~{count}"
        if not (is_parallel and self._is_open):
            self._stages.append([])
        self._stages[-1].append(item)
        self._is_open = is_parallel

    def end_stage(self) -> None:
        self._is_open = False

    def linked(self) -> list[Item]:
        """Makes each stage wait for the one before, and past finished stages for the last with open items."""
        before: list[str] = []
        last_open: list[str] = []
        links = 0
        for stage in self._stages:
            waiting = [item for item in stage if item.state == "open"]
            for item in waiting:
                named = [key for key in item.depends_on if key != item.key]
                item.depends_on = list(dict.fromkeys([*last_open, *before, *named]))
                links += len(item.depends_on)
                plan_values.check_link_count(links, item.line)
            before, last_open = [item.key for item in stage], [item.key for item in waiting] or last_open
        return [item for stage in self._stages for item in stage]


class Surroundings:
    """Shares out the text outside the tasks: a section's to the tasks in it, and the rest to the plan."""

    def __init__(self, outline: Outline, boxes: set[Box], headings: set[Section]) -> None:
        self._outline, self._boxes, self._headings = outline, boxes, headings
        holders = (each for each in outline.root.walk() if each in headings or boxes.intersection(each.boxes))
        self._holders = {above for each in holders for above in each.lineage()}
        self._texts: dict[Section, str] = {}
        root = outline.root
        # A heading above everything else is the file's title.
        is_titled = len(root.children) == 1 and root.children[0] in self._holders - headings
        self._whole = [root, *root.children] if is_titled and not boxes.intersection(root.boxes) else [root]

    def of_plan(self) -> str:
        return items.joined([self._text(section) for section in self._whole])

    def within(self, section: Section) -> list[str]:
        return [
            self._text(each)
            for each in section.lineage()
            if each not in self._whole and each not in self._headings
        ]

    def after(self, heading: Section, following: Section) -> list[str]:
        """The text of the sections that open between two tasks.

        It may be the rest of the first: code nested in code ends the outer block, and lets its headings out.
        """
        opened = [each for each in following.lineage()[:-1] if each.start > heading.start]
        texts = [
            self._outline.text(each.start, below.start) for each, below in pairwise([*opened, following])
        ]
        return ["After this task, the plan goes on:", *texts] if any("\n" in text for text in texts) else []

    def between(self, section: Section) -> dict[Box, list[str]]:
        """For each task among the section's boxes, the texts that follow one of them."""
        boxes = [box for box in section.boxes if box in self._boxes]
        texts: list[str] = []
        position: dict[Box, int] = {}
        for box, following in pairwise([*boxes, None]):
            assert box is not None
            position[box] = len(texts)
            if text := self._outline.text(box.end, following.start if following else section.own_end):
                place = (
                    f"Between {_named(box)} and {_named(following)}" if following else f"After {_named(box)}"
                )
                texts.append(f"{place}:\n\n{text}")
        if sum(map(len, texts)) <= _MOST_SHARED_BETWEEN:
            return dict.fromkeys(boxes, texts)
        return {box: texts[max(at - 1, 0) : at + 1] for box, at in position.items()}

    def _text(self, section: Section) -> str:
        """Its heading, what comes before its first task, and its subsections that hold no task."""
        if section not in self._texts:
            first = next((box.start for box in section.boxes if box in self._boxes), section.own_end)
            notes = [(child.start, child.end) for child in section.children if child not in self._holders]
            spans = [(section.start, first), *notes]
            self._texts[section] = items.joined([self._outline.text(*span) for span in spans])
        return self._texts[section]


def _named(box: Box) -> str:
    return f'"{values.clipped(box.text, 60)}"'


@dataclass
class _Line:
    """What a box's first paragraph says."""

    box: Box
    item: Item
    is_parallel: bool
    number: str
    # The title without its number and its `(P)`.
    words: str
    has_kiro_mark: bool
    is_title: bool = False


def read_boxes(outline: Outline, boxes: set[Box], around: Surroundings) -> list[Item]:
    """A task for each of the boxes, but for one that is only the title of the numbered ones after it."""
    lines = {box: _line(outline, box) for box in outline.root.all_boxes() if box in boxes}
    for line, following in pairwise(lines.values()):
        is_bare = not line.item.body or all(map(_REFERENCE.match, line.item.body.split("\n")))
        line.is_title = is_bare and _is_part(following, line)
    # Other numbered lists keep the keys made from their words, under which stored runs know them.
    by_number = any(line.is_title or line.has_kiro_mark for line in lines.values())
    stages, parents = Stages(), list[_Line]()
    parts: dict[str, list[str]] = {}
    for section in outline.root.walk():
        stages.end_stage()
        between = around.between(section)
        for line in (lines[box] for box in between):
            item = line.item
            while parents and not _is_part(line, parents[-1]):
                parents.pop()
            titles = [
                each for parent in parents for each in (f"Part of: {parent.box.text}", parent.item.body)
            ]
            item.context = [*around.within(section), *titles, *between[line.box], *item.context]
            if line.is_title:
                stages.end_stage()
            else:
                if by_number and line.number:
                    item.key, item.title = line.number, line.words
                stages.add(item, line.is_parallel)
                for each in (*parents, line):
                    parts.setdefault(each.number, []).append(item.key)
            parents.append(line)
    links = 0
    for line in lines.values() if by_number else ():
        said = " ".join(_DEPENDS_ON_NUMBERS.findall(f"{line.item.title}\n{line.item.body}"))
        for number in dict.fromkeys(re.findall(r"\d+(?:\.\d+)*", said)):
            if not line.number.startswith(f"{number}."):
                line.item.depends_on += parts.get(number, [])
                links += len(parts.get(number, ()))
                plan_values.check_link_count(links, line.item.line)
    return stages.linked()


def _is_part(line: _Line, parent: _Line) -> bool:
    return bool(parent.number) and line.number.startswith(f"{parent.number}.")


def _line(outline: Outline, box: Box) -> _Line:
    text, marks = PARALLEL.subn("", box.text, count=1)
    named = ID.match(text)
    item = Item(
        named[named.lastindex or 0] if named else key_from(text),
        "finished" if box.is_finished else "open",
        _after(named, text),
        outline.details(box),
        depends_on=ids_needed(text),
        line=box.start + 1,
    )
    if box.mark in FINISHED_MARKS:
        item.context = ["This task is ticked in the plan, so only its open boxes are left to do."]
    numbered = _NUMBER.match(text)
    words, kiro_marks = _KIRO_PARALLEL.subn("", _after(numbered, item.title), count=1)
    is_parallel = bool(marks or kiro_marks) or box.mark == "P"
    return _Line(box, item, is_parallel, numbered[1] if numbered else "", words, bool(kiro_marks))


def _after(name: re.Match[str] | None, text: str) -> str:
    """The text after its id, without the end of any bold that began with the id."""
    title = text[name.end() :] or text if name else text
    return (title.replace("**", "", 1) if name and name[0].count("**") == 1 else title).strip()


def ids_needed(title: str) -> list[str]:
    return re.findall(r"[A-Z]+-?\d+[A-Za-z]?(?:\.\d+)*", " ".join(_DEPENDS.findall(title)))


def key_from(text: str) -> str:
    """A key from the item's words alone, so that it stays when other items come and go."""
    slug = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower()))
    if 0 < len(slug) <= _LONGEST_KEY:
        return slug
    start = slug[: _LONGEST_KEY - 6].rpartition("-")[0] or slug[: _LONGEST_KEY - 7] or "item"
    return f"{start}-{hashlib.sha256((slug or text).encode()).hexdigest()[:6]}"
