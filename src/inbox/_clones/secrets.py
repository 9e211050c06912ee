"""Finds what may be secret in the text of a file that is kept out of git, such as `.env`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inbox._clones.leftovers import by_path

WITHHELD = "[withheld]"
# A shorter text could be anybody's.
LEAST_BYTES = 8
# From here on, a file is also recognised within a longer one.
_LEAST_QUOTED = 24
# A larger file is data, and is not searched.
MOST_SEARCHED_BYTES = 1 << 20
_SETTING = re.compile(r"""([\w.-]++)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,;]+))|[\w.-]++""")
_SECRET_NAME = re.compile(r"key|secret|token|pass|pwd|credential|auth(?!or)|private|salt|dsn|cookie", re.I)
_URL_LOGIN = re.compile(r"://[^\s/:@]*:([^\s/@]+)@[\w.-]*")
TOKEN = re.compile(r"[A-Za-z0-9+_-]{20,}")
_LEAST_UNBROKEN = 12
_JUMBLED = re.compile(r"[a-z][A-Z].*[a-z][A-Z]")


def plain(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").strip()


def secrets_of(content: bytes) -> Iterator[str]:
    is_text = len(content) <= MOST_SEARCHED_BYTES and b"\0" not in content
    return _secrets_in(os.fsdecode(plain(content)) if is_text else "")


def keys_at_top(root: Path) -> dict[str, str]:
    """The keys in a checkout's `.env` files, each with its file's name.

    Even if those are not copied, a clone can read the stash in which one once lay.
    """
    keys: dict[str, str] = {}
    for file in root.glob(".env*"):
        with suppress(OSError):
            content = file.read_bytes() if by_path(file.name) and file.is_file() else b""
            found = {x for x in secrets_of(content) if looks_random(x) and re.fullmatch(r"[^\s=]{12,}", x)}
            # An agent that has not seen the file may well write the same name of a model or a host.
            settings = _SETTING.findall(os.fsdecode(content)) if found else ()
            names = {"".join(value) for name, *value in settings if not _SECRET_NAME.search(name)}
            keys |= dict.fromkeys((each for each in found if is_key(each) or each not in names), file.name)
    return keys


def is_key(secret: str) -> bool:
    """As opposed to a name with a version or a date in it."""
    parts = [*filter(looks_random, re.findall(r"[A-Za-z0-9]{4,}", secret))]
    return len(parts) > 2 or any(len(x) >= _LEAST_UNBROKEN or _JUMBLED.search(x) for x in parts)


def looks_random(token: str) -> bool:
    return bool(re.search(r"\d", token) and re.search(r"[A-Za-z]", token))


def _secrets_in(text: str) -> Iterator[str]:
    """A value that could be an ordinary word or number counts only with what stands around it."""
    if len(text) >= _LEAST_QUOTED:
        yield text
    yield from filter(looks_random, TOKEN.findall(text))
    for login in _URL_LOGIN.finditer(text):
        yield login[1] if stands_alone(login[1]) else login[0]
    for setting in _SETTING.finditer(text):
        name, value = setting[1], setting[2] or setting[3] or setting[4]
        if (
            value
            and _SECRET_NAME.search(name)
            and not re.fullmatch(r"(?i)true|false|none|null|\d{,5}|[{\[]", value)
        ):
            is_place = re.match(r"\w+://|[.~]?/", value)
            yield value if stands_alone(value) and not is_place else setting[0]
    if len(words := text.split()) == 1 and "=" not in text and stands_alone(words[0]):
        yield from filter(re.compile(r"[A-Za-z]{3}").search, words)  # a file that holds a password alone


def stands_alone(value: str) -> bool:
    is_word = value.isalpha() and value.islower() and len(value) < 16
    return len(value) >= LEAST_BYTES and not is_word
