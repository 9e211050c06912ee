"""A program's output as a terminal would have left it: in colour, and with only the last frame of a bar."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rich.ansi import AnsiDecoder
from rich.color import ColorSystem
from rich.style import Style

_TITLES_AND_LINKS = re.compile(r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# No terminal acts on such a code, and rich fails on a number that long.
_OVERLONG = re.compile(r"\x1b\[[0-?]{200,}m")
_MOVES = re.compile(r"(\n|\r|\x08|\x1b\[[0-9]{0,4}[AFGK])")
# By a standard colour's number. Black and white are left to the page, which may be either.
_COLOURS = {1: "red", 2: "green", 3: "amber", 4: "blue", 5: "magenta", 6: "cyan"}


def styled(output: str) -> Iterator[tuple[str, str]]:
    """Yield pieces of text, each with the classes of its style."""
    decoder = AnsiDecoder()
    for number, row in enumerate(_rows(output)):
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


def _rows(output: str) -> list[str]:
    """A row that is written on from its start is replaced whole, since programs redraw whole rows."""
    rows: list[list[str]] = [[]]
    at, is_at_start = 0, True
    for place, piece in enumerate(_MOVES.split(_TITLES_AND_LINKS.sub("", output))):
        if place % 2 == 0:
            if piece:
                if is_at_start and not re.fullmatch(r"(?:\x1b\[[0-9;?]*[mhl])+", piece):
                    rows[at], is_at_start = _colour_codes(rows[at]), False
                rows[at] += re.findall(r"\x1b\[[0-9;?]*[A-Za-z]|.", piece)
        elif piece == "\n":
            at, is_at_start = at + 1, True
            rows += [[]] * (at == len(rows))
        elif piece == "\b":
            rows[at][-1:] = _colour_codes(rows[at][-1:])
        elif piece[-1] in "AF":
            at, is_at_start = max(at - int(piece[2:-1] or 1), 0), True
        elif piece[-1] == "K":
            if is_at_start or piece[2] == "2":
                rows[at] = _colour_codes(rows[at])
        elif piece in ("\r", "\x1b[G", "\x1b[0G", "\x1b[1G"):
            is_at_start = True
    return ["".join(row) for row in rows]


def _colour_codes(row: list[str]) -> list[str]:
    """Return what outlasts the wiping of a row: its last few codes, which a bar may repeat endlessly."""
    return [each for each in row if each.startswith("\x1b")][-8:]


def _classes(style: Style) -> str:
    number = style.color.downgrade(ColorSystem.STANDARD).number if style.color else None
    names = (_COLOURS.get((number or 0) % 8), style.bold and "bold", style.dim and "dim")
    return " ".join(f"a-{name}" for name in names if name)
