"""A settings file that is edited in place, so that all but the edit stays as the user wrote it."""

from __future__ import annotations

from typing import Any

Keys = tuple[str | int, ...]


class Unreadable(ValueError):
    """The text is not a settings file that can be edited. The message says where and why."""


class Document:
    """Subclasses change `text`, and keep `data` as its plain values."""

    text: str
    data: dict[str, Any]

    def get(self, keys: Keys) -> Any:
        """Returns the value, or None if it is not there."""
        value: Any = self.data
        for depth, key in enumerate(keys):
            if isinstance(key, str) and not isinstance(value, dict):
                raise Unreadable(f"{_dotted(keys[:depth])} should hold keys and values")
            if isinstance(key, str) and key not in value:
                return None
            value = value[key]
        return value

    def items(self, keys: Keys) -> list[Any]:
        value = self.get(keys)
        if value is not None and not isinstance(value, list):
            raise Unreadable(f"{_dotted(keys)} should be a list")
        return value or []

    def put(self, keys: Keys, value: Any) -> None:
        """Sets a key, making the tables above it as needed."""
        raise NotImplementedError

    def append(self, keys: Keys, value: Any) -> None:
        raise NotImplementedError

    def delete(self, keys: Keys) -> None:
        """Removes a key or an item, and any table or list that this leaves empty."""
        raise NotImplementedError

    @property
    def is_blank(self) -> bool:
        return "".join(self.text.split()) in ("", "{}")


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\n"


def _dotted(keys: Keys) -> str:
    return '"' + ".".join(map(str, keys)) + '"'
