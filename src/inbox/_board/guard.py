"""Where a request may come from, and what a browser may do with its answers."""

from __future__ import annotations

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from inbox._errors import Forbidden

# Any port, so that the board can be forwarded over SSH. Any other name could be a rebound one.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::[0-9]{1,5})?", re.IGNORECASE)
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
}


def with_safe_headers(app: ASGIApp) -> ASGIApp:
    """Wrap `app` so that every answer tells the browser to load nothing but the board's own files."""

    async def wrapped(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        await app(scope, receive, send_with_headers)

    return wrapped


def require_own_page(request: Request) -> None:
    """Refuse what another site makes a browser send. A proxy may rewrite Host, so ask the browser first."""
    if site := request.headers.get("sec-fetch-site"):
        is_own = site == "same-origin"
    else:
        is_own = request.headers.get("origin", "").partition("://")[2] == request.headers.get("host")
    if not is_own:
        raise Forbidden(
            "a browser may send this only from inbox's own pages", "Open the board and try again."
        )


def require_loopback(request: Request) -> None:
    if not _LOOPBACK.fullmatch(request.headers.get("host", "")):
        raise Forbidden("the board answers only at 127.0.0.1 and localhost", "Open it at one of those.")
