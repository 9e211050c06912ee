"""`inbox serve`."""

from __future__ import annotations

import sys
from importlib.util import find_spec

from inbox._api.door import is_server
from inbox._api.inbox import Inbox
from inbox._cli.call import Call, is_terminal, write
from inbox._errors import InvalidInput, missing_extra
from inbox._model import Notice
from inbox._text.safe import line

_NEEDED = ("starlette", "uvicorn", "httptools", "jinja2", "python_multipart", "mcp", "jsonschema")
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def serve(call: Call) -> None:
    if not all(map(find_spec, _NEEDED)):
        raise InvalidInput(*missing_extra("serve", "inbox serve"))
    if is_server(call.db):
        raise InvalidInput(
            "a server needs the database itself, not another server",
            "Pass its path or postgresql:// URL as --db.",
        )
    given = call.arguments.get
    host, certificate, key = given("host", "127.0.0.1"), given("tls_cert"), given("tls_key")
    if not host.strip():
        raise InvalidInput("--host is empty", "Name an address, or 0.0.0.0 for all of this machine's.")
    if bool(certificate) != bool(key):
        raise InvalidInput("--tls-cert and --tls-key go together", "Pass both, or neither.")
    from inbox._server.listen import Server, allow_many_files

    allow_many_files()
    with Inbox(call.db) as inbox:
        warnings = inbox.init().warnings
        if not certificate and host not in _LOOPBACK:
            message = "tokens will travel unencrypted; pass --tls-cert and --tls-key, or put TLS in front"
            warnings.append(Notice(code="plain_http", message=message))
        server = Server(inbox, host, given("port"), certificate, key)

        def announce() -> None:
            call.report({"url": server.url, "db": inbox.db}, server.url, warnings)
            if is_terminal(sys.stderr):
                advice = "Let someone in with: inbox token NAME --role ROLE. Ctrl-C stops it."
                write(sys.stderr, line(f"Serving {inbox.db}. {advice}") + "\n")

        server.serve_forever(announce)
