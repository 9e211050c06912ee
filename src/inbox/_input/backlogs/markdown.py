"""A Markdown checklist, spec-kit's `tasks.md` included."""

from __future__ import annotations

import hashlib
import re
import textwrap
import unicodedata
from collections import Counter
from collections.abc import Iterator

from markdown_it import MarkdownIt

from inbox._errors import InvalidInput
from inbox._input import plan_values, values
from inbox._input.backlogs import items
from inbox._input.backlogs.items import Backlog, Item
from inbox._wording import size_text

_MOST_LINES, _MOST_CHARACTERS = 50_000, 8 << 20
_LONGEST_KEY = 32
_FINISHED_MARKS = ("x", "X", "-", "✓", "✔", "✅")
_BOX = re.compile(r"\[\s*(\S?)\ufe0f?\s*\](?!\()\s*(.*)", re.DOTALL)
_SPEC_ID = r"T-?\d+[A-Za-z]?(?:\.\d+)*"
# T012 as it is, or in bold or brackets. Another tracker's id needs bold or a colon, or UTF-8 would be one.
_ID = re.compile(rf"(?:[*`\[]*({_SPEC_ID})[*`\]:.]*|\*\*([A-Z]+-\d+):?\*\*:?|([A-Z]+-\d+):)(?:\s+|$)")
_PARALLEL = re.compile(r"[*`]{0,2}\[P\](?!\()[*`]{0,2}\s*")
_DEPENDS = re.compile(r"(?i:depends on)((?:[\s,:&*`]|and\b|[A-Z]+-?\d[\w.]*)+)")
_LOOKS_LIKE_ITEM = re.compile(r"[^\w\[]{0,12}(?:\d+[.)]\s*)?(?:\[\s?\]|☐)\s*[^\s(]")


def read(text: str) -> Backlog:
    lines = re.split("\r\n|[\r\n]", text, maxsplit=_MOST_LINES)
    if len(lines) > _MOST_LINES or len(text) > _MOST_CHARACTERS:
        limit = f"{_MOST_LINES:,} lines and {size_text(_MOST_CHARACTERS)}"
        raise InvalidInput(f"the checklist is too long; the limit is {limit}", plan_values.SPLIT_IT)
    checklist = _Checklist(lines)
    checklist.parse()
    backlog = Backlog([item for stage in checklist.stages for item in stage])
    if not backlog.items:
        raise InvalidInput("it has no checklist", "Write each task as a list item with a box: - [ ] Do this")
    _link(checklist.stages)
    if missed := [str(line) for line in checklist.missed_lines()]:
        backlog.warn(
            "backlog_partial",
            f"these lines look like tasks, but are no list items in Markdown: {plan_values.listed(missed)}. "
            "Start each with `- [ ] `, after a blank line and without indenting it.",
        )
    return backlog


class _Checklist:
    """The items in stages: a run of `[P]` items within a section, or one other item."""

    def __init__(self, lines: list[str]) -> None:
        self.stages: list[list[Item]] = []
        self._lines = lines
        self._headings: dict[str, str] = {}
        self._stage_is_open = False
        self._keys = Counter[str]()
        self._accounted_for: set[int] = set()

    def parse(self) -> None:
        # A no-break space after `##` or `-` looks like a space, but would make plain text of the line.
        source = "\n".join(self._lines).replace("\xa0", " ")
        tokens = MarkdownIt().disable(["inline", "reference"]).parse(source)
        for at, token in enumerate(tokens):
            if token.map is None or token.map[0] in self._accounted_for:
                continue
            if token.type == "heading_open" and token.level == 0:
                above = {tag: text for tag, text in self._headings.items() if tag < token.tag}
                self._headings = {**above, token.tag: values.clipped(tokens[at + 1].content, 200)}
                self._stage_is_open = False
            elif token.type == "fence" or (token.type == "html_block" and "<!--" in token.content):
                self._accounted_for.update(range(*token.map))
            elif token.type == "list_item_open" and (first := tokens[at + 1]).type == "paragraph_open":
                rest = self._lines[first.map[1] : token.map[1]] if first.map else []
                if self._add(tokens[at + 2].content, rest, token.map[0] + 1):
                    self._accounted_for.update(range(*token.map))

    def _add(self, paragraph: str, rest: list[str], line: int) -> bool:
        """Adds the list item as a task, unless it is only a note."""
        if not (box := _BOX.match(paragraph)):
            return False
        mark, (text, marks) = box[1], _PARALLEL.subn("", " ".join(box[2].split()), count=1)
        named = _ID.match(text)
        # `[P] means parallel` and `[1] A source` are notes.
        if not text or (mark.isalnum() and mark not in _FINISHED_MARKS and not named):
            return False
        title = text[named.end() :] or text if named else text
        if named and named[0].count("**") == 1:
            title = title.replace("**", "", 1)
        key = named[named.lastindex or 0] if named else _key_from(text)
        self._keys[key] += 1
        item = Item(
            key + (f"~{self._keys[key]}" if self._keys[key] > 1 else ""), "open", title.strip(), line=line
        )
        if mark in _FINISHED_MARKS:
            item.state = "finished"
        section = " > ".join(filter(None, self._headings.values()))
        details = textwrap.dedent("\n".join(each.rstrip().expandtabs(4) for each in rest)).strip("\n")
        item.body = items.joined([details, section and f"From the section: {section}"])
        is_parallel = bool(marks) or mark == "P"
        if not (is_parallel and self._stage_is_open):
            self.stages.append([])
        self.stages[-1].append(item)
        self._stage_is_open = is_parallel
        return True

    def missed_lines(self) -> Iterator[int]:
        for at, line in enumerate(self._lines):
            if at not in self._accounted_for and _LOOKS_LIKE_ITEM.match(line):
                yield at + 1


def _key_from(text: str) -> str:
    """A key from the item's words alone, so that it stays when other items come and go."""
    slug = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFC", text).lower()))
    if 0 < len(slug) <= _LONGEST_KEY:
        return slug
    start = slug[: _LONGEST_KEY - 6].rpartition("-")[0] or slug[: _LONGEST_KEY - 7] or "item"
    return f"{start}-{hashlib.sha256((slug or text).encode()).hexdigest()[:6]}"


def _link(stages: list[list[Item]]) -> None:
    """Makes each stage wait for the one before, and past finished stages for the last with open items."""
    keys = {item.key for stage in stages for item in stage}
    before: list[str] = []
    last_open: list[str] = []
    links = 0
    for stage in stages:
        waiting = [item for item in stage if item.state == "open"]
        for item in waiting:
            said = re.findall(r"[A-Z]+-?\d+[A-Za-z]?(?:\.\d+)*", " ".join(_DEPENDS.findall(item.title)))
            named = [key for key in said if key in keys and key != item.key]
            item.depends_on = list(dict.fromkeys([*last_open, *before, *named]))
            links += len(item.depends_on)
            plan_values.check_link_count(links, item.line)
        before, last_open = [item.key for item in stage], [item.key for item in waiting] or last_open
