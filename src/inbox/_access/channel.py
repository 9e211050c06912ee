"""A runner's side of the line to its command, which never sees the database.

The claim is the command's identity: it has the rights that a lease's token has on a server.
"""

from __future__ import annotations

import os
import shutil
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, BinaryIO, Self

from inbox._access.channel_request import read_request
from inbox._access.gate import Gate
from inbox._access.identity import Identity
from inbox._access.line import Served
from inbox._access.rights import right_to
from inbox._api import wire
from inbox._api.channel_folder import ANSWER, BELL, CALL, RUNNER_BELL, Bell, Folder, Peer
from inbox._api.door import RULES, RUNNER, is_server
from inbox._api.remote import Remote
from inbox._api.session import Session
from inbox._errors import InboxError, NoInbox, NoMatchingWork, StorageBusy, StorageError, internal_error
from inbox._input.caller import Caller
from inbox._model import ClaimResult
from inbox._results import ArtifactResult

MOST_CALLS = 64
# For the writes that are under way when the channel closes.
_DRAIN_SECONDS = 5.0


class _Call:
    def __init__(self, folder: Folder, call_id: str) -> None:
        self.id, self.caller = call_id, Peer(folder, call_id + BELL)
        self.line: Served | Remote | None = None


class Channel:
    """Answers the command's calls for the length of a `with` block, and then removes `folder`.

    `folder` must be new, outside any `.git`, and writable for the command under the same path.
    """

    def __init__(self, session: Session, claim: ClaimResult, folder: str | os.PathLike[str]) -> None:
        self._session, self._claim, self._path = session, claim, os.path.abspath(folder)
        self._identity = Identity.of_claim(claim)
        self.environment = {
            "INBOX_DB": RUNNER + self._path,
            "INBOX_AGENT": claim.lease.agent,
            "INBOX_THREAD": claim.thread.thread_id,
            "INBOX_LEASE_TOKEN": claim.lease.lease_token,
            # In place of the runner's own, for a command that gets the whole environment.
            "INBOX_TOKEN": "",
        }
        # The secrets that the command can read, which it must not store.
        self.hide: Mapping[str, str] = {}
        self._calls: dict[threading.Thread, _Call] = {}
        # Reading takes many times a request's size in memory.
        self._reading = threading.Lock()
        self._answering = threading.Lock()
        self._is_closing = self._is_closed = False
        self._listener = threading.Thread(target=self._listen, name="channel", daemon=True)

    def __enter__(self) -> Self:
        self._line = self._open_line()
        try:
            os.makedirs(self._path, 0o700, exist_ok=True)
            self._folder = Folder(self._path)
            self._bell = Bell(self._folder, RUNNER_BELL)
        except OSError as error:
            raise StorageError(
                f"cannot make {self._path}, for the command to reach its runner: {error.strerror}",
                "Free some space, or make that place writable.",
            ) from None
        self._listener.start()
        return self

    def _open_line(self) -> Served | Remote:
        if not is_server(self._session.db):
            return Gate(self._session).line(self._identity)
        from inbox._api.remote_call import ServerLink

        token = self._session.command_environment(self._claim)["INBOX_TOKEN"]
        return Remote(ServerLink(self._session.target, token), Caller())

    def __exit__(self, *exception: object) -> None:
        self._is_closing = True
        Peer(self._folder, RUNNER_BELL).is_there(ring=True)
        self._listener.join()
        self._line.close()
        deadline = time.monotonic() + _DRAIN_SECONDS
        for thread in self._calls:
            thread.join(max(deadline - time.monotonic(), 0))
        with self._answering:
            self._is_closed = True
            self._bell.close()
            self._folder.close()
        with suppress(RecursionError):
            shutil.rmtree(self._path, ignore_errors=True)

    def _listen(self) -> None:
        while not self._is_closing:
            self._calls = {thread: call for thread, call in self._calls.items() if thread.is_alive()}
            for call in self._calls.values():
                if call.line is not None and not call.line.stopped and not call.caller.is_there():
                    call.line.stop()
            with suppress(OSError):
                for name in self._folder.files():
                    if name.endswith(CALL) and not self._is_closing:
                        self._take(_Call(self._folder, name.removesuffix(CALL)))
            self._bell.sleep()

    def _take(self, call: _Call) -> None:
        """Once its file has another name, a call can neither be withdrawn nor be run a second time."""
        taken = os.urandom(8).hex()
        try:
            self._folder.rename(call.id + CALL, taken)
            file = self._folder.reader(taken)
        except OSError:
            return
        thread = threading.Thread(target=self._serve, args=(call, file, taken), daemon=True)
        if len(self._calls) < MOST_CALLS:
            with suppress(RuntimeError):  # no thread is to be had
                thread.start()
                self._calls[thread] = call
                return
        file.close()
        busy = StorageBusy("the runner has too many calls of this command at once", "End some, and retry.")
        self._send(call, {"error": busy}, taken)

    def _serve(self, call: _Call, file: BinaryIO, taken: str) -> None:
        try:
            with file, self._reading:
                name, caller, keywords = read_request(file, self.hide)
            right_to(self._identity, name)
            RULES[name].find()  # which imports the records of its answer
            line = call.line = self._line.session(caller, deferred=True)
            answer = line.exchange(name, keywords)
        except Exception as error:
            answer = {"error": error if isinstance(error, InboxError) else internal_error(error)}
        if "error" in answer:
            if self._is_closing and isinstance(answer["error"], NoMatchingWork):
                return  # the command is about to find its runner gone
            answer["error"] = _without_address(answer["error"], self._session.db)
        self._send(call, answer, taken)

    def _send(self, call: _Call, answer: dict[str, Any], taken: str) -> None:
        content = b""
        if isinstance(result := answer.get("result"), ArtifactResult):
            answer["has_content"], content = True, vars(result).pop("content")
        with self._answering:
            if self._is_closed:
                return
            self._folder.remove(taken)
            try:
                self._folder.put(call.id + ANSWER, (wire.dumps(answer), b"\n", content))
            except OSError:
                self._folder.remove(call.id + BELL)  # so that the command does not wait for ever
            call.caller.is_there(ring=True)


def _without_address(error: InboxError, db: str) -> InboxError:
    """A failure of the store or the server says where that is, which the command is not to know."""
    if not isinstance(error, StorageError | StorageBusy | NoInbox) and db not in error.message:
        return error
    in_doubt = bool(error.details.get("in_doubt"))
    doubt = "; if this was a write, it may or may not have been applied" * in_doubt
    plain = (StorageBusy if isinstance(error, StorageBusy) else StorageError)(
        f"the runner could not get this through to the inbox{doubt}",
        "Try again in a moment. If it goes on, exit with a failure.",
        {"in_doubt": in_doubt},
    )
    plain._transient = error._transient
    return plain
