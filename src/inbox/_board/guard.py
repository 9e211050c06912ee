"""Who may use the board, and what a browser may do with its answers."""

from __future__ import annotations

import re
from hmac import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Any port, so that the board can be forwarded over SSH. Any other name could be a rebound one.
_LOOPBACK = re.compile(r"(?:127\.0\.0\.1|localhost|\[::1\])(?::([0-9]{1,5}))?", re.IGNORECASE)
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


class LoopbackGuard:
    """Lets in only this machine's browser with the token. It stands before every route, static files too."""

    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._intercept(Request(scope)) or self._app)(scope, receive, send)

    def _intercept(self, request: Request) -> Response | None:
        host = _LOOPBACK.fullmatch(request.headers.get("host", ""))
        if host is None:
            return PlainTextResponse("The board answers only at 127.0.0.1 and localhost.\n", 403)
        origin, only_looks = request.headers.get("origin"), request.method in ("GET", "HEAD")
        if origin != f"http://{host[0]}" and not (origin is None and only_looks):
            return PlainTextResponse("The board takes requests only from its own pages.\n", 403)
        # Browsers share cookies between ports, so each board names its own.
        cookie = f"inbox_board_{host[1] or 80}"
        if only_looks and self._is_token(request.query_params.get("token")):
            rest = request.url.remove_query_params("token")
            response = RedirectResponse(str(rest), 303)
            response.set_cookie(cookie, self._token, httponly=True, samesite="lax")
            return response
        if self._is_token(request.cookies.get(cookie)):
            return None
        return PlainTextResponse(
            "This board needs its token. Open the whole address that `inbox board` printed.\n"
            "It changes each time the board starts.\n",
            401,
        )

    def _is_token(self, given: str | None) -> bool:
        return given is not None and compare_digest(given.encode(errors="replace"), self._token.encode())
