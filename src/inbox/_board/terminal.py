"""A program's output in the colours that a terminal would have given it."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

from inbox._text.screen import rows_of

# No terminal acts on such a code, and rich fails on a number that long.
_OVERLONG = re.compile(r"\x1b\[[0-?]{200,}m")
# By a standard colour's number. Black and white are left to the page, which may be either.
_COLOURS = {1: "red", 2: "green", 3: "amber", 4: "blue", 5: "magenta", 6: "cyan"}


def styled(output: str) -> Iterator[tuple[str, str]]:
    """Yield pieces of text, each with the classes of its style."""
    decoder = AnsiDecoder()
    for number, row in enumerate(rows_of(output)):
        if number:
            yield "\n", ""
        if "\x1b" not in row and not decoder.style:
            yield row, ""
            continue
        # For each title that never ends, rich would search the whole rest of the row.
        text, at = decoder.decode_line(_OVERLONG.sub("", row).replace("\x1b]", "\\x1b]")), 0
        for start, end, style in text.spans:
            yield text.plain[at:start], ""
            yield text.plain[start:end], _classes(style) if isinstance(style, Style) else ""
            at = end
        yield text.plain[at:], ""


def _classes(style: Style) -> str:
    number = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    names = (_COLOURS.get((number or 0) % 8), style.bold and "bold", style.dim and "dim")
    return " ".join(f"a-{name}" for name in names if name)
