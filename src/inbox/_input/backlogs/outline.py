"""A Markdown file as sections that hold text and boxes. Which of them are tasks is decided elsewhere."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

FINISHED_MARKS = ("x", "X", "-", "✓", "✔", "✅")
SPEC_ID = r"T-?\d+[A-Za-z]?(?:\.\d+)*"
# T012 as it is, or in bold or brackets. Another tracker's id needs bold or a colon, or UTF-8 would be one.
ID = re.compile(rf"(?:[*`\[]*({SPEC_ID})[*`\]:.]*|\*\*([A-Z]+-\d+):?\*\*:?|([A-Z]+-\d+):)(?:\s+|$)")
PARALLEL = re.compile(r"[*`]{0,2}\[P\](?!\()[*`]{0,2}\s*")
_BOX = re.compile(r"\[\s*+(\S?)\ufe0f?\s*+\](?!\()\s*(.*)", re.DOTALL)
_LOOKS_LIKE_BOX = re.compile(r"[^\w\[]{0,12}(?:\d+[.)]\s*)?(?:\[\s?\]|☐)\s*[^\s(]")


@dataclass(eq=False)
class Box:
    """A list item with a box, from the line `start` up to `end`. Its first paragraph is its `text`."""

    mark: str
    text: str
    start: int
    details_start: int
    end: int
    # The line of prose that leads into its list, such as `**Acceptance criteria:**`.
    label: str
    has_open_parts: bool = False

    @property
    def is_finished(self) -> bool:
        """A dash cancels an item with all its parts, whereas a tick says nothing of them."""
        return self.mark == "-" or (self.mark in FINISHED_MARKS and not self.has_open_parts)


@dataclass(eq=False)
class Section:
    """A heading with all that is under it. Its own `boxes` come before its first subsection."""

    title: str
    level: int
    start: int
    text_start: int
    end: int
    parent: Section | None = None
    boxes: list[Box] = field(default_factory=list)
    children: list[Section] = field(default_factory=list)

    @property
    def own_end(self) -> int:
        return self.children[0].start if self.children else self.end

    def walk(self) -> Iterator[Section]:
        yield self
        for child in self.children:
            yield from child.walk()

    def lineage(self) -> list[Section]:
        """From the whole file down to this section."""
        return [*(self.parent.lineage() if self.parent else ()), self]

    def all_boxes(self) -> list[Box]:
        return [box for section in self.walk() for box in section.boxes]


class Outline:
    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self.front_end = _front_matter_end(lines)
        self.root = Section("", 0, 0, 0, len(lines))
        # Where a block of code starts that nothing closes.
        self.open_fence: int | None = None
        self._rules: set[int] = set()
        self._accounted_for: set[int] = set()
        self._parse()

    def text(self, start: int, end: int) -> str:
        """Those lines, without the blank ones and the rules around them."""
        kept = [at for at in range(start, end) if self.lines[at].strip() and at not in self._rules]
        return "\n".join(map(str.rstrip, self.lines[kept[0] : kept[-1] + 1])) if kept else ""

    def details(self, box: Box) -> str:
        rest = self.lines[box.details_start : box.end]
        return textwrap.dedent("\n".join(each.rstrip().expandtabs(4) for each in rest)).strip("\n")

    def missed_lines(self) -> list[int]:
        """The lines that look like open boxes, but are none in Markdown."""
        return [
            at + 1
            for at, line in enumerate(self.lines)
            if at not in self._accounted_for and _LOOKS_LIKE_BOX.match(line)
        ]

    def _parse(self) -> None:
        # A no-break space after `##` or `-` looks like a space, but would make plain text of the line.
        source = "\n" * self.front_end + "\n".join(self.lines[self.front_end :]).replace("\xa0", " ")
        tokens = MarkdownIt().disable(["inline", "reference"]).parse(source)
        section, label = self.root, ""
        outer: Box | None = None
        for at, token in enumerate(tokens):
            if token.map is None:
                continue
            start, end = token.map
            if outer and start >= outer.end:
                outer = None
            if token.type == "list_item_open" and (first := tokens[at + 1]).type == "paragraph_open":
                box = _box(tokens[at + 2].content, start, (first.map or token.map)[1], end, label)
                if box and outer:
                    outer.has_open_parts |= box.mark not in FINISHED_MARKS
                elif box:
                    section.boxes.append(outer := box)
                    self._accounted_for.update(range(start, end))
            elif token.type == "fence" or (token.type == "html_block" and "<!--" in token.content):
                self._accounted_for.update(range(start, end))
                is_closed = len(token.content.splitlines()) < end - start - 1
                if token.type == "fence" and token.level == 0 and not is_closed:
                    self.open_fence = start
            elif token.level > 0:
                continue
            elif token.type == "heading_open":
                section, label = (
                    self._open(section, tokens[at + 1].content, int(token.tag[1]), start, end),
                    "",
                )
            elif token.type == "paragraph_open":
                label = self.lines[end - 1]
            elif token.type == "hr":
                self._rules.add(start)

    def _open(self, last: Section, title: str, level: int, start: int, text_start: int) -> Section:
        while last.parent and last.level >= level:
            last.end, last = start, last.parent
        last.children.append(
            Section(" ".join(title.split()), level, start, text_start, len(self.lines), last)
        )
        return last.children[-1]


def _box(paragraph: str, start: int, details_start: int, end: int, label: str) -> Box | None:
    if not (box := _BOX.match(paragraph)):
        return None
    mark, text = box[1], " ".join(box[2].split())
    words = PARALLEL.sub("", text, count=1)
    # `[P] means parallel` and `[1] A source` are notes.
    if not words or (mark.isalnum() and mark not in FINISHED_MARKS and not ID.match(words)):
        return None
    return Box(mark, text, start, details_start, end, label)


def _front_matter_end(lines: list[str]) -> int:
    """The line after the YAML that some tools put between two rules at the top."""
    if len(lines) > 2 and lines[0].rstrip() == "---" and re.match(r"[\w-]+:", lines[1]):
        for at, line in enumerate(lines[1:], 2):
            if line.rstrip() == "---":
                return at
            if _LOOKS_LIKE_BOX.match(line):
                break
    return 0
