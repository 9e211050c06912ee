"""Reads a length of time, such as `12h`."""

from __future__ import annotations

import re

from inbox._errors import InvalidInput, quoted
from inbox._input import values
from inbox._wording import option

_UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3600),
    **dict.fromkeys(("d", "day", "days"), 86400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86400),
}


def microseconds(text: object, flag: str) -> int:
    """Whatever could be read in two ways, such as `30` or `1M`, is refused."""
    match = re.fullmatch(r"(\d{1,12}(?:\.\d{1,9})?) ?([a-zA-Z]*)", values.text(text, flag).strip(), re.ASCII)
    if match and not float(match[1]) and not match[2]:
        return 0
    if not match or match[2].lower() not in _UNITS or match[2] == "M":
        raise InvalidInput(
            f"{option(flag)} cannot be {quoted(text)}",
            "Give a number and a unit: 45s, 90m (minutes), 12h, 30d or 2w.",
        )
    return round(float(match[1]) * _UNITS[match[2].lower()] * 1_000_000)
