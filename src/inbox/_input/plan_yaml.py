"""Composes a plan's YAML, within limits on size and depth, and refuses text that YAML cuts off."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import yaml

from inbox._errors import InvalidInput, quoted
from inbox._input import plan_values
from inbox._input.plan_values import MAX_CHARACTERS, MAX_DEPTH, MAX_VALUES, SPLIT_IT, Bare, Fields, problem
from inbox._model import MAX_PLAN_TASKS

_TAGS = ("str", "int", "float", "bool", "null", "seq", "map")
_PROSE = ("summary", "subject", "body", "goal", "criteria", "context")
# These hold a name or a number, which a space ends.
_NAMES = (
    *("run", "key", "depends_on", "to", "pool", "reviewer", "review_pool", "land", "priority"),
    *("max_attempts", "max_rounds", "encoding", "artifact_kind"),
)
_QUOTE_IT = "Put quotes around such text."
# A comment that may be more of the value. After prose, only `  # this` passes for a real comment.
_CUT_NAME = re.compile(r"\s+#\d.*")
_CUT_VALUE = re.compile(r"\s+#[^\s#].*")
_CUT_PROSE = re.compile(r"\s+#[^\s#].*| #.+")
_bare = lru_cache(maxsize=1024)(Bare)
# The composer keeps its own anchors. Only some releases of the stubs allow None for one.
_NO_ANCHOR: Any = None


def load_yaml(text: str, excerpt: Callable[[int], str]) -> Any:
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
    for name, line in composer.unused.items():
        raise problem(line, f"YAML would drop {quoted('&' + name)} as an anchor that nothing uses", _QUOTE_IT)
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
        # The line of each anchor that may be the first word of a text, until an alias uses it.
        self.unused: dict[str, int] = {}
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
        elif isinstance(event, yaml.ScalarEvent) and not event.style and parent:
            if event.anchor and not (event.value and self._field(index) in _NAMES):
                self.unused.setdefault(event.anchor, line)
            if self._lines:
                self._refuse_cut(event, index, parent.start_mark.column)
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

    def _field(self, index: object) -> str:
        """The field whose value this is, or in whose list it is."""
        fields = self._open[-2:][0]
        return plan_values.field_name(index if isinstance(index, str) else next(reversed(fields), ""))

    def _refuse_cut(self, event: Any, index: str | int, indent: int) -> None:
        """Refuses a comment that may have been meant as a part of the text."""
        field, text, at = self._field(index), event.value, event.end_mark.line
        this, following = [*self._lines[at : at + 2], "", ""][:2]
        pattern = _CUT_PROSE if field in _PROSE else _CUT_NAME if text and field in _NAMES else _CUT_VALUE
        if match := pattern.match(this, event.end_mark.column):
            remedy = "put two spaces before the # and one after it"
            raise _cut(at, match[0], f"{text}{match[0]}", index, remedy)
        if field not in _PROSE:
            return
        remedy = "put it on a line above the field"
        first = self._open[-1][index] if isinstance(index, str) else event.start_mark.line
        for above in range(first, event.start_mark.line):
            if cut := self._lines[above].strip():
                raise _cut(above, cut, f"{cut} {text}", index, remedy)
        if "#" not in this and re.match(rf" {{{indent + 1},}}#", following):
            raise _cut(at + 1, following, f"{text} {following.strip()}", index, remedy)


def _cut(at: int, comment: str, whole: str, index: str | int, remedy: str) -> InvalidInput:
    whole = whole.strip()
    form = json.dumps(whole, ensure_ascii=not whole.isprintable()) if len(whole) < 4000 else '"TEXT"'
    start = f"{index}:" if isinstance(index, str) and index.isprintable() else "-"
    return problem(
        at + 1,
        f"YAML would drop {quoted(comment.strip())} as a comment",
        f"If it is a comment, {remedy}. To keep it, write: {start} {form}",
    )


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
