"""Recognises the files that the user has copied into each clone, their secrets, and secret variables."""

from __future__ import annotations

import hashlib
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from inbox._clones.secrets import (
    LEAST_BYTES,
    TOKEN,
    WITHHELD,
    is_key,
    keys_at_top,
    looks_random,
    plain,
    secrets_of,
    stands_alone,
)
from inbox._exec.environment import secrets_in
from inbox._gate.objects import LINK, MOST_BYTES, Change, Entry, Objects
from inbox._git.command import try_git
from inbox._input.hiding import hidden

# Stands for a secret in work that is kept for a later attempt. It is refused as the secret was.
_BLANK = "SECRET_REMOVED_BY_INBOX"
_MOST_SEARCHED_FOR = 200


class Copied:
    """Whatever the base already holds is no secret, such as a line that `.env` shares with its example."""

    def __init__(self, objects: Objects, base: str, files: Sequence[Path]) -> None:
        self._objects, self._base = objects, base
        self._names: set[str] = set()
        self._whole: dict[bytes, str] = {}
        self._secrets = {_BLANK: f"the user's secrets, or {_BLANK} in its place"}
        self._is_public: dict[str, bool] = {}
        for value, shown in secrets_in(os.environ).items():
            if stands_alone(value):
                self._secrets[value] = f"the variable {shown.strip('[]')}"
        for file in files:
            name = Path(os.path.relpath(objects.root / file, objects.root)).as_posix()
            self._names.add(name.casefold())
            with suppress(OSError):  # it has gone since, and so is not copied any more
                if (objects.root / file).stat().st_size <= MOST_BYTES:
                    self._learn(name, plain((objects.root / file).read_bytes()))
        self._secrets = keys_at_top(objects.root) | self._secrets
        # Files of data may have thousands of these. Those are looked up, and so found only as whole words.
        counts = Counter(self._secrets.values())
        many = sorted(self._secrets, key=lambda each: counts[self._secrets[each]])[_MOST_SEARCHED_FOR:]
        self._tokens = {each for each in many if TOKEN.fullmatch(each) and looks_random(each)}
        self._others = self._secrets.keys() - self._tokens

    def _learn(self, name: str, content: bytes) -> None:
        if len(content) >= LEAST_BYTES:
            self._whole[hashlib.sha256(content).digest()] = name
        self._secrets |= dict.fromkeys(secrets_of(content), name)

    def copy_of(self, change: Change) -> str | None:
        """The copied file that this one is, by its name or by all of its content."""
        if not change.new or not self._names:
            return None
        if change.path.casefold() in self._names and not change.old:
            return change.path
        name = self._whole.get(hashlib.sha256(plain(self._objects.content(change.new))).digest())
        is_known = name and change.new.id in {each.id for each in self._objects.files(self._base).values()}
        return None if is_known else name

    def blanked_name(self, change: Change) -> str | None:
        """A new file's path without its secrets, if it has any. A value such as a model's name is none."""
        path = change.path
        for secret in self._found_in(path) if not change.old else ():
            if is_key(secret) and not any(secret in each for each in self._objects.files(self._base)):
                path = path.replace(secret, _BLANK)
        return path if _BLANK in path and not change.old else None

    def leak(self, change: Change) -> tuple[int, str] | None:
        """The number of a line that holds a secret, and where that is from."""
        if not change.new or change.new.mode == LINK:
            return None
        text = self._objects.text(change.new).replace("\r\n", "\n")
        secret = next(self._found_in(text), None)
        return (text.count("\n", 0, text.index(secret)) + 1, self._secrets[secret]) if secret else None

    def blanked(self, change: Change) -> Entry | None:
        """The file without its secrets, if it has any."""
        if not change.new or not self.leak(change):
            return None
        text = self._objects.text(change.new)
        # One of several lines is known only with plain line ends.
        for each in (text, text.replace("\r\n", "\n")):
            blanked = self.withheld(each, _BLANK)
            if set(self._found_in(blanked.replace("\r\n", "\n"))) <= {_BLANK}:
                break
        return None if blanked == text else Entry(change.new.mode, self._objects.write(blanked))

    def withheld(self, text: str, mark: str = WITHHELD) -> str:
        return hidden(text, dict.fromkeys(self._found_in(text), mark))

    def _found_in(self, text: str) -> Iterator[str]:
        tokens = self._tokens.intersection(TOKEN.findall(text)) if self._tokens else set()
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
