"""A server's address and token, and the connections to it. Only the standard library is used."""

from __future__ import annotations

import http.client
import os
import selectors
import socket
from urllib.parse import urlsplit

from inbox._api import wire
from inbox._errors import InvalidInput, Unauthorized

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ssl
    from collections.abc import Iterator

    from inbox._input.files import Attachment

_CONNECT_SECONDS = 5.0
# Three missed heartbeats. A write that queues for the lock answers sooner too.
_SILENCE_SECONDS = 3 * wire.HEARTBEAT_SECONDS
_MOST_IDLE = 16
_Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)
_URL_HINT = "Use https://HOST:PORT, and put the token in INBOX_TOKEN."


class Endpoint:
    """Shared by all of a handle's sessions and Python threads."""

    def __init__(self, url: str, token: str | None) -> None:
        # No error repeats the URL, since a token may have been put in it.
        try:
            parts = urlsplit(url.strip())
            self._host, self._port = parts.hostname or "", parts.port
        except ValueError:
            raise InvalidInput("the server's URL has a bad host or port", _URL_HINT) from None
        if "@" in parts.netloc or parts.query or parts.fragment:
            raise InvalidInput("a server's URL takes no user, password or query", _URL_HINT)
        if not self._host or not _is_one_word(parts.path + "/") or " " in self._host:
            raise InvalidInput("the server's URL has a bad host or path", _URL_HINT)
        self._path, self._is_secure = parts.path.rstrip("/"), parts.scheme == "https"
        self.url = f"{parts.scheme}://{parts.netloc}{self._path}"
        if not (self._is_secure or _is_loopback(self._host) or os.environ.get("INBOX_ALLOW_HTTP") == "1"):
            raise InvalidInput(
                f"{self.url} is plain http to another machine, where anyone on the way could read the token",
                "Use https. On a network that you trust, such as a container's, set INBOX_ALLOW_HTTP=1.",
            )
        self._token = (os.environ.get("INBOX_TOKEN", "") if token is None else token).strip()
        self.has_answered = self.has_proxy = False
        self._tls: ssl.SSLContext | None = None
        self._idle: list[tuple[int, http.client.HTTPConnection]] = []
        self._is_closed = False

    def connect(self) -> http.client.HTTPConnection:
        """An open connection on which nothing is under way."""
        if not _is_one_word(self._token):
            problem = "holds characters that no token has" if self._token else "is not set"
            raise Unauthorized(
                f"{self.url} needs a token, and INBOX_TOKEN {problem}",
                "Set it to what this printed, where the server runs: inbox token NAME --role ROLE",
            )
        while self._idle:
            try:
                pid, connection = self._idle.pop()
            except IndexError:
                break
            if pid == os.getpid() and not _was_closed(connection.sock):
                return connection
            connection.close()
        connection = self._secure() if self._is_secure else self._plain()
        try:
            connection.connect()
        except BaseException:
            connection.close()
            raise
        connection.sock.settimeout(_SILENCE_SECONDS)
        return connection

    def _plain(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self._host, self._port or 80, _CONNECT_SECONDS)

    def _secure(self) -> http.client.HTTPConnection:
        import ssl

        from inbox._api.remote_proxy import proxy_for

        if self._tls is None:
            try:
                self._tls = ssl.create_default_context(cafile=os.environ.get("INBOX_CA_FILE") or None)
            except OSError as error:
                raise InvalidInput(
                    f"cannot load INBOX_CA_FILE: {error.strerror}", "Name a file of certificates in PEM form."
                ) from None
        port = self._port or 443
        proxy = None if _is_loopback(self._host) else proxy_for(self._host, port)
        self.has_proxy = proxy is not None
        host, via_port, headers = proxy or (self._host, port, {})
        connection = http.client.HTTPSConnection(host, via_port, timeout=_CONNECT_SECONDS, context=self._tls)
        if proxy:
            connection.set_tunnel(self._host, port, headers)
        return connection

    def post(
        self, connection: http.client.HTTPConnection, name: str, call: bytes, attachments: list[Attachment]
    ) -> http.client.HTTPResponse:
        """Sends a call. Nothing here follows a redirect."""
        headers = {"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"}
        headers[wire.VERSION_HEADER] = wire.VERSION
        body: bytes | Iterator[bytes] = call
        if attachments:
            boundary = os.urandom(16).hex()
            headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
            body = _form(boundary, call, attachments)
        connection.request("POST", f"{self._path}{wire.CALL_PATH}{name}", body, headers)
        return connection.getresponse()

    def keep(self, connection: http.client.HTTPConnection) -> None:
        """Takes back a connection whose answer was read to its end."""
        if self._is_closed or connection.sock is None or len(self._idle) >= _MOST_IDLE:
            connection.close()
        else:
            self._idle.append((os.getpid(), connection))

    def close(self) -> None:
        self._is_closed = True
        idle, self._idle = self._idle, []
        for _, connection in idle:
            connection.close()


def _form(boundary: str, call: bytes, attachments: list[Attachment]) -> Iterator[bytes]:
    """The pieces of a multipart body, with one attachment in memory at a time."""
    head = f'--{boundary}\r\nContent-Disposition: form-data; name="{{}}"; filename="-"\r\n\r\n'
    yield head.format("arguments").encode() + call
    for attachment in attachments:
        yield b"\r\n" + head.format("artifact").encode()
        yield attachment.content()
    yield f"\r\n--{boundary}--\r\n".encode()


def hang_up(connection: socket.socket, how: int) -> None:
    """Ends one or both directions from any thread, beneath TLS if there is any."""
    try:
        socket.socket.shutdown(connection, how)
    except OSError:
        pass


def _was_closed(connection: socket.socket) -> bool:
    with _Selector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(0))


def _is_one_word(text: str) -> bool:
    return bool(text) and text.isascii() and text.isprintable() and " " not in text


def _is_loopback(host: str) -> bool:
    is_address = host.count(".") == 3 and host.replace(".", "").isdecimal()
    return host in ("localhost", "::1") or (is_address and host.startswith("127."))
