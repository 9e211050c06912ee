"""Answers one event of a harness. All harnesses send, and accept, nearly the same JSON."""

from __future__ import annotations

import json

from inbox._api.hook import attendant
from inbox._commands.environment import runner_job

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from inbox._api.inbox import Inbox
    from inbox._harness.memory import Memory
    from inbox._model import ReadResult

# Claude Code takes 10,000 characters of context and Codex about 2,500 tokens.
CONTEXT_BYTES = 8000
MOST_REMINDERS = 3
# Claude Code ignores a ninth block in a row, and any mail in it would be lost.
MOST_BLOCKS_IN_A_ROW = 6

_PROMPTS = ("UserPromptSubmit", "BeforeAgent")
_TOOL_CALLS = ("PostToolUse", "PostToolUseFailure", "AfterTool")
# With each harness's word for "not yet".
_STOPS = {"Stop": "block", "AfterAgent": "deny"}


class Hook:
    def __init__(self, event: dict[str, Any], inbox: Inbox, write: Callable[[str], None]) -> None:
        """`write` must return only once stdout has taken the text."""
        self._event, self._inbox, self._write = event, inbox, write
        self._name = event.get("hook_event_name")
        self._agent = inbox.agent or ""
        self._flags: list[str] = []
        self._attendant = attendant(inbox, runner_job(), CONTEXT_BYTES)
        # Mail given to a subagent would never reach the agent that holds the thread.
        self._is_subagent = bool(event.get("agent_id"))

    def answer(self, given_flags: list[str]) -> None:
        """`given_flags` are those that the agent's own commands need too."""
        self._flags = given_flags
        if self._is_subagent:
            self._attendant.attend(None)
        elif self._name == "SessionStart":
            self._add_context(self._briefing())
        elif self._name in _PROMPTS or self._name in _TOOL_CALLS:
            if self._name in _PROMPTS:
                self._memory().dismiss_waiter()
            self._attendant.attend(lambda mail: self._deliver(mail, self._add_context))
        elif self._name in _STOPS:
            self._consider_stop()

    def _briefing(self) -> str:
        from inbox._harness import wording

        job = runner_job()
        if job and job[1] == self._agent:
            rest = wording.runner_briefing(job[0])
        else:
            rest = wording.briefing(self._inbox.status().to_dict())
        return f"{wording.introduction(self._agent, self._flags)}\n\n{rest}"

    def _add_context(self, text: str) -> None:
        self._print({"hookSpecificOutput": {"hookEventName": self._name, "additionalContext": text}})

    def _block(self, reason: str) -> None:
        self._print({"decision": _STOPS[str(self._name)], "reason": reason})

    def _print(self, answer: dict[str, Any]) -> None:
        self._write(json.dumps(answer) + "\n")

    def _deliver(self, mail: ReadResult, say: Callable[[str], None]) -> int:
        from inbox._harness.wording import delivery

        text, count = delivery(self._agent, mail.to_dict(), CONTEXT_BYTES, self._flags)
        say(text)
        return count

    def _memory(self) -> Memory:
        from inbox._harness.memory import Memory

        return Memory(self._inbox.db, self._agent, str(self._event.get("session_id")))

    def _consider_stop(self) -> None:
        duties = self._attendant.duties()
        was_blocked = bool(self._event.get("stop_hook_active"))
        if not duties.has_pressing_mail and not duties.unfinished:
            return
        memory = self._memory()
        stint, reminders, in_a_row = memory.recall("stops", 3)
        reminders = (reminders if stint == duties.stint else 0) + (not duties.has_pressing_mail)
        in_a_row = (in_a_row if was_blocked else 0) + 1
        if in_a_row > MOST_BLOCKS_IN_A_ROW or (reminders > MOST_REMINDERS and not duties.has_pressing_mail):
            return
        # With nowhere to count, the harness's own flag is the bound.
        if not memory.keep("stops", duties.stint, reminders, in_a_row) and was_blocked:
            return
        if duties.has_pressing_mail:
            self._attendant.attend(lambda mail: self._deliver(mail, self._block))
        else:
            from inbox._harness.wording import reminder

            self._block(reminder([thread.to_dict() for thread in duties.unfinished], self._flags))
