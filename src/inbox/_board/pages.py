"""What each page shows."""

from __future__ import annotations

import re
from collections import Counter
from functools import partial
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from inbox._api.records import Conversation
from inbox._api.session import Session
from inbox._board.diff import LINES_ON_A_PAGE, Diff, lines_on_a_card, read_diff
from inbox._board.drafts import outdated_drafts
from inbox._board.graph import draw
from inbox._board.needs import Needs
from inbox._board.rendering import inbox_of, render, whole_number
from inbox._board.timeline import Timeline
from inbox._board.wording import LONGEST_TEXT, STATUS_ORDER
from inbox._errors import NotFound
from inbox._model import DEFAULT_LIMIT, Thread

_PAGE = 50
_PER_STATUS = 8
_CONTEXT_MESSAGES = 4
_RECENT_EVENTS = 7
_MOST_DRAWN = 60
_BRANCHES = 5
_MOST_REPORTED = 200


def home(request: Request) -> Response:
    limit = whole_number(request, "limit", DEFAULT_LIMIT)
    inbox, needs = inbox_of(request), Needs(request, limit)
    waiting = {each.message_id or "": each.thread_id for each in needs.of("question") + needs.of("review")}
    # A card that the page already shows stays, even when newer ones would crowd it out.
    on_page = request.query_params.getlist("card") + request.query_params.getlist("draft")
    waiting |= inbox.board_still_open(re.findall(r"msg_[a-z0-9]+", " ".join(on_page)))
    conversations = {
        thread_id: inbox.board_conversation(thread_id, _CONTEXT_MESSAGES, LONGEST_TEXT)
        for thread_id in set(waiting.values())
    }
    return render(
        request,
        "home",
        needs=needs,
        limit=limit,
        questions=[
            (conversations[thread_id], question)
            for message_id, thread_id in waiting.items()
            for question in conversations[thread_id].open_questions
            if question.message_id == message_id
        ],
        reviews=[
            conversation
            for message_id, thread_id in waiting.items()
            if (conversation := conversations[thread_id]).hand_in
            and conversation.hand_in.message.message_id == message_id
        ],
        diff_of=partial(_diff_of, request, most_lines=lines_on_a_card(len(needs.of("review")))),
        drafts=outdated_drafts(request),
        runs=inbox.board_runs(3),
        activity=inbox.board_activity(_RECENT_EVENTS),
    )


def threads(request: Request) -> Response:
    inbox, needs = inbox_of(request), Needs(request)
    chosen = {name: request.query_params.get(name, "").strip() for name in ("q", "run", "agent", "pool")}
    wanted = {"text" if name == "q" else name: value or None for name, value in chosen.items()}
    status, page = request.query_params.get("status", ""), whole_number(request, "page", 1)
    if status:
        listing = inbox.board_listing([status], _PAGE, (page - 1) * _PAGE, **wanted)
    else:
        listing = inbox.board_listing(list(STATUS_ORDER), _PER_STATUS, 0, **wanted)
    groups: dict[str, list[Thread]] = {name: [] for name in ("named", *STATUS_ORDER)}
    for each in listing.threads:
        groups["named" if each.thread_id in listing.named else each.status].append(each)
    return render(
        request,
        "threads",
        needs=needs,
        listing=listing,
        groups=groups,
        matches={each.thread_id: each for each in listing.matches},
        chosen=chosen,
        status=status,
        page=page,
        has_more=listing.counts.get(status, 0) > page * _PAGE,
        names=_names(inbox, "run", "agent", "pool"),
    )


def thread(request: Request) -> Response:
    inbox, needs, last = inbox_of(request), Needs(request), whole_number(request, "last", _PAGE)
    found = request.query_params.get("message") or None
    conversation = inbox.board_conversation(request.path_params["thread"], last, LONGEST_TEXT, found)
    thread_id = conversation.thread.thread_id
    return render(
        request,
        "thread",
        needs=needs,
        conversation=conversation,
        last=last,
        diff_of=partial(_diff_of, request, most_lines=lines_on_a_card(1)),
        relations=inbox.board_relations(thread_id),
        drafts=outdated_drafts(request, thread_id),
        names=_names(inbox, "agent", "pool"),
    )


