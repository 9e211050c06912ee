"""Recognises the files that the user has copied into each clone, their secrets, and secret variables."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from inbox._exec.environment import secrets_in
from inbox._gate.objects import LINK, MOST_BYTES, Change, Objects
from inbox._git.command import try_git

# A shorter text could be anybody's.
_LEAST_BYTES = 8
# From here on, a file is also recognised within a longer one.
_LEAST_QUOTED = 24
# A larger file is data. It is recognised whole, but not searched for secrets.
_MOST_SEARCHED_BYTES = 1 << 20
_SETTING = re.compile(r"""([\w.-]++)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s,;]+))|\w++""")
_SECRET_NAME = re.compile(r"key|secret|token|pass|pwd|credential|auth(?!or)|private|salt|dsn|cookie", re.I)
_URL_LOGIN = re.compile(r"://[^\s/:@]*:([^\s/@]+)@[\w.-]*")
_TOKEN = re.compile(r"[A-Za-z0-9+_-]{20,}")
_WITHHELD = "[withheld]"


class Copied:
    """Whatever the base already holds is no secret, such as a line that `.env` shares with its example."""

    def __init__(self, objects: Objects, base: str, files: Sequence[Path]) -> None:
        self._objects, self._base = objects, base
        self._names: set[str] = set()
        self._whole: dict[bytes, str] = {}
        self._secrets: dict[str, str] = {}
        self._is_public: dict[str, bool] = {}
        for value, shown in secrets_in(os.environ).items():
            if _stands_alone(value):
                self._secrets[value] = f"the variable {shown.strip('[]')}"
        for file in files:
            name = Path(os.path.relpath(objects.root / file, objects.root)).as_posix()
            self._names.add(name.casefold())
            with suppress(OSError):  # it has gone since, and so is not copied any more
                if (objects.root / file).stat().st_size <= MOST_BYTES:
                    self._learn(name, _plain((objects.root / file).read_bytes()))
        # There may be thousands of these, so they are looked up rather than searched for.
        self._tokens = {each for each in self._secrets if _TOKEN.fullmatch(each) and _looks_random(each)}
        self._others = self._secrets.keys() - self._tokens

    def _learn(self, name: str, content: bytes) -> None:
        if len(content) >= _LEAST_BYTES:
            self._whole[hashlib.sha256(content).digest()] = name
        if len(content) <= _MOST_SEARCHED_BYTES and b"\0" not in content:
            self._secrets |= dict.fromkeys(_secrets_in(os.fsdecode(content)), name)

    def copy_of(self, change: Change) -> str | None:
        """The copied file that this one is, by its name or by all of its content."""
        if not change.new or not self._names:
            return None
        if change.path.casefold() in self._names and not change.old:
            return change.path
        name = self._whole.get(hashlib.sha256(_plain(self._objects.content(change.new))).digest())
        is_known = name and change.new.id in {each.id for each in self._objects.files(self._base).values()}
        return None if is_known else name

    def leak(self, change: Change) -> tuple[int, str] | None:
        """The number of a line that holds a secret, and where that is from."""
        if not self._secrets or not change.new or change.new.mode == LINK:
            return None
        text = self._objects.text(change.new).replace("\r\n", "\n")
        secret = next(self._found_in(text), None)
        return (text.count("\n", 0, text.index(secret)) + 1, self._secrets[secret]) if secret else None

    def withheld(self, text: str) -> str:
        for secret in self._found_in(text):
            text = text.replace(secret, _WITHHELD)
        return text

    def _found_in(self, text: str) -> Iterator[str]:
        tokens = self._tokens.intersection(_TOKEN.findall(text)) if self._tokens else set()
        found = sorted(
            tokens | {each for each in self._others if each in text}, key=lambda it: (-len(it), it)
        )
        return (each for each in found if not self._is_in_base(each))

    def _is_in_base(self, text: str) -> bool:
        if "\n" in text:
            return all(map(self._is_in_base, filter(None, text.split("\n"))))
        if text not in self._is_public:
            search = ("grep", "-q", "-F", "--no-recurse-submodules", "-f", "-", self._base, "--")
            self._is_public[text] = try_git(self._objects.root, *search, stdin=text).code == 0
        return self._is_public[text]


def _plain(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n").strip()


def _looks_random(token: str) -> bool:
    return bool(re.search(r"\d", token) and re.search(r"[A-Za-z]", token))


def _secrets_in(text: str) -> Iterator[str]:
    """A value that could be an ordinary word or number counts only with what stands around it."""
    if len(text) >= _LEAST_QUOTED:
        yield text
    yield from filter(_looks_random, _TOKEN.findall(text))
    for login in _URL_LOGIN.finditer(text):
        yield login[1] if _stands_alone(login[1]) else login[0]
    for setting in _SETTING.finditer(text):
        name, value = setting[1], setting[2] or setting[3] or setting[4]
        if (
            value
            and _SECRET_NAME.search(name)
            and not re.fullmatch(r"(?i)true|false|none|null|\d{,5}|[{\[]", value)
        ):
            is_place = re.match(r"\w+://|[.~]?/", value)
            yield value if _stands_alone(value) and not is_place else setting[0]
    if len(words := text.split()) == 1 and "=" not in text and _stands_alone(words[0]):
        yield from filter(re.compile(r"[A-Za-z]{3}").search, words)  # a file that holds a password alone


def _stands_alone(value: str) -> bool:
    is_word = value.isalpha() and value.islower() and len(value) < 16
    return len(value) >= _LEAST_BYTES and not is_word
