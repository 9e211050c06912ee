"""Reading a request's body within limits: JSON, or a form of JSON and artifacts."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator

from starlette.datastructures import UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request
from starlette.types import Message, Receive

from inbox._api import wire
from inbox._errors import InvalidInput
from inbox._model import MAX_ARTIFACT_BYTES, MAX_ARTIFACTS, MAX_PLAN_TASKS
from inbox._server.answers import too_large, with_status
from inbox._wording import size_text

# How long a sender may fall silent in the middle of a body.
STALL_SECONDS = 30.0
_FORM_HINT = "Send the JSON as the part `arguments`, and each file as a part `artifact`."


class Body:
    """Uploads wait in temporary files, which `close` removes."""

    def __init__(self, arguments: bytes, uploads: list[UploadFile]) -> None:
        self.arguments, self.uploads = arguments, uploads

    def close(self) -> None:
        for upload in self.uploads:
            upload.file.close()


async def pieces(request: Request, limit: int) -> AsyncGenerator[bytes]:
    """The body as it arrives. One that declares too great a length is refused before any of it is read."""
    declared, size = request.headers.get("content-length", ""), 0
    stream = request.stream()
    while max(size, int(declared) if declared.isdecimal() else 0) <= limit:
        try:
            async with asyncio.timeout(STALL_SECONDS):
                piece = await anext(stream, None)
        except TimeoutError:
            raise with_status(InvalidInput("the body stopped arriving", "Send it again."), 408) from None
        if piece is None:
            return
        if (size := size + len(piece)) <= limit:
            yield piece
    raise _over(limit, "the request")


async def read_whole(request: Request, limit: int) -> bytes:
    return b"".join([piece async for piece in pieces(request, limit)])


async def within_limits(request: Request) -> Receive:
    """Reads the body of a route that is another application's, and returns a `receive` that repeats it."""
    unsent = [await read_whole(request, wire.MAX_CALL_BYTES)]

    async def receive() -> Message:
        return {"type": "http.request", "body": unsent.pop()} if unsent else await request.receive()

    return receive


async def read_call(request: Request, name: str) -> Body:
    limit = wire.most_bytes(name)
    if not request.headers.get("content-type", "").startswith("multipart/form-data"):
        return Body(await read_whole(request, limit), [])
    parser = MultiPartParser(
        request.headers,
        pieces(request, limit + MAX_ARTIFACTS * MAX_ARTIFACT_BYTES),
        max_files=1 + (MAX_PLAN_TASKS if name == "plan" else MAX_ARTIFACTS),
        max_fields=1,
        max_part_size=limit,
    )
    try:
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise InvalidInput(f"the form cannot be read: {error}", _FORM_HINT) from None
    try:
        uploads = [each for each in form.getlist("artifact") if isinstance(each, UploadFile)]
        arguments = form.get("arguments", "")
        if len(form.multi_items()) != len(uploads) + ("arguments" in form):
            raise InvalidInput("the form has a part that is neither its arguments nor a file", _FORM_HINT)
        if any((upload.size or 0) > MAX_ARTIFACT_BYTES for upload in uploads):
            raise _over(MAX_ARTIFACT_BYTES, "an artifact")
        if isinstance(arguments, str):
            return Body(arguments.encode(), uploads)
        if (arguments.size or 0) > limit:
            raise _over(limit, "the request")
        with arguments.file:
            return Body(await arguments.read(), uploads)
    except BaseException:
        await form.close()
        raise


def _over(limit: int, what: str) -> Exception:
    return too_large(f"{what} is over the limit of {size_text(limit)}", "Split it, or give its URL.")
