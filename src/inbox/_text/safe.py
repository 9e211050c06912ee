"""Users' text made safe to show: nothing in it can drive a terminal or pose as a line of ours."""

from __future__ import annotations

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
# Line separators, and the marks that reorder text.
_LAYOUT = (0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_IN_BLOCK = {code: f"\\x{code:02x}" for code in _CONTROLS if code not in (9, 10)} | {
    code: f"\\u{code:04x}" for code in _LAYOUT
}
_IN_LINE = {**_IN_BLOCK, 9: "\\t", 10: "\\n", 13: "\\r"}

# What takes no room on a screen, so that "leader" with one of these in it would pass for the leader.
_INVISIBLE = (
    r"\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2060-\u206f\u2800\u3164"
    r"\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff"
)
# Joiners, variation selectors and tags belong to an emoji or a script when they follow one.
_IN_WRITING = r"(?<=[^\x00-\x7f])[\u200c\u200d\ufe00-\ufe0f\U000e0020-\U000e01ef]|\ufe0f\u20e3"


def name(text: str, most_bytes: int | None = None) -> str:
    """An agent's or a pool's name, with every invisible character escaped."""
    return line(_visible(text, "(?!)"), most_bytes)


def _visible(text: str, spared: str) -> str:
    if text.isascii():
        return text
    import re

    def escaped(found: re.Match[str]) -> str:
        return found[1] or found[0].encode("unicode_escape").decode()

    return re.sub(f"({spared})|[{_INVISIBLE}]", escaped, text)


def line(text: str, most_bytes: int | None = None) -> str:
    """One line, cut to `most_bytes` if that is given."""
    escaped = _visible(text if text.isprintable() else text.translate(_IN_LINE), _IN_WRITING)
    if most_bytes is None or len(encoded := escaped.encode(errors="backslashreplace")) <= most_bytes:
        return escaped
    return encoded[: most_bytes - 3].decode(errors="ignore") + "..."


def block(text: str, indent: str = "  ") -> str:
    lines = text.replace("\r\n", "\n").translate(_IN_BLOCK).rstrip("\n").split("\n")
    return "\n".join(indent + each if each else "" for each in lines)


def fenced(text: str) -> str:
    """The text as a block of code in Markdown, which nothing in it can close."""
    fence = "```"
    while fence in text:
        fence += "`"
    return f"{fence}\n{text.rstrip()}\n{fence}"
