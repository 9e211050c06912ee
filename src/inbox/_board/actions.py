"""What the forms do. Each makes one change to the inbox."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from inbox._api.session import Session
from inbox._board.advice import sentence
from inbox._board.rendering import from_script, inbox_of, refusal
from inbox._errors import InboxError, InvalidInput, InvalidState
from inbox._model import MAX_BODY_BYTES, MessageResult
from inbox._text.safe import line

# Room for the longest body when every byte of it is percent-encoded.
_LONGEST_FIELD = 4 * MAX_BODY_BYTES
_LONGEST_SUMMARY = 200


class Typed(dict[str, str]):
    """A form's fields. One that was not sent is empty."""

    def __missing__(self, name: str) -> str:
        return ""

    def optional(self, name: str) -> str | None:
        return self[name].strip() or None

    def destination(self) -> dict[str, Any]:
        return {"pool" if self["kind"] == "pool" else "to": self.optional("name")}

    def content(self, required: bool = False) -> dict[str, Any]:
        text = self["option"] or self["text"]
        if self["option"] and self.optional("text"):
            text += f"\n\n{self['text']}"
        if required and not text.strip():
            raise InvalidInput("there is nothing to send", "Type a message first.")
        is_brief = "\n" not in text.strip() and len(text) <= _LONGEST_SUMMARY
        words = {"summary": text.strip()} if is_brief else {"body": text}
        return {**words, "idempotency_key": self.key()}

    def key(self) -> str | None:
        """The same form with the same text is sent once, even if it has come to offer another action."""
        if not self["nonce"]:
            return None
        said = {name: value for name, value in self.items() if value and name not in ("question", "commit")}
        return "board-" + hashlib.sha256(json.dumps(said, sort_keys=True).encode()).hexdigest()[:32]


def _send(inbox: Session, typed: Typed) -> MessageResult:
    return inbox.send(
        **typed.destination(),
        subject=typed.optional("subject"),
        body=typed["text"],
        priority=typed.optional("priority"),
        run=typed.optional("run"),
        depends_on=typed["depends_on"].split() or None,
        idempotency_key=typed.key(),
    )


def _reply(inbox: Session, typed: Typed) -> MessageResult:
    return inbox.reply(typed["thread"], in_reply_to=typed["question"], **typed.content(required=True))


def _instruct(inbox: Session, typed: Typed) -> MessageResult:
    return inbox.send(thread=typed["thread"], **typed.content(required=True))


def _cancel(inbox: Session, typed: Typed) -> MessageResult:
    return inbox.cancel(typed["thread"], **typed.content())


def _reassign(inbox: Session, typed: Typed) -> MessageResult:
    return inbox.reassign(typed["thread"], **typed.destination(), **typed.content())


def _reopen(inbox: Session, typed: Typed) -> MessageResult:
    if typed["kind"] == "pool" and not typed.optional("name"):
        pool = inbox.board_conversation(typed["thread"], 1, 1).work_pool
        if pool is None:
            raise InvalidInput("this thread was in no pool before", "Type a pool's name, or choose Agent.")
        return inbox.reopen(typed["thread"], pool=pool, **typed.content())
    return inbox.reopen(typed["thread"], **typed.destination(), **typed.content())


def _review(inbox: Session, typed: Typed) -> MessageResult:
    # A later hand-in may have the same commit, or none, so only its message tells it apart.
    if not inbox.board_still_open([typed["question"]]):
        raise InvalidState("that work no longer waits for a verdict", "Look at the thread as it is now.")
    commit = typed.optional("commit")
    if typed["verdict"] == "approve":
        return inbox.approve(typed["thread"], commit=commit, **typed.content())
    if not typed.optional("text"):
        raise InvalidInput("the worker needs to know what to change", "Type your remarks first.")
    return inbox.reject(typed["thread"], commit=commit, **typed.content())


_ACTIONS: dict[str, tuple[Callable[[Session, Typed], MessageResult], str]] = {
    "send": (_send, "Task sent to {}."),
    "reply": (_reply, "Answer sent to {}."),
    "instruct": (_instruct, "Instruction sent to {}."),
    "cancel": (_cancel, "Thread cancelled."),
    "reassign": (_reassign, "Reassigned to {}."),
    "reopen": (_reopen, "Reopened for {}."),
    "review": (_review, "Sent back to {}."),
}


async def act(request: Request) -> Response:
    action = request.path_params["action"]
    if action not in (*_ACTIONS, "revert"):
        raise HTTPException(404)
    async with request.form(max_files=0, max_part_size=_LONGEST_FIELD) as form:
        # Browsers send every line break as CR LF.
        typed = Typed({name: str(value).replace("\r\n", "\n") for name, value in form.items()})
    try:
        return await run_in_threadpool(_perform, request, action, typed)
    except InboxError as error:
        return refusal(request, error, action, typed)


def _perform(request: Request, action: str, typed: Typed) -> Response:
    if action == "revert":
        return _revert(request, typed)
    inbox, key = inbox_of(request), typed.key()
    if key and (earlier := inbox.board_already_sent(key)):
        notice = "This had already arrived, so it was not sent again."
        return accepted(request, notice, f"/threads/{earlier.thread_id}")
    perform, report = _ACTIONS[action]
    result = perform(inbox, typed)
    if typed["verdict"] == "approve":
        report = "Approved."
    elif result.thread.status == "failed":
        report = "Sent back. That was its last round, so the thread has failed."
    notice = line(report.format(result.message.to_agent or f"the pool {result.thread.pool}"))
    warnings = [sentence(warning.message) for warning in result.warnings]
    return accepted(request, notice, f"/threads/{result.thread.thread_id}", warnings)


def _revert(request: Request, typed: Typed) -> Response:
    """It needs no key: a second one is refused."""
    result = inbox_of(request).revert(typed["thread"], reason=typed.optional("text"))
    dependents = {
        "These depend on it, and stay on the branch": result.landed_dependents,
        "These depend on it, and are under way": result.started_dependents,
        "These waited for it, and are cancelled": result.cancelled,
    }
    warnings = [
        f"{words}: {line(', '.join(each.key or each.subject for each in some), _LONGEST_SUMMARY)}."
        for words, some in dependents.items()
        if some
    ]
    return accepted(request, "The revert waits to land.", f"/threads/{typed['thread']}", warnings)


def accepted(request: Request, notice: str, location: str, warnings: Sequence[str] = ()) -> Response:
    if from_script(request):
        return JSONResponse({"notice": notice, "warnings": warnings, "location": location})
    return RedirectResponse(location, 303)
