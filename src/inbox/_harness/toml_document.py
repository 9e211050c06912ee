"""TOML, edited through tomlkit so that comments and layout stay."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from inbox._harness.documents import Document, Keys, Unreadable, newline_of


class TomlDocument(Document):
    def __init__(self, text: str) -> None:
        self._is_crlf = text.count("\r\n") == text.count("\n") > 0
        self._ending = text[len(text.rstrip("\r\n")) :] if text.strip() else newline_of(text)
        try:
            self.text, self.data = text, tomllib.loads(text)
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            raise Unreadable(str(error)) from None

    def _change(self, keys: Keys, edit: Callable[[Any], object]) -> None:
        """Applies `edit` to the value at `keys`, and refuses if the new text would say anything else."""
        wanted = deepcopy(self.data)
        edit(_at(wanted, keys))
        with suppress(TOMLKitError, ValueError):
            tree = tomlkit.parse(self.text)
            edit(_at(tree, keys))
            # tomlkit ends new lines with LF, and leaves a blank line where a table was.
            text = re.sub(r"\r?\n", "\r\n", tree.as_string()) if self._is_crlf else tree.as_string()
            text = text.rstrip("\r\n") + self._ending
            if _filled(data := tomllib.loads(text)) == _filled(wanted):
                self.text, self.data = text, data
                return
        raise Unreadable("its layout cannot be edited safely; write its tables with [headers]")

    def put(self, keys: Keys, value: Any) -> None:
        if self.get(keys) == value:
            return
        depth = next((at for at in range(1, len(keys)) if self.get(keys[:at]) is None), len(keys))
        for key in reversed(keys[depth:]):
            value = {key: value}
        # Among dotted keys, a table with a header would swallow the keys below it.
        if re.search(rf"^\s*{re.escape(str(keys[0]))}\s*\.", self.text, re.MULTILINE):
            value = _inline(value)
        self._change(keys[: depth - 1], lambda table: table.update({keys[depth - 1]: value}))

    def append(self, keys: Keys, value: Any) -> None:
        if self.items(keys):
            self._change(keys, lambda items: items.append(value))
        else:
            self.put(keys, [value])

    def delete(self, keys: Keys) -> None:
        self._change(keys[:-1], lambda parent: parent.__delitem__(keys[-1]))
        if len(keys) > 1 and self.get(keys[:-1]) in ({}, []):
            text, data = self.text, self.data
            self.delete(keys[:-1])
            if self.text.count("#") < text.count("#"):
                self.text, self.data = text, data  # it holds a comment, so it stays


def _at(node: Any, keys: Keys) -> Any:
    for key in keys:
        node = node[key]
    return node


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _filled(value: Any) -> Any:
    """Returns the value without empty tables: one that has no header of its own goes with its last key."""
    if not isinstance(value, dict):
        return repr(value)  # so that nan equals nan
    return {key: kept for key, each in value.items() if (kept := _filled(each)) != {}}
