"""Changes to a project's files, all worked out before the first is written."""

from __future__ import annotations

import codecs
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from inbox._errors import InvalidInput
from inbox._harness.documents import Document, Unreadable
from inbox._input.files import write_atomically

# Within the home folder. What is there applies to all of the user's projects.
_USER_LEVEL = (".claude", ".codex", ".gemini", ".agents", ".opencode", ".config/opencode")


@dataclass
class Draft:
    """A file's text as it is and as it is to be. None stands for no file."""

    path: Path
    before: str | None
    after: str | None
    encoding: str = "utf-8"

    def drop_bom(self) -> None:
        if self.encoding == "utf-8-sig":
            self.before, self.encoding = f"\ufeff{self.before}", "utf-8"

    @property
    def action(self) -> str:
        if self.before == self.after:
            return "unchanged"
        return "created" if self.before is None else "removed" if self.after is None else "updated"


class Drafts:
    def __init__(self, checkouts: list[Path]) -> None:
        self._checkouts = checkouts
        self._drafts: dict[Path, Draft] = {}

    def file(self, path: Path) -> Draft:
        """Returns the file's draft. Links are followed, so two names for one file share a draft."""
        real = Path(os.path.realpath(path))
        if real not in self._drafts:
            self._drafts[real] = _read(path)
        return self._drafts[real]

    @contextmanager
    def edit(self, path: Path, parse: Callable[[str], Document]) -> Iterator[Document]:
        draft = self.file(path)
        try:
            document = parse(draft.after or "")
            untouched = document.text
            yield document
        except Unreadable as error:
            raise _refusal(path, str(error), "Correct the file, or move it away") from None
        if document.text != untouched:
            draft.after = None if document.is_blank and not path.is_symlink() else document.text

    @property
    def files(self) -> list[Draft]:
        return [draft for draft in self._drafts.values() if (draft.before, draft.after) != (None, None)]

    @property
    def changed(self) -> list[Draft]:
        return [draft for draft in self.files if draft.action != "unchanged"]

    def check(self) -> None:
        """Refuses now what could not, or must not, be written."""
        home = Path(os.path.expanduser("~"))
        for real, draft in self._drafts.items():
            if draft.action == "unchanged":
                continue
            for name in _USER_LEVEL:
                shared = (home / name).resolve()
                # Some harnesses keep their worktrees in that folder.
                projects = [root for root in self._checkouts if shared in root.parents]
                if shared in real.parents and not any(root in real.parents for root in projects):
                    why = f"it is among your user-level settings, in ~/{name}"
                    raise _refusal(draft.path, why, "Go to a project that has settings files of its own")
            folder = next(each for each in real.parents if each.exists())
            for each in (folder, real):
                if each.exists() and not os.access(each, os.W_OK):
                    raise _refusal(
                        draft.path, f"{each} is read-only", "Make it writable, outside any sandbox"
                    )

    def write(self) -> None:
        for real, draft in self._drafts.items():
            if draft.action == "unchanged":
                continue
            try:
                if draft.after is None:
                    self._remove(draft.path)
                else:
                    real.parent.mkdir(parents=True, exist_ok=True)
                    with write_atomically(real) as file:
                        file.write(draft.after.encode(draft.encoding))
            except OSError as error:
                raise InvalidInput(
                    f"cannot write {draft.path}: {error.strerror}",
                    "Put that right, then run the same command again: it does only what is left.",
                    {"path": str(draft.path)},
                ) from None

    def _remove(self, path: Path) -> None:
        path.unlink()
        with suppress(OSError):  # the first folder that holds something else
            for folder in path.parents:
                if folder in self._checkouts:
                    break
                folder.rmdir()


def _refusal(path: Path, why: str, remedy: str) -> InvalidInput:
    return InvalidInput(
        f"cannot edit {path}: {why}",
        f"{remedy}, then run inbox setup again. Nothing was changed.",
        {"path": str(path)},
    )


def _read(path: Path) -> Draft:
    try:
        if path.exists() and not path.is_file():
            raise _refusal(path, "it is not a file", "Move it away")
        content = path.read_bytes()
    except FileNotFoundError:
        return Draft(path, None, None)
    except OSError as error:
        raise _refusal(path, str(error.strerror), "Make it a file that you can read") from None
    # A file is saved again as it was found.
    encoding = "utf-8-sig" if content.startswith(codecs.BOM_UTF8) else "utf-8"
    with suppress(UnicodeDecodeError):
        if "\0" not in (text := content.decode(encoding)):
            return Draft(path, text, text, encoding)
    raise _refusal(path, "it is not UTF-8", "Save it as UTF-8")
