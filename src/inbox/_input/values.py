"""Checks and normalises the values that callers pass, so that every front end agrees."""

from __future__ import annotations

from inbox._errors import InvalidInput, nearest, quoted
from inbox._model import MAX_PATHS, MAX_SUMMARY_BYTES, OPEN, PRIORITIES, STATUSES, SYSTEM
from inbox._wording import option, phrase, size_text

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable, Sequence
    from typing import BinaryIO

    File = str | os.PathLike[str] | BinaryIO
    Many = str | Iterable[str] | None

_SPELLINGS = {
    "in-progress": "in_progress",
    "in progress": "in_progress",
    "canceled": "cancelled",
    "medium": "normal",
}
_DIRECTION_MARKS = "\u200e\u200f\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_LARGEST_COUNT = 2**31 - 1
_LONGEST_LEASE_SECONDS = 366 * 86400

# Web pages and word processors put these in text that is copied from them.
NO_BREAK_SPACES = "\xa0\u2007\u202f"
RETYPE_SPACES = "Replace each with a plain space. They come with text copied from a web page or a document."


def named(flag: str) -> str:
    """How an error names a value: `flag` is an option's keyword, or a few words such as "the body"."""
    return option(flag) if flag.isidentifier() else flag


def text(
    value: object, flag: str, most_bytes: int = MAX_SUMMARY_BYTES, rest_goes_in: str | None = None
) -> str:
    if not isinstance(value, str):
        raise InvalidInput(f"{named(flag)} must be text, not {quoted(value)}", "Pass a string.")
    if "\0" in value:
        hint = f"Remove it, or attach the data with {option('artifact')}."
        raise InvalidInput(f"{named(flag)} holds a NUL character", hint)
    try:
        size = len(value.encode())
    except UnicodeEncodeError:
        raise InvalidInput(
            f"{named(flag)} is not valid Unicode",
            f"Pass UTF-8, or put the text in a file and use {option('body_file')} with {option('encoding')}.",
        ) from None
    if size > most_bytes:
        hint = f"Put the detail in {option(rest_goes_in)}." if rest_goes_in else "Shorten it."
        raise InvalidInput(f"{named(flag)} has {size} bytes; the limit is {size_text(most_bytes)}", hint)
    return value


def shell_command(command: str, name: str) -> str:
    """Refuses a no-break space between words, which a shell would take for a letter."""
    unquoted = command.partition('"')[0].partition("'")[0]
    if any(space in unquoted for space in NO_BREAK_SPACES):
        raise InvalidInput(f"`{name}` holds a no-break space: {quoted(command)}", RETYPE_SPACES)
    return command


def label(value: object, flag: str) -> str:
    """An id, a run's name, a key or the like: one short line."""
    trimmed = text(value, flag, 512).strip()
    if not trimmed:
        raise InvalidInput(
            f"{named(flag)} is empty", f"Give {named(flag)} a value. If it came from a variable, is that set?"
        )
    if not trimmed.isprintable() and any(map(_is_control, trimmed)):
        raise InvalidInput(
            f"{named(flag)} holds a control character: {quoted(value)}", "Use one line of plain text."
        )
    return trimmed


def key(value: object) -> str:
    """A thread's name within its run."""
    checked = label(value, "key")
    if "," in checked:
        raise InvalidInput("a key cannot hold a comma", "Commas separate the keys in a list of dependencies.")
    return checked


def optional_label(value: object, flag: str) -> str | None:
    return None if value is None else label(value, flag)


def name(value: object, flag: str) -> str:
    """An agent's or a pool's name."""
    normal = text(value, flag).strip().removeprefix("@").lower()
    if not normal.isascii():
        import unicodedata

        normal = unicodedata.normalize("NFC", normal)
    unusual = " " in normal or not normal.isprintable()
    if not 0 < len(normal) <= 64 or "," in normal or (unusual and any(map(_breaks_name, normal))):
        raise InvalidInput(
            f"{named(flag)} {quoted(value)} is not a valid name",
            "Use one name of 1 to 64 characters without spaces, commas or control characters, like worker-a.",
        )
    if normal == SYSTEM:
        raise InvalidInput(
            f"the name {SYSTEM} is reserved for the system's own messages", "Use another name."
        )
    return normal


def optional_name(value: object, flag: str) -> str | None:
    return None if value is None else name(value, flag)


def _is_control(character: str) -> bool:
    return character < " " or "\x7f" <= character <= "\x9f" or character in _DIRECTION_MARKS


def _breaks_name(character: str) -> bool:
    return character.isspace() or _is_control(character)


def choice(value: object, flag: str, allowed: Sequence[str]) -> str:
    word = text(value, flag).strip().lower()
    word = _SPELLINGS.get(word, word)
    if word not in allowed:
        guess = "".join(f"Did you mean {near}? " for near in nearest(word, allowed)[:1])
        raise InvalidInput(
            f"{named(flag)} cannot be {quoted(value)}", f"{guess}Use one of: {', '.join(allowed)}."
        )
    return word


def items(value: Many, flag: str) -> list[str]:
    """A list given as a list, with commas, or both."""
    if value is None:
        return []
    try:
        entries = [value] if isinstance(value, str | bytes) else list(value)
    except TypeError:
        raise InvalidInput(
            f"{named(flag)} must be text or a list of texts", "Pass a string or a list."
        ) from None
    parts = (part.strip() for entry in entries for part in text(entry, flag, 1 << 20).split(","))
    return list(dict.fromkeys(part for part in parts if part))


