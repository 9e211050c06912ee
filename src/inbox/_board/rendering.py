"""Templates, and what all of them may use."""

from __future__ import annotations

import secrets
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from inbox._api.observer import Observer
from inbox._board import markdown, wording
from inbox._errors import InboxError
from inbox._model import CLOSED, PRIORITIES, SYSTEM
from inbox._text.safe import line

_HTTP_STATUS = {"invalid_input": 400, "not_found": 404, "storage_busy": 503, "storage_error": 503}


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


_templates = Environment(
    loader=PackageLoader("inbox._board"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    wording.FILTERS,
    line=line,
    markdown=markdown.body,
    code_spans=markdown.summary,
    highlighted=markdown.highlighted,
)
_templates.tests["outside_link"] = markdown.is_outside_link
_templates.globals.update(
    link=link,
    nonce=lambda: secrets.token_hex(8),
    CLOSED=CLOSED,
    PRIORITIES=PRIORITIES,
    SYSTEM=SYSTEM,
    STATUSES=wording.STATUS_ORDER,
    LONGEST_TEXT=wording.LONGEST_TEXT,
)


def inbox_of(request: Request) -> Observer:
    inbox: Observer = request.app.state.inbox
    return inbox


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> Response:
    inbox = inbox_of(request)
    html = _templates.get_template(f"{template}.html").render(me=inbox.agent, db=inbox.db, **values)
    return HTMLResponse(html.encode(errors="replace"), status_code)


def from_script(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def refusal(request: Request, error: InboxError, action: str = "", typed: object = None) -> Response:
    """Needs no database. Given an `action`, the page offers its form again with what was `typed`."""
    status_code = _HTTP_STATUS.get(error.code, 500 if error.code == "internal_error" else 409)
    if from_script(request):
        return JSONResponse({"message": wording.sentence(error.message), "hint": error.hint}, status_code)
    return render(request, "error", status_code, needs=None, error=error, action=action, typed=typed)
