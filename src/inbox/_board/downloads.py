"""Agents' bytes, handed over so that no browser takes them for a page."""

from __future__ import annotations

import io
import zipfile
from urllib.parse import quote

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response

from inbox._board.markdown import output
from inbox._board.rendering import from_script, inbox_of, whole_number
from inbox._board.wording import file_name, payload_text
from inbox._wording import size_text

_INERT = {"content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox"}


def artifact(request: Request) -> Response:
    result = inbox_of(request).artifact(request.path_params["artifact"])
    name = file_name(result.artifact)
    content = result.content
    if "zip" in request.query_params:  # browsers save no file under a name that begins with a dot
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            archive.writestr(name, content)
        name, content = f"{name.lstrip('.')}.zip", packed.getvalue()
    disposition = f"attachment; filename*=UTF-8''{quote(name, safe='')}"
    return Response(
        content,
        media_type="application/octet-stream",
        headers={**_INERT, "content-disposition": disposition},
    )


def log(request: Request) -> Response:
    """Return what a thread's commands have printed, unless there is nothing past the position `after`."""
    inbox, thread = inbox_of(request), request.path_params["thread"]
    found = inbox.logs(thread, after=(after := whole_number(request, "after", 0)))
    if after and found.text:
        found = inbox.logs(thread)
    text = (f"[{size_text(found.skipped)} are no longer kept]\n" if found.skipped else "") + found.text
    if from_script(request):
        return JSONResponse({"html": output(text), "position": found.position})
    return PlainTextResponse(text, headers=_INERT)


def check_output(request: Request) -> Response:
    check = inbox_of(request).check_output(request.path_params["check"])
    return PlainTextResponse(check.output or "", headers=_INERT)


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
