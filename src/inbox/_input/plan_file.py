"""Parses a plan's YAML or JSON into nodes that keep their text and their place.

Scalars stay text, so a key such as `no` or `1.10` means what it says. Only a payload gets JSON's types.
"""

from __future__ import annotations

import json
import re
from typing import Any

from inbox._errors import InvalidInput, quoted
from inbox._model import MAX_PAYLOAD_DEPTH

_MOST_DEPTH = MAX_PAYLOAD_DEPTH + 8
# What a file may grow to when its aliases are expanded.
_MOST_NODES = 2_000_000
_MOST_CHARACTERS = 256 << 20
_NULLS = ("", "~", "null", "Null", "NULL")
_TAGS = ("str", "int", "float", "bool", "null", "seq", "map")
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")


class Node:
    """`value` is text, a list of nodes or a dict of them. `bare` text was written without quotes."""

    __slots__ = ("bare", "characters", "depth", "line", "nodes", "value")

    def __init__(self, value: Any, line: int | None = None, bare: bool = False) -> None:
        self.value, self.line, self.bare = value, line, bare
        self.nodes, self.depth = 1, 0
        self.characters = len(value) if isinstance(value, str) else 0

    @property
    def is_null(self) -> bool:
        return self.bare and self.value in _NULLS

    def typed(self) -> Any:
        """The node as a JSON value."""
        if isinstance(self.value, list):
            return [item.typed() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.typed() for key, item in self.value.items()}
        if self.is_null:
            return None
        if self.bare and self.value.lower() in ("true", "false"):
            return self.value.lower() == "true"
        if self.bare and len(self.value) < 1000 and _NUMBER.fullmatch(self.value):
            return json.loads(self.value)
        return self.value


def problem(line: int | None, message: str, hint: str) -> InvalidInput:
    return InvalidInput(f"line {line}: {message}" if line else message, hint, {"line": line} if line else {})


def parse(text: str, is_json: bool) -> Node:
    # Models often leave the Markdown fence around a file. Its first line stays, so line numbers hold.
    if (trimmed := text.strip()).startswith("```") and trimmed.endswith("\n```"):
        text = re.sub(r"```.*", "", text.rstrip()[:-3], count=1)
    try:
        document = json.loads(
            text, parse_int=_Bare, parse_float=_Bare, parse_constant=_Bare, object_pairs_hook=_Pairs
        )
    except RecursionError:
        raise _too_deep(None) from None
    except json.JSONDecodeError as error:
        try:
            return _parse_yaml(text)
        except InvalidInput:
            if not is_json:
                raise
            cause = f"not valid JSON: {error.msg}{_excerpt(text, error.lineno)}"
            raise problem(error.lineno, cause, "Fix it there. For comments, use a .yaml file.") from None
    return from_value(document)


def _excerpt(text: str, line: int) -> str:
    """The line with its tabs and no-break spaces made visible."""
    return "".join(f", in {quoted(each)}" for each in text.split("\n", line)[line - 1 : line] if each)


class _Bare(str):
    """A JSON number, as it was written."""


class _Pairs(list[tuple[str, Any]]):
    """A JSON object, with any repeated field still in it."""


def from_value(value: Any, place: str = "the plan", depth: int = 0) -> Node:
    if depth > _MOST_DEPTH:
        raise _too_deep(None)
    if isinstance(value, dict | _Pairs):
        fields: dict[str, Node] = {}
        for key, item in value.items() if isinstance(value, dict) else value:
            if str(key) in fields:
                raise problem(None, f"{place} has the field {quoted(key)} twice", "Remove one of them.")
            fields[str(key)] = from_value(item, f"{place}.{key}" if depth else str(key), depth + 1)
        return Node(fields)
    if isinstance(value, list | tuple):
        return Node([from_value(item, f"{place}[{at}]", depth + 1) for at, item in enumerate(value)])
    if value is None or isinstance(value, bool | int | float):
        return Node(json.dumps(value), bare=True)
    return Node(str(value), bare=isinstance(value, _Bare))


