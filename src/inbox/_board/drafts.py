"""Drafts whose form has left the page. The browser names the forms in which it keeps text."""

from __future__ import annotations

import re
from dataclasses import dataclass

from starlette.requests import Request

from inbox._api.records import Conversation
from inbox._board.rendering import inbox_of
from inbox._errors import NotFound
from inbox._model import CLOSED, Message

# The action, the thread and, for an answer or a verdict, the message that it is about.
_FORM_ID = re.compile(
    r"(reply|review|instruct|reassign|cancel|reopen|revert)-(thr_[a-z0-9]+)(?:-(msg_[a-z0-9]+))?"
)
_MOST_DRAFTS = 100


@dataclass
class Draft:
    form_id: str
    action: str
    thread_id: str
    message_id: str | None
    conversation: Conversation | None  # None once the thread has been pruned

    @property
    def is_outdated(self) -> bool:
        """Whether its own action has stopped making sense."""
        if self.conversation is None:
            return True
        thread, hand_in = self.conversation.thread, self.conversation.hand_in
        if self.message_id:
            to_judge = [hand_in.message] if hand_in and self.conversation.may_review else []
            waiting = [*self.conversation.open_questions, *to_judge]
            return all(each.message_id != self.message_id for each in waiting)
        if self.action == "revert":
            return not self.conversation.may_revert
        if self.action == "reassign" and thread.step == "land":
            return True
        return (thread.status in CLOSED) != (self.action == "reopen")

    @property
    def offer(self) -> str | None:
        """The action that could still take its text."""
        if self.conversation is None or self.action in ("cancel", "reassign", "revert"):
            return None
        return "reopen" if self.conversation.thread.status in CLOSED else "instruct"

    @property
    def answer(self) -> Message | None:
        """The answer that its question got."""
        entries = self.conversation.entries if self.conversation and self.message_id else []
        return next((each.message for each in entries if each.message.in_reply_to == self.message_id), None)


def outdated_drafts(request: Request, thread_id: str | None = None) -> list[Draft]:
    """Return those of one thread or, for Needs you, the unsent answers and verdicts."""
    drafts = []
    for form_id in request.query_params.getlist("draft")[:_MOST_DRAFTS]:
        if not (parts := _FORM_ID.fullmatch(form_id)):
            continue
        action, thread, message = parts.groups()
        if thread == thread_id or (thread_id is None and message):
            try:
                conversation = inbox_of(request).board_conversation(thread, 1, 1, message)
            except NotFound:
                conversation = None
            drafts.append(Draft(form_id, action, thread, message, conversation))
    return [draft for draft in drafts if draft.is_outdated]
