"""Users' text made safe to show: nothing in it can drive a terminal or pose as a line of ours."""

from __future__ import annotations

_CONTROLS = (*range(0x20), *range(0x7F, 0xA0))
# Line separators, and the marks that reorder text.
_LAYOUT = (0x2028, 0x2029, *range(0x202A, 0x202F), *range(0x2066, 0x206A))
_IN_BLOCK = {code: f"\\x{code:02x}" for code in _CONTROLS if code not in (9, 10)} | {
    code: f"\\u{code:04x}" for code in _LAYOUT
}
_IN_LINE = {**_IN_BLOCK, 9: "\\t", 10: "\\n", 13: "\\r"}


def line(text: str, most_bytes: int | None = None) -> str:
    """One line, cut to `most_bytes` if that is given."""
    escaped = text if text.isprintable() else text.translate(_IN_LINE)
    if most_bytes is None or len(encoded := escaped.encode(errors="backslashreplace")) <= most_bytes:
        return escaped
    return encoded[: most_bytes - 3].decode(errors="ignore") + "..."


def block(text: str, indent: str = "  ") -> str:
    lines = text.replace("\r\n", "\n").translate(_IN_BLOCK).rstrip("\n").split("\n")
    return "\n".join(indent + each if each else "" for each in lines)
