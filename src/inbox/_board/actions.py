"""What the forms do. Each is one call of `Inbox`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response

from inbox._api.inbox import Inbox
from inbox._board.rendering import from_script, inbox_of, refusal
from inbox._board.wording import sentence
from inbox._errors import InboxError, InvalidInput
from inbox._model import MAX_BODY_BYTES, MessageResult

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
        """The same form with the same text is sent once, however often it is submitted."""
        if not self["nonce"]:
            return None
        return "board-" + hashlib.sha256(json.dumps(self, sort_keys=True).encode()).hexdigest()[:32]


def _send(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.send(
        **typed.destination(),
        subject=typed.optional("subject"),
        body=typed["text"],
        priority=typed.optional("priority"),
        run=typed.optional("run"),
        depends_on=typed["depends_on"].split() or None,
        idempotency_key=typed.key(),
    )


def _reply(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.reply(typed["thread"], in_reply_to=typed["question"], **typed.content(required=True))


def _instruct(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.send(thread=typed["thread"], **typed.content(required=True))


def _cancel(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.cancel(typed["thread"], **typed.content())


def _reassign(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.reassign(typed["thread"], **typed.destination(), **typed.content())


def _reopen(inbox: Inbox, typed: Typed) -> MessageResult:
    return inbox.reopen(typed["thread"], **typed.destination(), **typed.content())


_ACTIONS: dict[str, tuple[Callable[[Inbox, Typed], MessageResult], str]] = {
    "send": (_send, "Task sent to {}."),
    "reply": (_reply, "Answer sent to {}."),
    "instruct": (_instruct, "Instruction sent to {}."),
    "cancel": (_cancel, "Thread cancelled."),
    "reassign": (_reassign, "Reassigned to {}."),
    "reopen": (_reopen, "Reopened for {}."),
}


async def act(request: Request) -> Response:
    action = request.path_params["action"]
    if action not in _ACTIONS:
        raise HTTPException(404)
    perform, report = _ACTIONS[action]
    async with request.form(max_files=0, max_part_size=_LONGEST_FIELD) as form:
        # Browsers send every line break as CR LF.
        typed = Typed({name: str(value).replace("\r\n", "\n") for name, value in form.items()})
    try:
        result = await run_in_threadpool(perform, inbox_of(request), typed)
    except InboxError as error:
        return refusal(request, error, action, typed)
    notice = report.format(result.message.to_agent or f"the pool {result.thread.pool}")
    warnings = [sentence(warning.message) for warning in result.warnings]
    return accepted(request, notice, f"/threads/{result.thread.thread_id}", warnings)


def accepted(request: Request, notice: str, location: str, warnings: Sequence[str] = ()) -> Response:
    if from_script(request):
        return JSONResponse({"notice": notice, "warnings": warnings, "location": location})
    return RedirectResponse(location, 303)
