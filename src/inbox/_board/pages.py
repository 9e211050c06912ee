"""What each page shows."""

from __future__ import annotations

import re

from starlette.requests import Request
from starlette.responses import Response

from inbox._api.observer import Filter, Observer
from inbox._board.graph import draw
from inbox._board.needs import Needs
from inbox._board.rendering import inbox_of, render
from inbox._board.timeline import Timeline
from inbox._board.wording import LONGEST_TEXT, STATUS_ORDER
from inbox._errors import InvalidInput, quoted
from inbox._model import DEFAULT_LIMIT

_PAGE = 50
_PER_STATUS = 8
_CONTEXT_MESSAGES = 4
_RECENT_EVENTS = 7
_HELD_SHOWN = 4
_MOST_DRAWN = 60


def home(request: Request) -> Response:
    limit = _number(request, "limit", DEFAULT_LIMIT)
    inbox, needs = inbox_of(request), Needs(request, limit)
    asked = {
        item.message_id: inbox.conversation(item.thread_id, _CONTEXT_MESSAGES, LONGEST_TEXT)
        for item in needs.of("question")
    }
    return render(
        request,
        "home",
        needs=needs,
        limit=limit,
        questions=[
            (conversation, question)
            for message_id, conversation in asked.items()
            for question in conversation.open_questions
            if question.message_id == message_id
        ],
        runs=inbox.runs(3),
        events=inbox.recent_events(_RECENT_EVENTS),
    )


def threads(request: Request) -> Response:
    inbox, needs = inbox_of(request), Needs(request)
    chosen = {name: request.query_params.get(name, "").strip() for name in ("q", "run", "agent", "pool")}
    wanted = Filter(
        run=chosen["run"] or None,
        agent=chosen["agent"] or None,
        pool=chosen["pool"] or None,
        text=chosen["q"],
    )
    status, page = request.query_params.get("status", ""), _number(request, "page", 1)
    if status:
        listing = inbox.listing(wanted, [status], _PAGE, (page - 1) * _PAGE)
    else:
        listing = inbox.listing(wanted, STATUS_ORDER, _PER_STATUS)
    return render(
        request,
        "threads",
        needs=needs,
        listing=listing,
        chosen=chosen,
        status=status,
        page=page,
        has_more=listing.counts.get(status, 0) > page * _PAGE,
        names=_names(inbox, "run", "agent", "pool"),
    )


def thread(request: Request) -> Response:
    inbox, needs, last = inbox_of(request), Needs(request), _number(request, "last", _PAGE)
    conversation = inbox.conversation(request.path_params["thread"], last, LONGEST_TEXT)
    return render(
        request,
        "thread",
        needs=needs,
        conversation=conversation,
        last=last,
        relations=inbox.relations(conversation.thread),
        attempts=inbox.attempts(conversation.thread.thread_id),
        names=_names(inbox, "agent", "pool"),
    )


def runs(request: Request) -> Response:
    needs, page = Needs(request), _number(request, "page", 1)
    found = inbox_of(request).runs(_PAGE + 1, (page - 1) * _PAGE)
    return render(request, "runs", needs=needs, runs=found[:_PAGE], page=page, has_more=len(found) > _PAGE)


def run(request: Request) -> Response:
    needs, page = Needs(request), _number(request, "page", 1)
    detail = inbox_of(request).run(request.query_params.get("id", ""), _MOST_DRAWN, _PAGE, (page - 1) * _PAGE)
    return render(
        request,
        "run",
        needs=needs,
        run=detail.run,
        drawn=sum(each.run_id == detail.run.run_id for each in detail.graph),
        graph=draw(detail.graph),
        cannot_start=detail.cannot_start,
        timeline=Timeline(detail.timeline) if detail.timeline else None,
        page=page,
        has_more=detail.has_earlier,
    )


def agents(request: Request) -> Response:
    needs, page = Needs(request), _number(request, "page", 1)
    everyone = sorted(
        needs.status.agents, key=lambda agent: (not agent.holding, _in_counting_order(agent.agent))
    )
    shown = everyone[(page - 1) * _PAGE : page * _PAGE]
    held = inbox_of(request).threads([each for agent in shown for each in agent.holding[:_HELD_SHOWN]])
    by_id = {each.thread_id: each for each in held}
    return render(
        request,
        "agents",
        needs=needs,
        agents=[(agent, [by_id[each] for each in agent.holding[:_HELD_SHOWN]]) for agent in shown],
        page=page,
        has_more=len(everyone) > page * _PAGE,
    )


def new_task(request: Request) -> Response:
    names = _names(inbox_of(request), "run", "agent", "pool")
    return render(request, "new", needs=Needs(request), names=names)


def _in_counting_order(name: str) -> str:
    """Sorts worker-2 before worker-10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), name)


def _names(inbox: Observer, *kinds: str) -> dict[str, list[str]]:
    return {kind: inbox.names(kind) for kind in kinds}


def _number(request: Request, name: str, default: int) -> int:
    given = request.query_params.get(name, str(default))
    if not (given.isdecimal() and len(given) <= 6 and int(given) > 0):
        raise InvalidInput(f"{name} cannot be {quoted(given)}", "Use a whole number from 1 to 999999.")
    return int(given)
