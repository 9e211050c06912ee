"""A loopback HTTP server that streams a scripted model's answers."""

import json
import ssl
import threading
from collections.abc import Callable
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Self
from urllib.parse import urlsplit

from .dialects import Dialect, ProviderError


class ModelServer(ThreadingHTTPServer):
    """Serves one conversation. If the script raises, `failure` holds the error and `on_failure` is called."""

    def __init__(self, dialect: Dialect, on_failure: Callable[[], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.dialect = dialect
        self.on_failure = on_failure
        self.failure: BaseException | None = None
        # With these it is also a proxy, which answers every host itself and passes nothing on.
        self.tls: ssl.SSLContext | None = None
        self.tokens: dict[str, object] = {}

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def do_CONNECT(self) -> None:
        if self.server.tls is None:
            self.send_error(HTTPStatus.FORBIDDEN)
            return
        self.send_response(HTTPStatus.OK)
        self.end_headers()
        with suppress(OSError), self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            _Handler(inner, self.client_address, self.server)

    def do_POST(self) -> None:
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.path.endswith("/token"):
            self._answer(HTTPStatus.OK, {"Content-Type": "application/json"}, json.dumps(self.server.tokens))
            return
        if urlsplit(self.path).path != self.server.dialect.path:
            self.send_error(HTTPStatus.NOT_FOUND)
            return
        try:
            events = self.server.dialect.respond(json.loads(request))
        except ProviderError as refusal:
            headers = {"Content-Type": "application/json", **refusal.headers}
            self._answer(refusal.status, headers, json.dumps(refusal.body))
            return
        except BaseException as error:  # pytest.fail() raises no ordinary Exception
            self.server.failure = self.server.failure or error
            self.server.on_failure()
            return
        stream = "".join(
            (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
            for event in events
        )
        self._answer(HTTPStatus.OK, {"Content-Type": "text/event-stream"}, stream)

    def _answer(self, status: int, headers: dict[str, object], text: str) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(text.encode())}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Shown if a test fails."""
        print("model:", format % args)
