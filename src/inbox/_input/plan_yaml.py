"""Composes a plan's YAML, within limits on size and depth, and refuses text that YAML cuts off."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml

from inbox._errors import quoted
from inbox._input import plan_values
from inbox._input.plan_values import MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES, SPLIT_IT, Bare, Fields, problem
from inbox._model import MAX_PLAN_TASKS

_TAGS = ("str", "int", "float", "bool", "null", "seq", "map")
_PROSE = ("summary", "subject", "body", "goal", "criteria", "context")
_QUOTE_IT = "Put quotes around such text."
# A comment that looks like more of the value. In prose, only `  # this` passes for a real comment.
_CUT_VALUE = re.compile(r"\s+(#[^\s#].*)")
_CUT_PROSE = re.compile(r"\s+(#\S.*)| (#.+)")
_bare = lru_cache(maxsize=1024)(Bare)
# The composer keeps its own anchors. Only some releases of the stubs allow None for one.
_NO_ANCHOR: Any = None


def load_yaml(text: str, dropped: list[str], excerpt: Callable[[int], str]) -> Any:
    documents = []
    try:
        composer = _Composer(text)
        while composer.check_node():
            if not plan_values.is_null(document := composer.get_node()):
                documents.append((document, composer.document_line))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or " ".join(str(error).split())
        raise problem(
            mark.line + 1 if mark else None,
            f"not valid YAML or JSON: {cause}{excerpt(mark.line + 1) if mark else ''}",
            "Indent with spaces, not tabs. Put quotes around text that holds `: ` or starts with a symbol.",
        ) from None
    if len(documents) > 1:
        raise problem(documents[1][1], "a second YAML document starts here", "Keep one plan in a file.")
    dropped += [f"line {line}: {what}" for line, what in sorted([*composer.cuts, *composer.unused.values()])]
    return documents[0][0] if documents else {}


class _Composer(yaml.composer.Composer, yaml.resolver.BaseResolver):
    """PyYAML's composer, with each node checked and turned into its value as soon as it is whole.

    `yaml.compose` alone would overflow the C stack on deep input, and keep every node's marks in memory.
    """

    def __init__(self, text: str) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.BaseResolver.__init__(self)
        parser = getattr(yaml, "CSafeLoader", yaml.SafeLoader)(text)
        self.check_event, self.get_event = parser.check_event, parser.get_event
        self.peek_event = parser.peek_event
        self.document_line = 0
        # Comments that look like cut text, and by name the anchors on text that no alias has used.
        self.cuts: list[tuple[int, str]] = []
        self.unused: dict[object, tuple[int, str]] = {}
        self._lines = re.split("\r\n|[\r\n\x85\u2028\u2029]", text) if "#" in text else []
        # Each anchor's value, with the values and characters that it expands to.
        self._anchored: dict[str, tuple[Any, int, int]] = {}
        self._values = self._characters = self._links = 0
        # For each open collection, the line of each of its fields.
        self._open: list[dict[str, int]] = []

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        line = event.start_mark.line + 1
        if parent is None:
            self.document_line = line
        value = self._alias(line) if isinstance(event, yaml.AliasEvent) else self._compose(event, line)
        if self._values > MAX_VALUES or self._characters > MAX_CHARACTERS:
            raise plan_values.too_large(line, "the plan, with its aliases expanded,")
        # Only the list of tasks lies this near the top.
        if index == 2 * MAX_PLAN_TASKS and len(self._open) <= 2:
            raise problem(line, f"the plan has far more than the limit of {MAX_PLAN_TASKS} tasks", SPLIT_IT)
        if isinstance(parent, yaml.MappingNode) and index is None:
            self._note_field(value, line)
        elif (
            isinstance(value, list) and len(self._open) == 3 and plan_values.field_name(index) == "depends_on"
        ):
            self._links += len(value)
            plan_values.check_link_count(self._links, line)
        elif self._lines and isinstance(event, yaml.ScalarEvent) and not event.style and parent:
            self._look_for_cut(event, index, parent.start_mark.column)
        return value

    def _compose(self, event: Any, line: int) -> Any:
        if event.tag and event.tag.removeprefix("tag:yaml.org,2002:") not in _TAGS:
            raise problem(line, f"{quoted(event.tag)} is read as a YAML tag", _QUOTE_IT)
        values_before, characters_before = self._values, self._characters
        self._values += 1
        if isinstance(event, yaml.ScalarEvent):
            text = self.get_event().value
            self._characters += len(text)
            value = text if event.style or (event.tag or "").endswith(":str") else _bare(text)
        else:
            value = self._collection(event, line)
        if event.anchor:
            size = (self._values - values_before, self._characters - characters_before)
            self._anchored[event.anchor] = (value, *size)
            if event.anchor in self.unused:
                self.cuts.append(self.unused.pop(event.anchor))
            if isinstance(value, Bare):
                self.unused[event.anchor] = (line, f"YAML dropped {quoted('&' + event.anchor)} as an anchor")
        return value

    def _collection(self, event: Any, line: int) -> Any:
        if len(self._open) > MAX_DEPTH:
            raise plan_values.too_deep(line)
        lines: dict[str, int] = {}
        self._open.append(lines)
        # Older stubs do not allow for a node without an anchor.
        if isinstance(event, yaml.SequenceStartEvent):
            value = self.compose_sequence_node(_NO_ANCHOR).value
        else:
            value = _merged(self.compose_mapping_node(_NO_ANCHOR).value, lines)
            value.line, value.lines = line, lines
        self._open.pop()
        return value

    def _alias(self, line: int) -> Any:
        name = self.get_event().anchor
        if name not in self._anchored:
            raise problem(line, f"the alias *{name} refers to nothing before it", _QUOTE_IT)
        self.unused.pop(name, None)
        value, values, characters = self._anchored[name]
        self._values += values
        self._characters += characters
        return value

    def _note_field(self, name: object, line: int) -> None:
        if not isinstance(name, str):
            raise problem(line, "a field's name must be plain text", "Put quotes around text with braces.")
        if name in self._open[-1] and name != "<<":
            raise problem(
                line, f"the field {quoted(name)} appears twice", "Remove one, or add a missing `- `."
            )
        self._open[-1][name] = line

    def _look_for_cut(self, event: Any, index: str | int, indent: int) -> None:
        """Refuses a comment that reads as more of the text, and notes one that only might be."""
        field = index if isinstance(index, str) else next(reversed(self._open[-2:][0]), "")
        is_prose = plan_values.field_name(field) in _PROSE
        at = event.end_mark.line
        this, following = [*self._lines[at : at + 2], "", ""][:2]
        if match := (_CUT_PROSE if is_prose else _CUT_VALUE).match(this, event.end_mark.column):
            cut, rest = match[1] or match[2], match[0]
            is_text = cut[1].isdigit() or (is_prose and rest.startswith(" #"))
        elif is_prose and "#" not in this and re.match(rf" {{{indent + 1},}}#", following):
            at, cut, rest = at + 1, following.strip(), f" {following.strip()}"
            is_text = bool(re.match(r"#\w", cut))
        else:
            return
        if is_text:
            whole = f"{event.value}{rest}".strip()
            form = json.dumps(whole, ensure_ascii=not whole.isprintable()) if len(whole) < 4000 else '"TEXT"'
            start = f"{index}:" if isinstance(index, str) and index.isprintable() else "-"
            raise problem(
                at + 1,
                f"YAML would drop {quoted(cut.strip())} as a comment",
                f"If it is a comment, put two spaces before the # and one after it. "
                f"To keep it, write: {start} {form}",
            )
        self.cuts.append((at + 1, f"YAML dropped {quoted(cut.strip())} as a comment"))


def _merged(pairs: list[tuple[str, Any]], lines: dict[str, int]) -> Fields:
    """The mapping, with what its `<<` fields merge in."""
    own: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for name, value in pairs:
        if name != "<<" or not isinstance(name, Bare):
            own[name] = value
            continue
        for source in value if isinstance(value, list) else [value]:
            if not isinstance(source, dict):
                raise problem(lines[name], "`<<` can only merge mappings", "Point it at an anchored task.")
            merged = {**source, **merged}
    return Fields({**merged, **own})
