"""`inbox answer`: steps through the open questions and reviews at a terminal. `run` uses its prompts."""

from __future__ import annotations

import os
import subprocess
import sys
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from string import ascii_lowercase

from rich.console import Console
from rich.text import Text

from inbox._api.inbox import Inbox
from inbox._api.session import Session
from inbox._cli import terminal
from inbox._cli.call import Call
from inbox._cli.crew.plan_editor import Plan, PlanEditor
from inbox._errors import InboxError, InvalidInput, NoMatchingWork, NoName
from inbox._model import Message, Result, Thread
from inbox._results import Need
from inbox._text import records
from inbox._text.answers import error_text, warning_text
from inbox._text.graph import proposal_text, proposed_plan
from inbox._text.options import options
from inbox._text.safe import block, line
from inbox._text.status import age
from inbox._wording import TEXT, command, phrase

_MOST_ITEMS = 1000
_MOST_BODY_LINES = 40
_OUTCOMES = ("answered", "approved", "rejected", "skipped")


def answer(call: Call) -> None:
    if not (sys.stdin and sys.stdin.isatty() and sys.stdout and sys.stdout.isatty()) or call.json:
        raise InvalidInput(
            "answer is for a person at a terminal",
            f"See what waits with {command('status')}. "
            f"Then run {command('reply', thread='ID', summary=TEXT)}, "
            f"{command('approve', thread='ID')} or {command('reject', thread='ID', summary=TEXT)}.",
        )
    if call.inbox.agent is None:
        raise NoName("this needs to know who you are", phrase("give_name"))
    only = call.arguments.get("thread") and call.inbox.show(call.arguments["thread"], last=1).thread.thread_id
    prompts = Prompts(call.inbox, run=call.arguments.get("run"), thread_id=only)
    if not prompts.waiting():
        raise NoMatchingWork(
            "no question or review waits for you", f"See how things stand: {command('status')}"
        )
    prompts.ask_all()
    done = ", ".join(f"{prompts.counts[each]} {each}" for each in _OUTCOMES if prompts.counts[each])
    call.report(dict(prompts.counts), f"\n{done or 'nothing answered'}")


def _read_line(prompt: str) -> str:
    with suppress(ImportError):
        import readline  # noqa: F401 - gives `input` its line editing
    return input(prompt)


def _summary_and_body(typed: str) -> tuple[str | None, str | None]:
    """A long text goes in the body, and gets a summary from its first words."""
    return (typed, None) if len(typed) <= 500 else (None, typed)