def choices(value: Many, flag: str, allowed: Sequence[str], default: Sequence[str]) -> list[str]:
    if value is None:
        return list(default)
    return list(dict.fromkeys(choice(item, flag, allowed) for item in items(value, flag) or [""]))


def statuses(value: Many, default: Sequence[str] = STATUSES) -> list[str]:
    """`open` stands for every status that is not closed."""
    given = choices(value, "status", (*STATUSES, "open"), default)
    return list(dict.fromkeys(status for each in given for status in (OPEN if each == "open" else [each])))


def names(value: Many, flag: str) -> list[str]:
    return list(dict.fromkeys(name(item, flag) for item in items(value, flag)))


def labels(value: Many, flag: str) -> list[str]:
    return [label(item, flag) for item in items(value, flag)]


def priority(value: object) -> int:
    return PRIORITIES.index(choice(value, "priority", PRIORITIES))


def count(value: object, flag: str, least: int = 1, most: int = _LARGEST_COUNT) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or not least <= value <= most:
        raise InvalidInput(
            f"{named(flag)} cannot be {quoted(value)}", f"Pass a whole number from {least} to {most}."
        )
    return value


def event_cursor(value: object) -> int | None:
    return None if value is None else count(value, "after_event", 0, 2**63 - 1)


def timeout(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise InvalidInput(
            f"{option('timeout_seconds')} cannot be {quoted(value)}",
            f"Pass seconds: {phrase('timeout_values')}.",
        )
    return float(value) if value < 1e18 else float("inf")


def lease_length(value: object) -> int:
    """Microseconds."""
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 < value <= _LONGEST_LEASE_SECONDS
    ):
        raise InvalidInput(
            f"{option('lease_seconds')} cannot be {quoted(value)}",
            "Pass seconds: more than 0 and a year at most.",
        )
    return max(1, round(value * 1_000_000))


def at_most_one(given: dict[str, object]) -> None:
    flags = [flag for flag, value in given.items() if value is not None]
    if len(flags) > 1:
        raise InvalidInput(
            f"{' and '.join(map(named, flags))} cannot be used together", "Pass only one of them."
        )


def destination(to: object, pool: Many, required: bool = True) -> tuple[str | None, str | None]:
    """The agent or the pool that a thread is for."""
    pools = names(pool, "pool")
    if len(pools) > 1:
        raise InvalidInput(
            "a thread goes to one pool only", f"Pass one {option('pool')}; a worker may claim from several."
        )
    at_most_one({"to": to, "pool": pools or None})
    if required and to is None and not pools:
        raise InvalidInput(
            "the thread has no recipient",
            f"Pass {option('to', 'AGENT')}, or {option('pool', 'NAME')} for whoever is free.",
        )
    return optional_name(to, "to"), pools[0] if pools else None


def clipped(line: str, most_bytes: int) -> str:
    encoded = line[: most_bytes + 1].encode()
    return line if len(encoded) <= most_bytes else encoded[: most_bytes - 3].decode(errors="ignore") + "…"


def branch(value: object, flag: str) -> str:
    """A branch's name, by the rules of `git check-ref-format --branch`."""
    ref = label(value, flag).removeprefix("refs/heads/")
    if (
        ref in ("@", "HEAD")
        or ref.startswith("-")
        or ref.endswith(".")
        or any(each in ref for each in (*" ~^:?*[\\", "..", "@{"))
        or any(not part or part.startswith(".") or part.endswith(".lock") for part in ref.split("/"))
    ):
        raise InvalidInput(
            f"{named(flag)} {quoted(value)} is not a branch's name", "Name a branch, like main."
        )
    return ref


def is_commit(value: object) -> bool:
    return isinstance(value, str) and len(value) in (40, 64) and not value.strip("0123456789abcdef")


def commit(value: object) -> str:
    if not is_commit(value):
        raise InvalidInput(f"{quoted(value)} is not a commit's id", "Pass the whole id, as git prints it.")
    return str(value)


def path_patterns(value: Many) -> list[str]:
    """Patterns for files in a repository, each relative to its top and with forward slashes."""
    patterns = []
    for given in labels(value, "paths"):
        parts = [part for part in given.replace("\\", "/").split("/") if part not in ("", ".")]
        if ".." in parts or given.startswith("!") or "{" in given or "}" in given:
            raise InvalidInput(
                f"{option('paths')} cannot take {quoted(given)}",
                "List files or folders from the repository's top, with *, ?, [] or **, like src/**/*.py.",
            )
        # People write `src/**.py` for `src/**/*.py`.
        parts = [f"**/{part[1:]}" if part.startswith("**") and part.strip("*") else part for part in parts]
        patterns.append("/".join(parts) or "**")
    if len(patterns) > MAX_PATHS:
        raise InvalidInput(
            f"{option('paths')} has {len(patterns)} patterns; the limit is {MAX_PATHS}", "Name their folders."
        )
    return list(dict.fromkeys(patterns))


def own_review(agent: str) -> InvalidInput:
    return InvalidInput(f"{agent} cannot review its own work", "Name another reviewer.")


def named_options(**options: object) -> list[object]:
    """Options for a stored hash, by name and only if they were given, so that older hashes stay true."""
    given = {keyword: value for keyword, value in options.items() if value}
    return [given] if given else []
