"""Refusals and artifacts as HTTP responses."""

from __future__ import annotations

import json
import os
from collections.abc import AsyncIterator
from io import BytesIO
from typing import IO, Any

from starlette.responses import JSONResponse, Response, StreamingResponse

from inbox._api import wire
from inbox._board.faults import status_of
from inbox._errors import InboxError, InvalidInput, StorageError, Unauthorized, quoted
from inbox._model import Notice, Result

HEADERS = {
    wire.VERSION_HEADER: wire.VERSION,
    "cache-control": "no-store",
    "x-content-type-options": "nosniff",
}
_PIECE = 1 << 18


def with_status(error: InboxError, status: int) -> InboxError:
    """Gives the error an HTTP status that says more than its code does."""
    error.details["http_status"] = status
    return error


def too_large(what: str, hint: str) -> InboxError:
    return with_status(InvalidInput(what, hint), 413)


def wrong_method(path: str, allowed: str) -> InboxError:
    return with_status(
        InvalidInput(f"{quoted(path)} takes only {allowed}", "Use that method.", {"allow": allowed}), 405
    )


def too_many_failures() -> InboxError:
    hint = "Wait a minute, and get a valid token: inbox token NAME --role ROLE"
    return with_status(Unauthorized("too many bad tokens came from this address", hint), 429)


def shutting_down() -> InboxError:
    return StorageError("the server is shutting down", "Make the same call again in a moment.")


def headers_for(status: int) -> dict[str, str]:
    extra = {401: {"www-authenticate": "Bearer"}, 429: {"retry-after": "60"}}
    return {**HEADERS, **extra.get(status, {})}


def refusal(path: str, error: InboxError) -> Response:
    """In the form that the route's caller reads."""
    status = status_of(error)
    if path.startswith(wire.CALL_PATH):
        return Response(
            wire.dumps({"error": error}) + b"\n", status, headers_for(status), "application/x-ndjson"
        )
    response = envelope(path, {"ok": False, "error": error.to_dict()}, error.warnings, status)
    if status == 405:
        response.headers["allow"] = error.details["allow"]
    return response


def envelope(path: str, outcome: dict[str, Any], warnings: list[Notice], status: int = 200) -> Response:
    """The JSON answer of the command line."""
    body = {"ok": outcome["ok"], "command": path.rpartition("/")[2], **outcome}
    if warnings:
        body["warnings"] = [each.to_dict() for each in warnings]
    return _Json(body, status, headers_for(status))


class _Json(JSONResponse):
    def render(self, content: Any) -> bytes:
        return json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode(
            errors="backslashreplace"
        )


def is_download(outcome: object) -> bool:
    return isinstance(outcome, Result) and "content" in vars(outcome)


def download(content: bytes | IO[bytes], headers: dict[str, str]) -> Response:
    file = BytesIO(content) if isinstance(content, bytes) else content
    size = file.seek(0, os.SEEK_END)

    async def pieces() -> AsyncIterator[bytes]:
        with file:
            file.seek(0)
            while piece := file.read(_PIECE):
                yield piece

    headers = {**HEADERS, **headers, "content-length": str(size), "content-disposition": "attachment"}
    return StreamingResponse(pieces(), headers=headers, media_type="application/octet-stream")
