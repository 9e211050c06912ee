"""TOML, edited through tomlkit so that comments and layout stay."""

from __future__ import annotations

import re
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import InlineTable

from inbox._harness.documents import Document, Keys, Unreadable, newline_of


class TomlDocument(Document):
    def __init__(self, text: str) -> None:
        self._newline = newline_of(text)
        self._ending = text[len(text.rstrip("\r\n")) :] if text.strip() else self._newline
        self._load(text)

    def _load(self, text: str) -> None:
        try:
            self._tree = tomlkit.parse(text)
            self.data = self._tree.unwrap()
        except (TOMLKitError, RecursionError) as error:
            raise Unreadable(str(error)) from None
        self.text = text

    def _save(self) -> None:
        # tomlkit ends new lines with LF, and leaves a blank line where a table was.
        text = re.sub(r"\r?\n", self._newline, self._tree.as_string())
        self._load(text.rstrip("\r\n") + self._ending)

    def _at(self, keys: Keys) -> Any:
        node: Any = self._tree
        for key in keys:
            node = node[key]
        return node

    def put(self, keys: Keys, value: Any) -> None:
        if self.get(keys) == value:
            return
        depth = next((at for at in range(1, len(keys)) if self.get(keys[:at]) is None), len(keys))
        for key in reversed(keys[depth:]):
            value = {key: value}
        parent = self._at(keys[: depth - 1])
        if isinstance(parent, InlineTable) and isinstance(value, dict):
            table = tomlkit.inline_table()
            table.update(value)
            value = table
        parent[keys[depth - 1]] = value
        self._save()

    def append(self, keys: Keys, value: Any) -> None:
        if self.items(keys):
            self._at(keys).append(value)
            self._save()
        else:
            self.put(keys, [value])

    def delete(self, keys: Keys) -> None:
        del self._at(keys[:-1])[keys[-1]]
        self._save()
        if len(keys) > 1 and self.get(keys[:-1]) in ({}, []):
            emptied = self.text
            self.delete(keys[:-1])
            if self.text.count("#") < emptied.count("#"):
                self._load(emptied)  # it holds a comment, so it stays
