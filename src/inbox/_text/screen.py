"""A program's output as a terminal would have left it, with only the last frame of a progress bar."""

from __future__ import annotations

import re

_TITLES_AND_LINKS = re.compile(r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
_MOVES = re.compile(r"(\n|\r|\x08|\x1b\[[0-9]{0,4}[AFGK])")
_CODE = re.compile(r"\x1b\[[0-?]*[@-~]|\x1b\(B")


def as_shown(output: str) -> str:
    """Without its colours."""
    if not re.search(r"[\x1b\x08]|\r(?!\n)", output):
        return output
    return _CODE.sub("", "\n".join(rows_of(output)))


def rows_of(output: str) -> list[str]:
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
