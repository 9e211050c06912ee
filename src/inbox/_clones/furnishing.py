"""What a checkout lacks until it is brought in: submodules, hooks, and ignored files such as .env."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from inbox._clones import submodules
from inbox._clones.clone import Clone
from inbox._clones.files import copy_in
from inbox._clones.making import Source
from inbox._clones.secrets import MOST_SEARCHED_BYTES, keys_at_top, secrets_of
from inbox._errors import quoted
from inbox._exec.sandbox import Place
from inbox._git.command import GitFailed, fields, try_git
from inbox._git.repository import Repository
from inbox._git.stored import Stored

# Each is a pass over all that a program prints.
_MOST_SECRETS, _LONGEST_SECRET = 200, 4096


class Furnisher:
    def __init__(self, repository: Repository, home: Path, stored: Stored, globs: Sequence[str]) -> None:
        self.source = Source(repository.root, repository.common, home, stored.folder / "shared")
        self._globs = globs
        stored.admin.mkdir(exist_ok=True)
        self.place = Place(stored.root, stored.admin, self.source.reach())

    def furnish(self, clone: Clone) -> list[str]:
        """For a clone whose git folder is new. Returns the paths of the files that were copied in."""
        root = clone.place.root
        if os.path.lexists(root / ".gitmodules"):
            submodules.fill(self.source, clone)
        given = [*self.source.copy_hooks(root), *self.copy_to(root)]
        # So that `git add -A` passes them by.
        patterns = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", each).replace("\n", "?") for each in given)
        with open(root / ".git/info/exclude", "ab") as file:
            file.write(os.fsencode("".join(f"/{each}\n" for each in patterns)))
        return given

    def secrets(self) -> list[str]:
        """Those of `.env` and the copied files, longest first. A small file is likelier to hold some."""
        found = [[*keys_at_top(self.source.folder)]]
        for path in files_to_copy(self.source.folder, self._globs):
            with suppress(OSError), open(self.source.folder / path, "rb") as file:
                secrets = secrets_of(file.read(MOST_SEARCHED_BYTES + 1))
                lines = (each for each in secrets if "\n" not in each and len(each) <= _LONGEST_SECRET)
                found.append(list(dict.fromkeys(lines)))
        most = [each for secrets in sorted(found, key=len) for each in secrets][:_MOST_SECRETS]
        # What the project's own files say is no secret, and a task may have to name it.
        search = ("grep", "-F", "-I", "-h", "-o", "--no-color", "--no-line-number", "--no-column", "-f", "-")
        said = try_git(self.source.folder, *search, "HEAD", "--", stdin="\n".join(most)).out if most else ""
        return sorted(set(most).difference(said.split("\n")), key=lambda each: (-len(each), each))

    def copy_to(self, root: Path) -> list[str]:
        own = self.source.folder
        return [each for each in files_to_copy(own, self._globs) if copy_in(own / each, root, each)]


def files_to_copy(root: Path, globs: Sequence[str]) -> list[str]:
    """The untracked files that the globs match. A folder stands for all that is in it."""
    if not globs:
        return []
    patterns = (f":(glob){each}" for each in globs)
    listed = try_git(root, "ls-files", "--others", "-z", "--", *patterns)
    if listed.code or not all(globs):
        raise GitFailed(
            f"cannot copy {', '.join(map(quoted, globs))}: {listed.said or 'a pattern is empty'}",
            "Give patterns below the checkout's top folder, such as .env or '**/*.local'.",
        )
    # An entry that ends in a slash is another checkout.
    return [each for each in fields(listed.out) if each[-1] != "/" and not each.startswith(".inbox/")]
