"""Who is looking, the templates, and what all of them may use."""

from __future__ import annotations

import secrets
import zlib
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._board import advice, markdown, wording
from inbox._board.assets import STATIC
from inbox._board.faults import status_of
from inbox._board.plan import proposed_plan
from inbox._errors import InboxError, InvalidInput, quoted
from inbox._model import CLOSED, PRIORITIES, SYSTEM
from inbox._text.options import MOST_OPTIONS
from inbox._text.safe import line


@dataclass
class Visitor:
    """Whose request this is. Without `may_act` the pages have no forms. `sign_out` is a path to post to."""

    inbox: Inbox
    may_act: bool = True
    sign_out: str | None = None


def link(path: str, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"{path}?{given}" if given else path


def _visible(value: object) -> object:
    """Escape what is invisible in any text that a template prints. `|e` keeps a form's value as it is."""
    return line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=PackageLoader("inbox._board"),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(
    wording.FILTERS,
    advice=advice.for_board,
    sentence=advice.sentence,
    markdown=markdown.body,
    printed=markdown.printed,
    code_spans=markdown.summary,
    highlighted=markdown.highlighted,
    proposed_plan=proposed_plan,
)
_templates.tests["outside_link"] = markdown.is_outside_link
_templates.globals.update(
    link=link,
    nonce=lambda: secrets.token_hex(8),
    STATIC=STATIC,
    CLOSED=CLOSED,
    PRIORITIES=PRIORITIES,
    SYSTEM=SYSTEM,
    STATUSES=wording.STATUS_ORDER,
    LONGEST_TEXT=wording.LONGEST_TEXT,
    MOST_OPTIONS=MOST_OPTIONS,
)


def visitor_of(request: Request) -> Visitor:
    if not hasattr(request.state, "board_visitor"):
        request.state.board_visitor = request.app.state.visitor_of(request)
    visitor: Visitor = request.state.board_visitor
    return visitor


def inbox_of(request: Request) -> Session:
    return Session(visitor_of(request).inbox)


def inbox_tag(request: Request) -> str:
    """Return a short name for the inbox and the visitor, under which a browser keeps what it remembers."""
    inbox = visitor_of(request).inbox
    return format(zlib.crc32(f"{inbox.db} {inbox.agent}".encode(errors="replace")), "x")


def render(request: Request, template: str, status_code: int = 200, **values: Any) -> Response:
    visitor = visitor_of(request)
    frame = {"me": visitor.inbox.agent, "db": visitor.inbox.db, "tag": inbox_tag(request)}
    return _page(template, status_code, may_act=visitor.may_act, sign_out=visitor.sign_out, **frame, **values)


def sign_in_page(action: str, problem: str, advice: str, status_code: int) -> Response:
    """Return a form that posts the field `token` to `action`."""
    return _page("sign_in", status_code, action=action, problem=problem, advice=advice)


def _page(template: str, status_code: int, /, **values: Any) -> Response:
    html = _templates.get_template(f"{template}.html").render(**values)
    return HTMLResponse(html.encode(errors="replace"), status_code)


def whole_number(request: Request, name: str, default: int) -> int:
    """Return a number from the query. Only one whose default is 0 may be 0."""
    given, least = request.query_params.get(name, str(default)), min(default, 1)
    if not (given.isdecimal() and len(given) <= 15 and int(given) >= least):
        raise InvalidInput(f"{name} cannot be {quoted(given)}", f"Use a whole number of {least} or more.")
    return int(given)


def from_script(request: Request) -> bool:
    return request.headers.get("accept") == "application/json"


def refusal(request: Request, error: InboxError, action: str = "", typed: object = None) -> Response:
    """Explain an error without the database. Given an `action`, offer its form with what was `typed`."""
    status_code = status_of(error)
    if from_script(request):
        words = {"message": advice.sentence(error.message), "hint": advice.for_board(error.hint)}
        return JSONResponse({**words, "passes": error._transient or status_code == 401}, status_code)
    return render(request, "error", status_code, needs=None, error=error, action=action, typed=typed)
