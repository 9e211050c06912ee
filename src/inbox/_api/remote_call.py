"""One call to a server, sent again under the same id until it is answered."""

from __future__ import annotations

import http.client
import os
import socket
import ssl
import time

from inbox._api import wire
from inbox._api.remote import Link
from inbox._api.remote_http import Endpoint, hang_up
from inbox._errors import InboxError, InvalidInput, NoMatchingWork, StorageError
from inbox._wording import command, option, phrase

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import IO, Any

    from inbox._input.files import Attachment

# How long a call goes on trying, in seconds. A first call gives up soon, since the URL may just be wrong.
FIRST_CONTACT_SECONDS = 0.5
RESTART_SECONDS = 10.0
# Once the server may have got the call. It keeps answers for much longer.
IN_DOUBT_SECONDS = 30.0
_FIRST_PAUSE_SECONDS = 0.03
_LONGEST_PAUSE_SECONDS = 1.0
# For an answer that was already on its way when the wait was stopped.
_DRAIN_SECONDS = 2.0
_PROXY_FAILURES = (408, 429, 502, 503, 504)


class _Unanswered(Exception):
    """A proxy answered in the server's place, or the server let go of the call."""


def _spooled(response: http.client.HTTPResponse) -> IO[bytes]:
    """Returns a body of any size as a temporary file, once it has arrived whole."""
    import shutil
    import tempfile

    file = tempfile.TemporaryFile()  # noqa: SIM115  # the caller closes it
    shutil.copyfileobj(response, file)
    if response.length:
        file.close()
        raise _Unanswered("the connection ended before the answer")
    file.seek(0)
    return file


class ServerLink(Endpoint, Link):
    def prepare(
        self,
        name: str,
        keywords: dict[str, Any],
        about: dict[str, Any],
        on_progress: Callable[[int, int], None] | None,
    ) -> RemoteCall:
        return RemoteCall(self, name, keywords, about, on_progress)


