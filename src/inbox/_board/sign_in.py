"""How a browser gets in, at `inbox board` and at `inbox serve` alike.

It trades a one-use address, or a token that is typed into the form, for a session. Its cookie holds the
session alone, since browsers send a cookie to every port of its host.
"""

from __future__ import annotations

import hashlib
import secrets
from abc import ABC, abstractmethod
from functools import partial
from urllib.parse import parse_qs, urlencode

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from inbox._board.advice import sentence
from inbox._board.assets import asset
from inbox._board.faults import status_of
from inbox._board.guard import require_own_page
from inbox._board.rendering import sign_in_page
from inbox._errors import InboxError, Unauthorized

SIGN_IN, SIGN_OUT = "/sign-in", "/sign-out"
SESSION_SECONDS = 30 * 86400
# For an address that is handed straight to a browser.
ADDRESS_SECONDS = 300
MOST_FORM_BYTES = 4096


class SignIn(ABC):
    """Stands before every route. A subclass keeps the keys, by their hashes, each with its owner."""

    # Where to get what the form asks for.
    advice: str

    def __init__(self, pages: ASGIApp) -> None:
        self._pages = pages

    @abstractmethod
    async def _keep(self, digest: str, owner: str, seconds: int) -> None: ...

    @abstractmethod
    async def _owner(self, digest: str, spend: bool = False) -> str | None:
        """The owner of a key that has not expired. Of all who `spend` a key, one gets its owner."""

    @abstractmethod
    async def _admit(self, request: Request, owner: str) -> None:
        """Let the request act as `owner`, or raise."""

    @abstractmethod
    async def _form(self, request: Request) -> bytes:
        """The body, which anyone may have sent."""

    async def _owner_of_token(self, request: Request, token: str) -> str:
        raise Unauthorized("that address is used up, or is not this board's", self.advice)

    def _refusal(self, request: Request, error: InboxError) -> Response:
        status = status_of(error)
        if "text/html" not in request.headers.get("accept", ""):
            return JSONResponse({"message": sentence(error.message), "hint": error.hint}, status)
        is_first_visit = _only_looks(request) and not (
            _cookie(request) in request.cookies or "token" in request.query_params
        )
        problem = "" if is_first_visit and isinstance(error, Unauthorized) else error.message
        action = f"{SIGN_IN}?{urlencode({'next': _wanted(request)})}"
        return sign_in_page(action, problem, self.advice, status)

    async def new_address(self, owner: str, seconds: int = ADDRESS_SECONDS) -> str:
        """A path that signs one browser in."""
        key = secrets.token_urlsafe(24)
        await self._keep(_digest("address", key), owner, seconds)
        return f"/?token={key}"

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self._intercept(request)
        except InboxError as error:
            response = self._refusal(request, error)
        await (response or self._pages)(scope, receive, send)

    async def _intercept(self, request: Request) -> Response | None:
        path, only_looks = request.scope["path"], _only_looks(request)
        if not only_looks or "origin" in request.headers:
            require_own_page(request)
        if only_looks and (file := asset(path)):
            return file
        session = _digest("session", request.cookies.get(_cookie(request), ""))
        if path == SIGN_OUT and not only_looks:
            await self._owner(session, spend=True)
            return _with_session(request, "", 0)
        if path == SIGN_IN and not only_looks:
            typed = parse_qs((await self._form(request)).decode(errors="replace")).get("token", [""])[0]
            key = typed.rpartition("token=")[2].strip()
            owner = await self._owner(_digest("address", key), spend=True)
            return await self._begin(request, owner or await self._owner_of_token(request, key), session)
        # A link's preview asks with HEAD, and must not use the address up.
        key = request.query_params.get("token", "") if request.method == "GET" else ""
        if key and (owner := await self._owner(_digest("address", key), spend=True)):
            return await self._begin(request, owner, session)
        request.state.check_session = partial(self._check, request, session)
        await request.state.check_session()
        return RedirectResponse(_wanted(request), 303) if key or path == SIGN_IN else None

    async def _check(self, request: Request, session: str) -> None:
        if _cookie(request) not in request.cookies or not (owner := await self._owner(session)):
            was_address = "token" in request.query_params
            problem = "that address is used up, or has expired" if was_address else "you are signed out"
            raise Unauthorized(problem, "Sign in again.")
        await self._admit(request, owner)

    async def _begin(self, request: Request, owner: str, earlier: str) -> Response:
        await self._admit(request, owner)
        await self._owner(earlier, spend=True)
        key = secrets.token_urlsafe(32)
        await self._keep(_digest("session", key), owner, SESSION_SECONDS)
        return _with_session(request, key, SESSION_SECONDS)


def _digest(kind: str, key: str) -> str:
    return hashlib.sha256(f"{kind} {key}".encode(errors="replace")).hexdigest()


def _only_looks(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


def _wanted(request: Request) -> str:
    """The page to go to once signed in. It is always one of this board's."""
    path = request.scope["path"]
    if path == SIGN_IN:
        wanted = request.query_params.get("next", "")
    elif _only_looks(request):
        query = urlencode([each for each in request.query_params.multi_items() if each[0] != "token"])
        wanted = f"{path}?{query}" if query else path
    else:
        wanted = ""
    # Two slashes would name another host. The redirect escapes backslashes and white space.
    return "/" + wanted.lstrip("/")


def _cookie(request: Request) -> str:
    """Browsers share cookies between ports, so each board names its own."""
    port = request.headers.get("host", "").rpartition(":")[2]
    return f"inbox_session_{port}" if port.isdecimal() else "inbox_session"


def _with_session(request: Request, key: str, seconds: int) -> Response:
    response = RedirectResponse(_wanted(request), 303)
    is_secure = request.scope["scheme"] == "https" or (
        request.headers.get("origin") or request.headers.get("x-forwarded-proto", "")
    ).startswith("https")
    response.set_cookie(_cookie(request), key, seconds, secure=is_secure, httponly=True, samesite="lax")
    # An earlier release kept the token itself under this name.
    if (old := _cookie(request).replace("session", "token")) in request.cookies:
        response.delete_cookie(old)
    return response
