"""Agents' bytes, handed over so that no browser takes them for a page."""

from __future__ import annotations

import re
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from inbox._board.rendering import inbox_of
from inbox._board.wording import payload_text
from inbox._text.safe import line

_INERT = {"content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox"}


def artifact(request: Request) -> Response:
    result = inbox_of(request).artifact(request.path_params["artifact"])
    name = (
        line(re.split(r"[/\\]", result.artifact.path)[-1]).lstrip(" -").rstrip(". ")
        or result.artifact.artifact_id
    )
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(
        result.content,
        media_type="application/octet-stream",
        headers={**_INERT, "content-disposition": disposition},
    )


def message_part(request: Request) -> Response:
    """Return all of a body or a payload as plain text."""
    where = request.path_params
    if where["part"] not in ("body", "payload"):
        raise HTTPException(404)
    message = inbox_of(request).show(where["thread"], message=where["message"]).messages[0]
    return PlainTextResponse(
        (message.body or message.summary) if where["part"] == "body" else payload_text(message),
        headers=_INERT,
    )
