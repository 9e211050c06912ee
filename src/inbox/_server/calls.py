"""The route of inbox's own client: any call of the door, with retries and confirmed delivery.

The answer is lines of JSON. A call that waits says so at once, and then sends an empty line now and then.
"""

from __future__ import annotations

import asyncio
import json
from concurrent.futures import Executor
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inbox._access import context
from inbox._access.gate import Gate
from inbox._access.line import Served
from inbox._access.rights import right_to
from inbox._api import wire
from inbox._board.faults import as_refusal, status_of
from inbox._errors import InboxError, InvalidInput, NoMatchingWork
from inbox._input import values
from inbox._input.caller import Caller
from inbox._input.files import Attachment
from inbox._model import MAX_ARTIFACTS, ClaimResult
from inbox._server import answers
from inbox._server.bodies import Body, read_call
from inbox._server.records import parse_call

_LINES = "application/x-ndjson"
_STREAM_HEADERS = [
    (name.encode(), value.encode())
    # nginx would otherwise hold the lines back.
    for name, value in {**answers.HEADERS, "content-type": _LINES, "x-accel-buffering": "no"}.items()
]
_HUNG_UP = b"hung up"


class CallRoute:
    def __init__(self, gate: Gate, threads: Executor) -> None:
        self._gate, self._threads = gate, threads

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        name = scope["path_params"]["name"]
        request = Request(scope, receive)
        if (version := request.headers.get(wire.VERSION_HEADER, "1")) != wire.VERSION:
            await _other_version(version)(scope, receive, send)
            return
        right_to(scope["identity"], name)  # before the body, which may be large
        call = _Call(self._gate, scope, name, await read_call(request, name))
        self._threads.submit(call.run)
        said = await call.said.get()
        if isinstance(said, Response):
            await said(scope, receive, send)
        elif await call.stream(said, receive, send) and call.claim:
            self._threads.submit(call.hand_back)


def _other_version(version: str) -> Response:
    """Later clients read only the header. The body is for version 1, which compared none."""
    error = {**vars(wire.version_mismatch(version, wire.VERSION)), "$": "inbox._errors:InvalidInput"}
    return Response(json.dumps({"error": error}) + "\n", 400, answers.HEADERS, _LINES)


class _Call:
    def __init__(self, gate: Gate, scope: Scope, name: str, body: Body) -> None:
        self._gate, self._identity, self._name, self._body = gate, scope["identity"], name, body
        self._loop = asyncio.get_running_loop()
        self._line: Served | None = None
        # Lines for a client that waits, and at last the answer.
        self.said: asyncio.Queue[bytes | Response] = asyncio.Queue()
        self.claim: ClaimResult | None = None

    def _say(self, said: bytes | Response) -> None:
        with suppress(RuntimeError):  # the loop has ended
            self._loop.call_soon_threadsafe(self.said.put_nowait, said)

    def run(self) -> None:
        try:
            response = self._response(self._outcome())
        except Exception as fault:
            response = answers.refusal(wire.CALL_PATH, as_refusal(fault))
        self._say(response)

    def _outcome(self) -> Any:
        try:
            line, keywords, request = self._prepared()
        except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
            hint = "Run the same release of inbox here as on the server."
            raise InvalidInput(f"the call cannot be read: {error!r:.200}", hint) from None
        finally:
            self._body.close()
            del self._body
        try:
            return line.call(self._name, keywords, request)
        except InboxError as error:
            return error

    def _prepared(self) -> tuple[Served, dict[str, Any], context.Request]:
        sent = parse_call(self._body)
        about, keywords = sent["about"], {**sent["arguments"]}
        attachments = keywords.get("attachments", [])
        if not isinstance(attachments, list) or not all(isinstance(each, Attachment) for each in attachments):
            raise TypeError("attachments")
        if len(attachments) > MAX_ARTIFACTS and self._name != "plan":
            raise ValueError(f"a message takes {MAX_ARTIFACTS} artifacts at most")
        lease = about.get("lease") or None
        caller = Caller(
            values.optional_name(about.get("agent"), "agent"),
            budget=None if about.get("budget") is None else values.count(about["budget"], "the budget"),
            lease=lease and (values.label(lease[0], "thread"), values.label(lease[1], "lease_token")),
        )
        self._line = line = self._gate.line(self._identity, caller, True, bool(about.get("anonymous")))
        if about.get("progress"):
            line.report_progress(lambda *figures: self._say(wire.dumps({"progress": figures})))
        request = context.Request()
        request.id = values.label(about["id"], "the call's id")
        request.on_sleep = lambda *figures: self._say(wire.dumps({"waiting": figures}))
        if resumed := about.get("resumed"):
            request.resumed = (
                values.count(resumed[0], "after_event", 0, 2**63 - 1),
                values.timeout(resumed[1]),
            )
        return line, keywords, request

    def _response(self, outcome: Any) -> Response:
        assert self._line is not None
        if isinstance(outcome, NoMatchingWork) and self._line.stopped:
            # No answer at all, so that the client carries on with whichever server is there next.
            return Response(b"", 503, answers.HEADERS, _LINES)
        if answers.is_download(outcome):
            content = vars(outcome).pop("content")
            return answers.download(content, {wire.RESULT_HEADER: wire.dumps({"result": outcome}).hex()})
        is_error = isinstance(outcome, InboxError)
        answer = self._line.answer(self._name, outcome)
        if isinstance(outcome, ClaimResult):
            self.claim = outcome
            answer["confirm"] = [outcome.thread.thread_id, outcome.lease.lease_token]
        status = status_of(outcome) if is_error else 200
        return Response(wire.dumps(answer) + b"\n", status, answers.headers_for(status), _LINES)

    async def stream(self, said: bytes | Response, receive: Receive, send: Send) -> bool:
        """Passes on what the call says until it has its answer. Returns True if the client has gone."""
        assert self._line is not None
        hang_up = asyncio.ensure_future(receive())
        hang_up.add_done_callback(lambda _: self.said.put_nowait(_HUNG_UP))
        try:
            await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
            while not isinstance(said, Response):
                if said is _HUNG_UP:
                    self._line.stop()
                else:
                    await send({"type": "http.response.body", "body": said + b"\n", "more_body": True})
                heartbeat = self._loop.call_later(wire.HEARTBEAT_SECONDS, self.said.put_nowait, b"")
                said = await self.said.get()
                heartbeat.cancel()
            has_gone = hang_up.done()
            await send({"type": "http.response.body", "body": said.body})
            return has_gone
        finally:
            hang_up.cancel()

    def hand_back(self) -> None:
        assert self.claim is not None
        lease = self.claim.lease
        with suppress(InboxError):  # the server's rounds will get to it
            self._gate.hand_back(lease.agent, self.claim.thread.thread_id, lease.lease_token)
