"""Answers one event of a harness. All harnesses send, and accept, nearly the same JSON."""

from __future__ import annotations

import json
import re

from inbox._api.mail_session import MailSession
from inbox._commands.environment import given_lease
from inbox._harness.sessions import PROMPTS, Sessions

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from inbox._api.inbox import Inbox
    from inbox._api.records import HookView
    from inbox._harness.memory import Memory
    from inbox._model import ReadResult

# Claude Code takes 10,000 characters of context and Codex about 2,500 tokens.
CONTEXT_BYTES = 8000
MOST_REMINDERS = 3
# Claude Code ignores a ninth block in a row, and any mail in it would be lost.
MOST_BLOCKS_IN_A_ROW = 6
_MOST_CLAIMED = 20

# Gemini CLI's subagents send this event too, and nothing in it tells them from the main agent.
_MAYBE_A_SUBAGENTS = "AfterTool"
_TOOL_CALLS = ("PostToolUse", "PostToolUseFailure", _MAYBE_A_SUBAGENTS)
# With each harness's word for "not yet".
_STOPS = {"Stop": "block", "AfterAgent": "deny"}
# In a shell command or in the name of an MCP tool.
_CLAIMS = r"inbox[\s_'\"]+(?:--\S+ (?:\S+ )?){0,3}(?:claim|renew)\b"


class Hook:
    def __init__(
        self, event: dict[str, Any], inbox: Inbox, write: Callable[[str], None], flags: list[str]
    ) -> None:
        """`write` must return only once stdout has taken the text. The agent's commands need `flags` too."""
        self._event, self._write, self._flags = event, write, flags
        self._name = event.get("hook_event_name")
        self._inbox = MailSession(inbox, budget=CONTEXT_BYTES, lease=given_lease())
        self._agent = inbox.agent or ""
        self._sessions = Sessions(event, self._inbox)
        self._caller: dict[str, Any] = {"session": self._sessions.id}
        # The ids of unread messages that have reached this session, and of those that may not have.
        self._shown: list[str] = []
        self._maybe_shown: list[str] = []
        self._needs_report = False

    def answer(self) -> None:
        """Prints what the harness is to hear. It writes nothing to the inbox, so no writer holds it up."""
        if self._event.get("agent_id"):
            # Mail given to a subagent would never reach the agent that holds the thread.
            self._needs_report = self._inbox.hook_look(**self._caller).needs_write
        elif self._name == "SessionEnd":
            self._sessions.end_turn(self._sessions.id)
        elif self._name in ("SessionStart", *PROMPTS, *_TOOL_CALLS, *_STOPS):
            # The memory is locked, so of a session's hooks that run at once only one shows a message.
            with self._sessions.memory() as memory:
                self._answer(memory)

    def report(self) -> None:
        """Renews the leases, and marks read what was shown. If this fails, the next event does it."""
        if self._needs_report:
            self._inbox.hook_report(**self._caller, shown=self._shown)

    def _answer(self, memory: Memory) -> None:
        kept = memory.values
        session, main = self._sessions.identify(kept)
        self._caller = {"session": session, "main": main, "claimed": self._just_claimed()}
        found = self._inbox.hook_look(
            **self._caller,
            shown=kept.get("shown"),
            skip=kept.get("maybe_shown") if self._name == _MAYBE_A_SUBAGENTS else None,
            with_mail=self._name in (*PROMPTS, *_TOOL_CALLS),
            at_stop=self._name in _STOPS,
        )
        self._needs_report, unread = found.needs_write, set(found.still_unread)
        self._shown = [each for each in kept.get("shown", []) if each in unread]
        self._maybe_shown = [
            each for each in kept.get("maybe_shown", []) if each in unread or self._name != _MAYBE_A_SUBAGENTS
        ]
        if self._name == "SessionStart":
            self._add_context(self._briefing(found))
        elif self._name in _STOPS:
            if not self._block_stop(found, memory):
                self._sessions.end_turn(session)
        elif found.mail:
            self._deliver(found.mail, found, self._add_context)
        if self._name in PROMPTS:
            with self._sessions.memory("waiter") as waiter:
                waiter.values.pop("pid", None)  # the agent is no longer idle
        kept.update(shown=self._shown, maybe_shown=self._maybe_shown)

    def _just_claimed(self) -> list[str]:
        """Returns the threads that this event's tool call may have claimed."""
        call = f"{self._event.get('tool_name')} {self._event.get('tool_input')}"
        if self._name == "PostToolUseFailure" or "inbox" not in call or not re.search(_CLAIMS, call):
            return []
        named = re.findall(r"thr_[0-9a-z]{10}", str(self._event.get("tool_response")))
        return list(dict.fromkeys(named))[:_MOST_CLAIMED]

    def _is_guest(self, found: HookView) -> bool:
        return self._caller["session"] != self._caller["main"] and not found.held

    def _briefing(self, found: HookView) -> str:
        from inbox._harness import wording

        if own_thread := self._sessions.own_thread:
            is_review = any(each.step == "review" for each in found.held)
            parts = [wording.runner_briefing(own_thread, is_review)]
            parts += [wording.GUEST] if self._is_guest(found) else []
        else:
            parts = [wording.briefing(self._inbox.status().to_dict())]
            parts += [wording.held_elsewhere(found.held_elsewhere)] if found.held_elsewhere else []
        return "\n\n".join([wording.introduction(self._agent, self._flags), *parts])

    def _add_context(self, text: str) -> None:
        self._print({"hookSpecificOutput": {"hookEventName": self._name, "additionalContext": text}})

    def _block(self, reason: str) -> None:
        self._print({"decision": _STOPS[str(self._name)], "reason": reason})

    def _print(self, answer: dict[str, Any]) -> None:
        self._write(json.dumps(answer) + "\n")

    def _deliver(self, mail: ReadResult, found: HookView, say: Callable[[str], None]) -> None:
        from inbox._harness.wording import delivery

        text, count = delivery(self._agent, mail.to_dict(), CONTEXT_BYTES, self._flags, self._is_guest(found))
        say(text)
        for message in mail.messages[:count]:
            is_sure = self._name != _MAYBE_A_SUBAGENTS or message.kind == "progress"
            (self._shown if is_sure else self._maybe_shown).append(message.message_id)
        self._needs_report = True

    def _block_stop(self, found: HookView, memory: Memory) -> bool:
        """Keeps the session from stopping, if there is a reason to. Returns whether it did."""
        if not found.is_pressing and not found.unfinished:
            return False
        was_blocked = bool(self._event.get("stop_hook_active"))
        turning_point, reminders, in_a_row = memory.values.get("stops", (0, 0, 0))
        reminders = (reminders if turning_point == found.turning_point else 0) + (not found.is_pressing)
        in_a_row = (in_a_row if was_blocked else 0) + 1
        if in_a_row > MOST_BLOCKS_IN_A_ROW or (reminders > MOST_REMINDERS and not found.is_pressing):
            return False
        # With nowhere to count, the harness's own flag is the bound.
        if was_blocked and not memory.is_kept:
            return False
        memory.values["stops"] = (found.turning_point, reminders, in_a_row)
        if found.mail:
            self._deliver(found.mail, found, self._block)
        else:
            from inbox._harness.wording import reminder

            threads = [each.to_dict() for each in found.held if each.thread_id in found.unfinished]
            self._block(reminder(threads, self._flags))
        return True
