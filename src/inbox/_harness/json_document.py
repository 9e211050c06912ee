"""JSON, with or without comments, edited by splicing its text. Parsers that write it back drop comments."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from inbox._harness.documents import Document, Keys, Unreadable, newline_of

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_COMMENT = re.compile(rf"({_STRING})|//[^\r\n]*|/\*.*?\*/", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")
_TOKEN = re.compile(rf"{_STRING}|[\[\]{{}}]|[^\s,:\[\]{{}}]+")


@dataclass
class _Span:
    """Where a value lies. `lead` is where its key starts, if it has one."""

    lead: int
    start: int
    end: int
    members: dict[str | int, _Span] = field(default_factory=dict)


def _blanked(pattern: re.Pattern[str], text: str) -> str:
    """Spaces in place of what the pattern finds outside strings, so that no position moves."""
    return pattern.sub(lambda found: found[1] or re.sub(r"[^\n]", " ", found[0]), text)


class JsonDocument(Document):
    def __init__(self, text: str, comments: bool = False, trailing_commas: bool = False) -> None:
        self._comments, self._trailing_commas = comments, trailing_commas
        self._newline = newline_of(text)
        indented = re.search(r'^([ \t]+)"', text, re.MULTILINE)
        self._step = indented[1] if indented else "  "
        if not (_blanked(_COMMENT, text) if comments else text).strip():
            text = (text.rstrip() + self._newline).lstrip() + "{}" + self._newline
        self._load(text)

    def _load(self, text: str) -> None:
        self.text = text
        self._code = _blanked(_COMMENT, text) if self._comments else text
        strict = _blanked(_TRAILING_COMMA, self._code) if self._trailing_commas else self._code
        try:
            self.data = json.loads(strict)
        except json.JSONDecodeError as error:
            is_comment = strict.startswith(("//", "/*"), error.pos) and not self._comments
            why = "comments are not allowed in this file" if is_comment else error.msg
            raise Unreadable(f"line {error.lineno}, column {error.colno}: {why}") from None
        except RecursionError:
            raise Unreadable("it is nested too deeply") from None
        except ValueError as error:
            raise Unreadable(str(error)) from None
        if not isinstance(self.data, dict):
            raise Unreadable("it should hold one object, in { }")
        self._root = _spans(strict)

    def _chain(self, keys: Keys) -> list[_Span]:
        """The spans from the root down, as far as they exist."""
        self.get(keys)
        chain = [self._root]
        for key in keys:
            if key not in chain[-1].members:
                break
            chain.append(chain[-1].members[key])
        return chain

    def put(self, keys: Keys, value: Any) -> None:
        chain = self._chain(keys)
        span, missing = chain[-1], keys[len(chain) - 1 :]
        if missing:
            for key in reversed(missing[1:]):
                value = {key: value}
            self._add(span, f"{json.dumps(missing[0])}: ", value)
        elif self.get(keys) != value:
            self._splice((span.start, span.end, self._rendered(value, self._indent_at(span.lead))))

    def append(self, keys: Keys, value: Any) -> None:
        if self.items(keys):
            self._add(self._chain(keys)[-1], "", value)
        else:
            self.put(keys, [value])

    def _add(self, parent: _Span, label: str, value: Any) -> None:
        last = next(reversed(parent.members.values()), None)
        closer = parent.end - 1
        inside = self.text[parent.start : closer]
        if last and "\n" not in inside:
            self._splice((last.end, last.end, f", {label}{json.dumps(value, ensure_ascii=False)}"))
            return
        outer = self._indent_at(parent.lead)
        indent = self._indent_at(last.lead) if last else outer + self._step
        # After any comment on the last member, which so stays beside it.
        at = parent.start + len(inside.rstrip())
        entry = f"{self._newline}{indent}{label}{self._rendered(value, indent)}"
        if last is None:
            self._splice((at, closer, entry + self._newline + outer))
        elif "," in self._code[last.end : closer]:
            self._splice((at, at, entry + ","))
        else:
            self._splice((last.end, last.end, ","), (at, at, entry))

    def delete(self, keys: Keys) -> None:
        *_, parent, span = self._chain(keys)
        before = [each for each in parent.members.values() if each.end <= span.lead]
        after = self._code[span.end :].lstrip()
        start = len(self.text[: span.lead].rstrip())
        # A line comment just above must keep the line break that ends it.
        if self._code[start - 1] == " " and not re.match(r"[ \t]*,?[ \t]*\r?\n", self.text[span.end :]):
            start = span.lead
        cuts = [(start, span.end, "")]
        if after.startswith(","):
            comma = len(self._code) - len(after)
            cuts.append((comma, comma + 1, ""))
        elif before:
            comma = self._code.index(",", before[-1].end)
            cuts.append((comma, comma + 1, ""))
        self._splice(*sorted(cuts))
        parent = self._chain(keys[:-1])[-1]
        if len(keys) > 1 and not self.text[parent.start + 1 : parent.end - 1].strip():
            self.delete(keys[:-1])

    def _indent_at(self, position: int) -> str:
        line = self.text[self.text.rfind("\n", 0, position) + 1 : position]
        return line[: len(line) - len(line.lstrip(" \t"))]

    def _rendered(self, value: Any, indent: str) -> str:
        return json.dumps(value, ensure_ascii=False, indent=self._step).replace("\n", self._newline + indent)

    def _splice(self, *edits: tuple[int, int, str]) -> None:
        """Each edit is a start, an end and the new text, in the order of the file."""
        text = self.text
        for start, end, new in reversed(edits):
            text = text[:start] + new + text[end:]
        self._load(text)


def _spans(valid: str) -> _Span:
    top = _Span(0, 0, len(valid))
    open_spans = [top]
    key: re.Match[str] | None = None
    for token in _TOKEN.finditer(valid):
        parent = open_spans[-1]
        if token[0] in ("]", "}"):
            open_spans.pop().end = token.end()
        elif key is None and parent is not top and valid[parent.start] == "{":
            key = token
        else:
            name = json.loads(key[0]) if key else len(parent.members)
            if name in parent.members:
                line = valid.count("\n", 0, token.start()) + 1
                raise Unreadable(f"line {line}: the key {json.dumps(name)} is there twice")
            span = parent.members[name] = _Span((key or token).start(), token.start(), token.end())
            key = None
            if token[0] in ("[", "{"):
                open_spans.append(span)
    return top.members[0]