def diff(request: Request) -> Response:
    inbox, needs = inbox_of(request), Needs(request)
    conversation = inbox.board_conversation(request.path_params["thread"], 1, 1)
    thread, since_review = conversation.thread, request.query_params.get("since") == "review"
    return render(
        request,
        "diff",
        needs=needs,
        conversation=conversation,
        diff=_diff_of(request, conversation, thread.commit, LINES_ON_A_PAGE, since_review),
        since_review=since_review,
        drafts=[each for each in outdated_drafts(request, thread.thread_id) if each.action == "review"],
    )


def runs(request: Request) -> Response:
    needs, page = Needs(request), whole_number(request, "page", 1)
    found = inbox_of(request).board_runs(_PAGE + 1, (page - 1) * _PAGE)
    return render(request, "runs", needs=needs, runs=found[:_PAGE], page=page, has_more=len(found) > _PAGE)


def run(request: Request) -> Response:
    needs, page = Needs(request), whole_number(request, "page", 1)
    detail = inbox_of(request).board_run(
        request.query_params.get("id", ""), _MOST_DRAWN, _PAGE, (page - 1) * _PAGE
    )
    return render(
        request,
        "run",
        needs=needs,
        run=detail.run,
        detail=detail,
        report=inbox_of(request).report(run=detail.run.run_id, limit=_MOST_REPORTED),
        drawn=Counter(each.status for each in detail.graph if each.run_id == detail.run.run_id),
        graph=draw(detail.graph, detail.dependents),
        threads={each.thread_id: each for each in detail.worked_on},
        timeline=Timeline(detail.timeline) if detail.timeline else None,
        page=page,
    )


def landing(request: Request) -> Response:
    needs, page = Needs(request), whole_number(request, "page", 1)
    found = inbox_of(request).board_landings(_BRANCHES + 1, (page - 1) * _BRANCHES)
    has_more = len(found) > _BRANCHES
    return render(request, "landing", needs=needs, landings=found[:_BRANCHES], page=page, has_more=has_more)


def checks(request: Request) -> Response:
    needs, limit = Needs(request), whole_number(request, "limit", _PAGE)
    chosen = {name: request.query_params.get(name) or None for name in ("run", "branch")}
    found = inbox_of(request).board_checks(limit + 1, chosen["run"], chosen["branch"])
    return render(request, "checks", needs=needs, checks=found, chosen=chosen, limit=limit)


def check(request: Request) -> Response:
    inbox, needs = inbox_of(request), Needs(request)
    found = inbox.check_output(request.path_params["check"])
    return render(request, "check", needs=needs, check=found, judged=inbox.board_judged(found.check_id))


def red(request: Request) -> Response:
    """Lead to the check that a branch last failed by itself."""
    found = inbox_of(request).board_checks(1, branch=request.query_params.get("branch"), is_red=True)
    if not found:
        raise NotFound("no failed check of that branch is kept", "See the Landing page.")
    return RedirectResponse(f"/checks/{quote(found[0].check_id)}", 303)


def agents(request: Request) -> Response:
    needs, page = Needs(request), whole_number(request, "page", 1)
    found = inbox_of(request).board_agents(_PAGE + 1, (page - 1) * _PAGE)
    return render(
        request, "agents", needs=needs, agents=found[:_PAGE], page=page, has_more=len(found) > _PAGE
    )


def new_task(request: Request) -> Response:
    names = _names(inbox_of(request), "run", "agent", "pool")
    return render(request, "new", needs=Needs(request), names=names)


def _diff_of(
    request: Request, under: Conversation, name: str | None, most_lines: int, since_review: bool = False
) -> Diff | None:
    """Make a diff, unless the page that asks for this update already has it under `name`."""
    is_known = f"diff-{name}" in request.query_params.getlist("has")
    return None if is_known else read_diff(inbox_of(request), under, most_lines, since_review)


def _names(inbox: Session, *kinds: str) -> dict[str, object]:
    return {kind: inbox.board_names(kind) for kind in kinds}
