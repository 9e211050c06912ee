"""The board's sign-in on a server. A session belongs to a token, and is kept where every server finds it."""

from __future__ import annotations

from functools import partial

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inbox._access.gate import Gate
from inbox._access.identity import Identity
from inbox._access.line import ServedSession
from inbox._access.rights import forbidden
from inbox._board.app import make_app
from inbox._board.assets import asset
from inbox._board.guard import require_own_page
from inbox._board.live import Pulse
from inbox._board.rendering import Visitor
from inbox._board.sign_in import MOST_FORM_BYTES, SIGN_IN, SIGN_OUT, SignIn
from inbox._server import answers
from inbox._server.bodies import read_whole, within_limits
from inbox._server.guard import Guard, bearer_token


class SignedInBoard(SignIn):
    """A key's owner is the hash of a token."""

    advice = "Whoever runs this server makes a token with `inbox token NAME --role leader`."

    def __init__(self, gate: Gate, guard: Guard, pulse: Pulse) -> None:
        super().__init__(self._show)
        self._gate, self._guard = gate, guard
        self._app = make_app(self._visitor, pulse)

    def _visitor(self, request: Request) -> Visitor:
        identity: Identity = request.scope["identity"]
        inbox = ServedSession(self._gate.line(identity))
        return Visitor(inbox, may_act=identity.role != "viewer", sign_out=SIGN_OUT)

    async def _show(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["method"] == "POST":
            receive = await within_limits(Request(scope, receive))
        await self._app(scope, receive, send)

    async def _intercept(self, request: Request) -> Response | None:
        """A program, or a proxy, may send a token with each request. No site can make a browser do that."""
        if not (token := bearer_token(request.scope)) or asset(request.scope["path"]):
            return await super()._intercept(request)
        if "origin" in request.headers:
            require_own_page(request)
        owner = await self._owner_of_token(request, token)
        request.state.check_session = partial(self._admit, request, owner)
        await request.state.check_session()
        if (request.method, request.scope["path"]) == ("POST", SIGN_IN):
            return answers.envelope(
                SIGN_IN, {"ok": True, "data": {"path": await self.new_address(owner)}}, []
            )
        return None

    async def _keep(self, digest: str, owner: str, seconds: int) -> None:
        await run_in_threadpool(self._gate.keep_sign_in, digest, owner, seconds)

    async def _owner(self, digest: str, spend: bool = False) -> str | None:
        return await run_in_threadpool(self._gate.signed_in, digest, spend)

    async def _owner_of_token(self, request: Request, token: str) -> str:
        return (await self._guard.identify(request.scope, token)).hash

    async def _admit(self, request: Request, owner: str) -> None:
        identity = request.scope["identity"] = await run_in_threadpool(self._gate.identity_of, owner)
        if not identity.sees_everything:
            raise forbidden(identity, "use the board", "Sign in as a leader, a viewer or an admin.")

    async def _form(self, request: Request) -> bytes:
        return await read_whole(request, MOST_FORM_BYTES)