class Prompts:
    """Puts questions and reviews to a person, each once. `read_line` raises `EOFError` to stop."""

    def __init__(
        self,
        inbox: Inbox,
        *,
        run: str | None = None,
        thread_id: str | None = None,
        console: Console | None = None,
        read_line: Callable[[str], str] = _read_line,
    ) -> None:
        self.counts = Counter[str]()
        self._inbox, self._run, self._thread_id = Session(inbox), run, thread_id
        self._console, self._read_line = console or terminal.console(), read_line
        self._asked: set[tuple[str | None, str | None]] = set()

    def waiting(self) -> list[Need]:
        """The questions and reviews that the person may settle and has not been shown, their own first."""
        return [
            item
            for item in self._open_items()
            if (item.message_id, item.to_agent) not in self._asked and self._is_for_me(item)
        ]

    def ask_all(self) -> bool:
        """Asks until nothing waits. False if the person quit."""
        try:
            while items := self.waiting():
                self.ask(items[0], more=len(items) - 1)
        except EOFError:
            return False
        return True

    def ask(self, item: Need, more: int = 0) -> None:
        self._asked.add((item.message_id, item.to_agent))
        try:
            shown = self._inbox.show(item.thread_id, message=item.message_id)
            plan = proposed_plan(shown.thread.to_dict(), shown.messages[0].to_dict())
            self._show(item, shown.thread, shown.messages[0], more, plan)
            if item.reason == "question":
                outcome = self._question(item, shown.messages[0])
            else:
                outcome = self._review(item, shown.thread, plan)
        except InboxError as error:
            self._print(error_text(error.to_dict()), "red")
            outcome = "skipped"
        self.counts[outcome] += 1

    def _open_items(self) -> list[Need]:
        attention = self._inbox.status(limit=_MOST_ITEMS, run=self._run).attention
        return [
            item
            for item in attention
            if item.reason in ("question", "review") and self._thread_id in (None, item.thread_id)
        ]

    def _is_for_me(self, item: Need) -> bool:
        me = self._inbox.agent
        if item.agent == me:
            return False
        if item.reason == "question" or item.to_agent in (None, me):
            return True
        return self._inbox.show(item.thread_id, last=1).thread.created_by == me

    def _show(self, item: Need, thread: Thread, message: Message, more: int, plan: Plan | None) -> None:
        name = line(f"{thread.run_id}/{thread.key}" if thread.key else thread.thread_id, 80)
        self._console.print()
        self._console.rule(
            Text(f"{item.reason.capitalize()}: {name}", "bold yellow"), align="left", style="dim"
        )
        facts = [line(thread.subject, 200), f"from {line(item.agent or '')}", f"{age(item.since)} ago"]
        if item.to_agent != self._inbox.agent:
            facts.append(line(f"for {item.to_agent or f'the pool {thread.pool}'}"))
        if item.reason == "review":
            facts.append(f"round {thread.round} of {thread.max_rounds}")
        self._print(", ".join([*facts, *([f"{more} more waiting"] if more else [])]), "dim")
        if item.summary != message.summary:
            self._print(f"\n{line(item.summary)}", "yellow")
        self._print(f"\n{line(message.summary)}", "bold")
        if plan:
            self._print(proposal_text(plan))
            return
        data = message.to_dict()
        if body := records.own_body(data):
            *lines, rest = f"{block(body)}\n".split("\n", _MOST_BODY_LINES)
            self._print("\n".join(lines))
            if rest:
                self._print(
                    f"[for the rest: inbox show {thread.thread_id} --message {message.message_id}]", "dim"
                )
        if options(message):
            data["payload_json"] = {
                name: each for name, each in message.payload_json.items() if name != "options"
            }
        for extra in records.message_extras(data):
            self._print(line(extra, 1000), "dim")

    def _question(self, item: Need, question: Message) -> str:
        offers = options(question)
        # Letters where an option is itself a number, so that what is typed can mean only one thing.
        has_numbers = any(label[0].isdigit() for label, _ in offers)
        marks = ascii_lowercase.replace("q", "") if has_numbers else map(str, range(1, len(offers) + 1))
        choices = dict(zip(marks, offers, strict=False))
        for mark, (label, description) in choices.items():
            self._console.print(Text.assemble((f"  {mark}) ", "cyan"), label, (f"  {description}", "dim")))
        how = f"{'A letter' if has_numbers else 'A number'}, or your own answer" if offers else "Your answer"
        if not (typed := self._prompt(f"{how}. Enter skips, q quits.")):
            return "skipped"
        said = choices[typed.lower()][0] if typed.lower() in choices else typed
        if self._is_gone(item):
            return "skipped"
        summary, body = _summary_and_body(said)
        sent = self._inbox.reply(item.thread_id, in_reply_to=item.message_id, summary=summary, body=body)
        self._confirm(sent, f"Answered: {line(sent.message.summary)}")
        return "answered"

    def _review(self, item: Need, thread: Thread, plan: Plan | None) -> str:
        more = ", d shows all of it, e edits it" if plan else ", d shows the diff" if thread.commit else ""
        editor = PlanEditor(self._inbox, plan) if plan else None
        while typed := self._prompt(f"a approves, r rejects{more}. Enter skips, q quits.").lower():
            if typed in ("d", "diff") and thread.commit:
                self._diff(thread)
            elif typed in ("d", "e", "edit") and editor:
                self._print(block(editor.text) if typed == "d" else editor.edit())
            elif typed in ("a", "approve"):
                if self._is_gone(item):
                    break
                if editor and editor.problem:
                    self._print(editor.problem, "red")
                    continue
                token, edited = self._claim(thread), editor.edited if editor else None
                sent = self._inbox.approve(
                    thread.thread_id, commit=thread.commit, lease_token=token, payload=edited
                )
                self._confirm(sent, "Approved.")
                return "approved"
            elif typed in ("r", "reject") and (remarks := self._prompt("What must change? Enter goes back.")):
                if self._is_gone(item):
                    break
                summary, body = _summary_and_body(remarks)
                token = self._claim(thread)
                sent = self._inbox.reject(
                    thread.thread_id, commit=thread.commit, lease_token=token, summary=summary, body=body
                )
                is_last = sent.thread.status == "failed"
                self._confirm(sent, "Rejected in its last round, so it failed." if is_last else "Sent back.")
                return "rejected"
        return "skipped"

    def _is_gone(self, item: Need) -> bool:
        if is_gone := all(each.message_id != item.message_id for each in self._open_items()):
            self._print(f"Not sent: meanwhile the {item.reason} was settled, taken or dropped.", "yellow")
        return is_gone

    def _claim(self, thread: Thread) -> str | None:
        """Takes a pool's review, if that is needed. Only now, so that one left on screen holds up nobody."""
        if self._inbox.agent in (thread.created_by, thread.assigned_to):
            return None
        return self._inbox.claim(thread.thread_id, lease_seconds=60).lease.lease_token

    def _diff(self, thread: Thread) -> None:
        # -P keeps the project's own modules, in the working directory, from standing in for inbox's.
        words = [sys.executable, "-P", "-m", "inbox", "diff", "--thread", thread.thread_id]
        subprocess.run(words, env={**os.environ, "INBOX_DB": self._inbox.target}, check=False)

    def _prompt(self, how: str) -> str:
        self._print(how, "dim")
        if (typed := self._read_line("> ").strip()) == "q":
            raise EOFError
        return typed

    def _confirm(self, result: Result, text: str) -> None:
        self._print(text, "green")
        for warning in result.warnings:
            self._print(warning_text(warning.to_dict()), "yellow")

    def _print(self, text: str, style: str = "") -> None:
        self._console.print(Text(text, style), soft_wrap=True)