class RemoteCall:
    def __init__(
        self,
        endpoint: Endpoint,
        name: str,
        keywords: dict[str, Any],
        caller: dict[str, Any],
        on_progress: Callable[[int, int], None] | None = None,
    ) -> None:
        self._endpoint, self._name, self._on_progress = endpoint, name, on_progress
        self._attachments: list[Attachment] = []
        self._arguments = wire.arguments_of(name, keywords, self._attachments)
        self._about = {**caller, "id": os.urandom(16).hex(), "progress": on_progress is not None}
        self._may_wait = bool(keywords.get("wait") or keywords.get("timeout_seconds"))
        self._was_sent = self._is_stopped = self._was_throttled = False
        # Of a wait that has begun: the latest event at its start, and when it started and ends.
        self._first_event: int | None = None
        self._began = self._deadline = 0.0
        self._waiting_on: socket.socket | None = None
        self._failing_since: float | None = None

    def run(self) -> dict[str, Any]:
        """The server's answer: a `result` or an `error`, and what it has `shown` of the caller's mail."""
        pause = 0.0
        while True:
            try:
                return self._attempt()
            except ssl.SSLCertVerificationError as error:
                raise StorageError(
                    f"the certificate of {self._endpoint.url} is not trusted: {error.verify_message}",
                    "If the server has a certificate of your own making, name it in INBOX_CA_FILE.",
                ) from None
            except (OSError, http.client.HTTPException, _Unanswered) as failure:
                if self._is_stopped and self._first_event is not None:
                    raise NoMatchingWork(
                        "the wait ended because the inbox was closed",
                        "Open it and wait again.",
                        {"reason": "closed", "next_event_id": self._first_event},
                    ) from None
                if self._failing_since is None:
                    self._failing_since, pause = time.monotonic(), _FIRST_PAUSE_SECONDS
                if self._is_stopped or time.monotonic() >= self._give_up_at(self._failing_since):
                    raise self._unreachable(failure) from None
            # Not all at once, when a server comes back to a thousand clients.
            time.sleep(pause * (1 + os.urandom(1)[0] / 255) / 2)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def stop(self) -> None:
        """Ends the call if it waits or retries. Safe from any thread."""
        self._is_stopped = True
        if (connection := self._waiting_on) is not None:
            from threading import Timer

            # Only the sending side, so that a claim which is on its way arrives and can be handed back.
            hang_up(connection, socket.SHUT_WR)
            timer = Timer(_DRAIN_SECONDS, hang_up, (connection, socket.SHUT_RDWR))
            timer.daemon = True
            timer.start()

    def _give_up_at(self, failing_since: float) -> float:
        if self._first_event is not None:
            return max(self._deadline, failing_since + RESTART_SECONDS)
        if self._was_sent:
            return failing_since + IN_DOUBT_SECONDS
        is_patient = self._endpoint.has_answered or self._may_wait
        return failing_since + (RESTART_SECONDS if is_patient else FIRST_CONTACT_SECONDS)

    def _attempt(self) -> dict[str, Any]:
        about, is_retry = self._about, self._was_sent
        if self._first_event is not None:
            about = {**about, "resumed": [self._first_event, time.monotonic() - self._began]}
        call = b'{"about":%b,"arguments":%b}' % (wire.dumps(about), self._arguments)
        connection = self._endpoint.connect()
        try:
            self._was_sent, stream = True, connection.sock
            with self._endpoint.post(connection, self._name, call, self._attachments) as response:
                answer = self._read(response, stream)
        except BaseException:
            connection.close()
            raise
        finally:
            self._waiting_on = None
        if self._is_stopped:
            connection.close()
        else:
            self._endpoint.keep(connection)
        if is_retry and "error" in answer and answer["error"]._transient:
            # The server cannot say yet what became of the earlier attempt.
            raise _Unanswered(answer["error"].message)
        if response.status == 429 and not self._was_throttled:
            # A token that is less than a second old looks like one more bad one.
            self._was_throttled = True
            time.sleep(_LONGEST_PAUSE_SECONDS)
            return self._attempt()
        return answer

    def _read(self, response: http.client.HTTPResponse, stream: socket.socket) -> dict[str, Any]:
        if (version := response.getheader(wire.VERSION_HEADER)) is None:
            raise self._foreign(response.status)
        if version != wire.VERSION:
            raise wire.version_mismatch(wire.VERSION, version)
        self._endpoint.has_answered = True
        if (head := response.getheader(wire.RESULT_HEADER)) is not None:
            answer = self._parsed(bytes.fromhex(head))
            answer["result"].content = response.read() if self._name == "artifact" else _spooled(response)
            return answer
        while (line := response.readline()).endswith(b"\n"):
            said = self._parsed(line) if line.strip() else {}
            if "result" in said or "error" in said:
                response.read()
                return said
            if "waiting" in said:
                self._fell_asleep(stream, *said["waiting"])
            if "progress" in said and self._on_progress:
                self._on_progress(*said["progress"])
        raise _Unanswered("the connection ended before the answer")

    def _parsed(self, line: bytes) -> dict[str, Any]:
        try:
            said: dict[str, Any] = wire.loads(line)
        except ValueError as error:
            raise StorageError(
                f"cannot read the answer of {self._endpoint.url}: {error}",
                "Run the same release of inbox here as on the server.",
            ) from None
        return said

    def _fell_asleep(self, stream: socket.socket, first_event: int, seconds_left: float) -> None:
        if self._first_event is None:
            self._first_event, self._began = first_event, time.monotonic()
            self._deadline = self._began + seconds_left
        self._waiting_on, self._failing_since = stream, None
        if self._is_stopped:
            self.stop()

    def _foreign(self, status: int) -> Exception:
        url = self._endpoint.url
        if status in _PROXY_FAILURES:
            return _Unanswered(f"HTTP {status}")
        if status == 413:
            hint = "Raise the proxy's limit; in nginx it is client_max_body_size."
            return InvalidInput(f"a proxy in front of {url} refused the call as too large", hint)
        if 300 <= status < 400:
            hint = "A token never follows a redirect. Put the server's own URL in INBOX_DB."
            return StorageError(f"{url} answered with a redirect (HTTP {status})", hint, {"db": url})
        hint = "Put the URL that `inbox serve` printed in INBOX_DB."
        return StorageError(f"{url} is not an inbox server (HTTP {status})", hint, {"db": url})

    def _unreachable(self, failure: Exception) -> InboxError:
        url, cause = self._endpoint.url, getattr(failure, "strerror", None) or str(failure)
        if self._was_sent and self._first_event is None:
            may_need_tls = url.startswith("http:") and not self._endpoint.has_answered
            return StorageError(
                f"{url} did not answer ({cause}); if this was a write, it may or may not have been applied",
                f"{'If the server has TLS, its URL starts with https. ' * may_need_tls}"
                f"Once the server is back, look with {command('status')}. "
                f"With {option('idempotency_key')}, repeating a command is always safe.",
                {"db": url, "in_doubt": True},
            )
        proxy = "the proxy and its login in https_proxy, " * self._endpoint.has_proxy
        error = StorageError(
            f"cannot reach {url}: {cause}",
            f"Check {proxy}that `inbox serve` runs there, and the URL's scheme and port. {phrase('repeat')}.",
            {"db": url},
        )
        error._transient = True
        return error
