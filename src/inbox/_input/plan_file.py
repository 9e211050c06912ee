"""Parses a plan's text, which is JSON or YAML."""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import Any

from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._input.plan_values import MAX_VALUES, Bare, Fields, problem, too_deep, too_large

# Outside of text, each value follows a comma or an opening bracket.
_TOO_MANY_VALUES = re.compile(
    rf'(?:(?:[^",\[{{]++|"(?:[^"\\]++|\\.)*+")*+[,\[{{]){{{MAX_VALUES + 1}}}+', re.DOTALL
)


def parse(text: str, is_json: bool) -> Any:
    text = without_fence(text)
    try:
        return load_json(text)
    except json.JSONDecodeError as error:
        # YAML would take the space for part of the name or the value after it.
        if text.lstrip().startswith("{") and text.startswith(tuple(values.NO_BREAK_SPACES), error.pos):
            raise not_json(error, values.RETYPE_SPACES) from None
        from inbox._input.plan_yaml import load_yaml

        try:
            return load_yaml(text, lambda line: excerpt(text, line))
        except InvalidInput:
            if not is_json:
                raise
            raise not_json(error, "Fix it there. For comments, use a .yaml file.") from None


def without_fence(text: str) -> str:
    """Takes off the Markdown fence that models often leave. Its first line stays, so line numbers hold."""
    if (trimmed := text.strip()).startswith("```") and trimmed.endswith("\n```"):
        return re.sub(r"```.*", "", text.rstrip()[:-3], count=1)
    return text


def load_json(text: str) -> Any:
    """The JSON's values, with numbers as they were written. Raises `JSONDecodeError`."""
    if re.match(r"\s*[\[{]", text):
        check_json_size(text)
    try:
        return _DECODER.decode(text)
    except RecursionError:
        raise too_deep(None) from None


def check_json_size(text: str) -> None:
    """Refuses too many values before they take any memory."""
    if _TOO_MANY_VALUES.match(text):
        raise too_large(None)


def _mapping(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) == len(pairs):
        return mapping
    fields, seen = Fields(mapping), set[str]()
    for name, _ in pairs:
        if name in seen:
            fields.repeated = name
        seen.add(name)
    return fields


_number = lru_cache(maxsize=1024)(Bare)
_DECODER = json.JSONDecoder(
    parse_int=_number, parse_float=_number, parse_constant=_number, object_pairs_hook=_mapping
)


def not_json(error: json.JSONDecodeError, hint: str, first_line: int = 1) -> InvalidInput:
    if error.doc.startswith("<<<<<<<", error.pos):
        hint = "It holds a merge conflict: resolve that first."
    what = error.msg
    if error.doc.startswith(tuple(values.NO_BREAK_SPACES), error.pos):
        what, hint = "a no-break space stands where a plain one is needed", values.RETYPE_SPACES
    cause = f"not valid JSON: {what}{excerpt(error.doc, error.lineno)}"
    return problem(first_line + error.lineno - 1, cause, hint)


def excerpt(text: str, line: int) -> str:
    """The line with its tabs and no-break spaces made visible."""
    return "".join(f", in {quoted(each)}" for each in text.split("\n", line)[line - 1 : line] if each)
