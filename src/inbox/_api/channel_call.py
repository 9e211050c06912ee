"""A command's call to the runner that started it."""

from __future__ import annotations

import errno
import os

from inbox._api import wire
from inbox._api.channel_folder import ANSWER, BELL, CALL, RUNNER_BELL, Bell, Folder, Peer
from inbox._api.door import RUNNER
from inbox._api.remote import Link
from inbox._errors import StorageError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from inbox._input.files import Attachment


class RunnerLink(Link):
    # The runner hands the work in, from what it finds in the clone.
    wants_checkout = False

    def __init__(self, target: str) -> None:
        self.url = target

    def prepare(
        self,
        name: str,
        keywords: dict[str, Any],
        about: dict[str, Any],
        on_progress: Callable[[int, int], None] | None,
    ) -> _Call:
        return _Call(self.url[len(RUNNER) :], name, keywords, about)

    def close(self) -> None:
        pass


class _Call:
    def __init__(self, path: str, name: str, keywords: dict[str, Any], about: dict[str, Any]) -> None:
        self._path, self._id, self._is_stopped = path, os.urandom(8).hex(), False
        self._attachments: list[Attachment] = []
        arguments = wire.arguments_of(name, keywords, self._attachments)
        head = {
            "version": wire.VERSION,
            "name": name,
            "about": about,
            "sizes": [each.size for each in self._attachments],
        }
        self._lines = b"%b\n%b\n" % (wire.dumps(head), arguments)

    def run(self) -> dict[str, Any]:
        try:
            folder = Folder(self._path)
            try:
                return self._exchange(folder)
            finally:
                folder.close()
        except FileNotFoundError:
            raise _gone(in_doubt=False) from None
        except OSError as error:
            raise StorageError(
                f"cannot reach the runner through {self._path}: {error.strerror}",
                "That folder must have room, and any sandbox must let this command write to it.",
            ) from None

    def stop(self) -> None:
        self._is_stopped = True

    def _pieces(self) -> Iterator[bytes]:
        yield self._lines
        for each in self._attachments:
            yield each.content()

    def _exchange(self, folder: Folder) -> dict[str, Any]:
        bell, runner = Bell(folder, self._id + BELL), Peer(folder, RUNNER_BELL)
        try:
            folder.put(self._id + CALL, self._pieces())
            is_there = runner.is_there(ring=True)
            while (answer := self._answer(folder)) is None:
                if not is_there:
                    raise _gone(in_doubt=not folder.remove(self._id + CALL))
                if self._is_stopped:
                    bell.close()  # the runner then ends the wait, and still answers
                elif not Peer(folder, self._id + BELL).is_there():
                    raise OSError(errno.EIO, "it could not leave its answer there")
                bell.sleep()
                is_there = runner.is_there()
            return answer
        finally:
            bell.close()

    def _answer(self, folder: Folder) -> dict[str, Any] | None:
        try:
            file = folder.reader(self._id + ANSWER)
        except FileNotFoundError:
            return None
        with file:
            answer: dict[str, Any] = wire.loads(file.readline())
            if answer.pop("has_content", False):
                answer["result"].content = file.read()
        folder.remove(self._id + ANSWER)
        return answer


def _gone(in_doubt: bool) -> StorageError:
    doubt = "; if this was a write, it may or may not have been applied" * in_doubt
    return StorageError(
        f"the runner that started this command is gone{doubt}",
        "Stop work and exit. The thread goes to the next runner.",
        {"reason": "runner_gone", "in_doubt": in_doubt},
    )