def _too_deep(line: int | None) -> InvalidInput:
    return problem(
        line, "the plan is nested too deeply", "Flatten it: a plan is `run` and a list of `tasks`."
    )


def _parse_yaml(text: str) -> Node:
    import yaml

    builder = _Builder()
    try:
        # Events rather than a loaded document: aliases can be measured, and depth cannot overflow a stack.
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            line = event.start_mark.line + 1 if event.start_mark else 0
            tag = getattr(event, "tag", None)
            if tag and tag.removeprefix("tag:yaml.org,2002:") not in _TAGS:
                raise problem(line, f"{quoted(tag)} is read as a YAML tag", "Put quotes around such text.")
            if isinstance(event, yaml.AliasEvent):
                builder.alias(event.anchor or "", line)
            elif isinstance(event, yaml.ScalarEvent):
                is_text = bool(event.style) or (tag or "").endswith(":str")
                builder.add(Node(event.value, line, bare=not is_text), event.anchor)
            elif isinstance(event, yaml.CollectionStartEvent):
                builder.open(
                    Node({} if isinstance(event, yaml.MappingStartEvent) else [], line), event.anchor
                )
            elif isinstance(event, yaml.CollectionEndEvent):
                builder.close()
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or " ".join(str(error).split())
        raise problem(
            mark.line + 1 if mark else None,
            f"not valid YAML or JSON: {cause}{_excerpt(text, mark.line + 1) if mark else ''}",
            "Indent with spaces, not tabs. Put quotes around text that holds `: ` or starts with a symbol.",
        ) from None
    documents = [document for document in builder.documents if not document.is_null]
    if len(documents) > 1:
        raise problem(documents[1].line, "a second YAML document starts here", "Keep one plan in a file.")
    return documents[0] if documents else Node({})


class _Builder:
    def __init__(self) -> None:
        self.documents: list[Node] = []
        self._anchors: dict[str, Node] = {}
        self._open: list[tuple[Node, str | None, list[Node]]] = []

    def open(self, node: Node, anchor: str | None) -> None:
        if len(self._open) > _MOST_DEPTH:
            raise _too_deep(node.line)
        self._open.append((node, anchor, []))

    def close(self) -> None:
        node, anchor, children = self._open.pop()
        node.value = children if isinstance(node.value, list) else _mapping(children)
        self.add(node, anchor)

    def alias(self, anchor: str, line: int) -> None:
        if anchor not in self._anchors:
            raise problem(
                line, f"the alias *{anchor} refers to nothing before it", "Put quotes around such text."
            )
        self.add(self._anchors[anchor], None, line)

    def add(self, node: Node, anchor: str | None, line: int | None = None) -> None:
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            self.documents.append(node)
            return
        parent, _, children = self._open[-1]
        children.append(node)
        parent.nodes += node.nodes
        parent.characters += node.characters
        parent.depth = max(parent.depth, node.depth + 1)
        if parent.depth > _MOST_DEPTH:
            raise _too_deep(line or node.line)
        if parent.nodes > _MOST_NODES or parent.characters > _MOST_CHARACTERS:
            raise problem(
                line or node.line,
                "the plan, with its aliases expanded, is too large",
                "Use fewer nested aliases.",
            )


def _mapping(children: list[Node]) -> dict[str, Node]:
    fields: dict[str, Node] = {}
    merged: dict[str, Node] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise problem(
                key.line, "a field's name must be plain text", "Put quotes around text with braces."
            )
        if key.bare and key.value == "<<":
            for source in value.value if isinstance(value.value, list) else [value]:
                if not isinstance(source.value, dict):
                    raise problem(key.line, "`<<` can only merge mappings", "Point it at an anchored task.")
                merged = {**source.value, **merged}
        elif key.value in fields:
            raise problem(
                key.line, f"the field {quoted(key.value)} appears twice", "Remove one, or add a missing `- `."
            )
        else:
            fields[key.value] = value
    return {**merged, **fields}
