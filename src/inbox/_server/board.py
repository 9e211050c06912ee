"""The board, behind a sign-in by token. The token then lives in a cookie that scripts cannot read."""

from __future__ import annotations

from urllib.parse import parse_qs, urlsplit

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._access.identity import Identity
from inbox._access.line import ServedSession
from inbox._access.rights import forbidden
from inbox._board.app import make_app
from inbox._board.live import Pulse
from inbox._board.rendering import Visitor, sign_in_page
from inbox._errors import Forbidden, InboxError, Unauthorized
from inbox._server import answers
from inbox._server.bodies import read_whole, within_limits
from inbox._server.guard import Guard, bearer_token

_SIGN_IN, _SIGN_OUT = "/sign-in", "/sign-out"
_COOKIE_SECONDS = 30 * 86400
_MOST_SIGN_IN_BYTES = 4096


class SignedInBoard:
    def __init__(self, gate: Gate, guard: Guard, pulse: Pulse) -> None:
        self._gate, self._guard = gate, guard
        self._pages = make_app(self._visitor, pulse)

    def _visitor(self, request: Request) -> Visitor:
        identity: Identity = request.scope["identity"]
        inbox = ServedSession(self._gate.line(identity))
        return Visitor(inbox, may_act=identity.role != "viewer", sign_out=_SIGN_OUT)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self._intercept(request)
            if response is None and request.method == "POST":
                receive = await within_limits(request)
        except InboxError as error:
            if "text/html" in request.headers.get("accept", ""):
                is_first_visit = not request.cookies.get(_cookie(request)) and request.method == "GET"
                problem = "" if is_first_visit else f"{error.message[:1].upper()}{error.message[1:]}."
                response = sign_in_page(_SIGN_IN, problem, answers.status_of(error))
            else:
                response = answers.refusal(scope["path"], error)
        await (response or self._pages)(scope, receive, send)

    async def _intercept(self, request: Request) -> Response | None:
        path, only_looks = request.scope["path"], request.method in ("GET", "HEAD")
        if only_looks and path.startswith("/static/"):
            return None
        if not (only_looks or _comes_from_own_page(request)):
            raise Forbidden("the board takes requests only from its own pages", "Open it and try again.")
        if path == _SIGN_IN and not only_looks:
            form = parse_qs((await read_whole(request, _MOST_SIGN_IN_BYTES)).decode(errors="replace"))
            token = form.get("token", [""])[0].strip()
            await self._admit(request, token)
            return _home(request, token, _COOKIE_SECONDS)
        if path == _SIGN_OUT and not only_looks:
            return _home(request, "", 0)
        await self._admit(request, bearer_token(request.scope) or request.cookies.get(_cookie(request), ""))
        return RedirectResponse("/", 303) if path == _SIGN_IN else None

    async def _admit(self, request: Request, token: str) -> None:
        if not token:
            raise Unauthorized("this needs a token", "Sign in, or send Authorization: Bearer TOKEN.")
        identity = request.scope["identity"] = await self._guard.identify(request.scope, token)
        if not identity.sees_everything:
            raise forbidden(identity, "use the board", "Sign in as a leader, a viewer or an admin.")


def _comes_from_own_page(request: Request) -> bool:
    """A proxy may rewrite Host, so the browser's own word is asked first."""
    if site := request.headers.get("sec-fetch-site"):
        return site == "same-origin"
    return urlsplit(request.headers.get("origin", "")).netloc == request.headers.get("host")


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, so each server names its own."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"inbox_token_{port}" if port.isdecimal() else "inbox_token"


def _home(request: Request, token: str, seconds: int) -> Response:
    response = RedirectResponse("/", 303)
    is_secure = request.scope["scheme"] == "https" or request.headers.get("origin", "").startswith("https:")
    response.set_cookie(_cookie(request), token, seconds, secure=is_secure, httponly=True, samesite="lax")
    return response
