"""What the command reads on stdin: all that someone new to the thread needs, or only what a session lacks."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from inbox._api.records import BriefEntry, Needed, Outline
from inbox._model import Message
from inbox._text.records import message_extras, own_body, thread_name
from inbox._text.safe import block, line

Data = dict[str, Any]
# Gets event ids, and the bytes to cut each message to.
Loader = Callable[[list[int], int | None], list[Message]]

# About this much is in memory at a time.
_PAGE_BYTES, _PAGE_MESSAGES = 2 << 20, 200
# A model's context is limited: each section of background shares this much, and shows the latest entries.
_SECTION_BYTES, _SECTION_ENTRIES, _PROGRESS_NOTES = 60_000, 100, 5

# By the type of the message's event.
_HEADINGS = {
    "handed_in": "An earlier hand-in by {from_agent}",
    "done": "An earlier result by {from_agent}",
    "rejected": "Rejected in review by {from_agent}",
    "approved": "Approved in review by {from_agent}",
    **dict.fromkeys(("conflict", "check_failed", "stacked"), "It could not land"),
    **dict.fromkeys(("retry", "failed", "expired"), "A failed attempt"),
}
_COMMANDS = """\
- Ask and wait for the answer: `inbox ask --summary "..."`. If it times out, {on_timeout}.
- Report progress: `inbox update --status in_progress --summary "..."`
- See new instructions: `inbox show --thread {id} --unread --mark-read`
- Save an artifact named above: `inbox artifact ID --output FILE`
- If you cannot do it, do not just say so, but give up: `inbox fail --summary "why"`"""
_VERDICT = """\
End with one verdict. Without one nothing is approved, and the review is tried again.

- `inbox approve --thread {id} --summary "..."`
- `inbox reject --thread {id} --summary "what must change"`, with details in `--body`

See the changes with `inbox diff --thread {id}`. Do not edit or commit: the author makes the changes."""


@dataclass
class Situation:
    """What the brief says of the runner's own set-up."""

    is_agent: bool = False
    waits_for_answers: bool = False
    in_worktree: bool = False
    runner_commits: bool = False
    can_commit: bool = True
    check: str | None = None
    notes: list[str] = field(default_factory=list)


class Brief:
    """Both forms come in pieces, so that a brief of any size needs little memory."""

    def __init__(self, outline: Outline, load: Loader, situation: Situation) -> None:
        self._outline, self._load, self._situation = outline, load, situation
        self._thread = outline.thread.to_dict()
        self._is_review = outline.thread.step == "review"

    def _having(self, *roles: str, after: int = 0) -> list[BriefEntry]:
        return [each for each in self._outline.entries if each.role in roles and each.event_id > after]

    def _messages(
        self, entries: Iterable[BriefEntry | Needed], cut_after: int | None = None
    ) -> Iterator[Data]:
        page: list[int] = []
        size = 0
        for entry in entries:
            if entry.event_id is not None:
                page.append(entry.event_id)
                size += min(entry.size, cut_after or entry.size)
            if size >= _PAGE_BYTES or len(page) >= _PAGE_MESSAGES:
                yield from (each.to_dict() for each in self._load(page, cut_after))
                page, size = [], 0
        if page:
            yield from (each.to_dict() for each in self._load(page, cut_after))

    def _dependencies(self, needed: list[Needed], cut_after: int | None = None) -> Iterator[Data]:
        results = self._messages(needed, cut_after)
        for each in needed:
            result = None if each.event_id is None else next(results)
            yield {"thread_id": each.thread_id, "subject": each.subject, "key": each.key, "result": result}

    def as_json(self) -> Iterator[str]:
        def latest(role: str) -> Data | None:
            return next(self._messages(self._having(role)[-1:]), None)

        fields: Data = {
            "thread": self._thread,
            "task": latest("task"),
            "reopened": latest("reopened"),
            "messages": self._messages(self._outline.entries),
            "dependencies": self._dependencies(self._outline.dependencies),
            "failures": self._messages(self._having("failure")),
            "new_messages": self._messages(self._having("new")),
        }
        if self._is_review:
            fields["handed_in"] = latest("handed_in")
        if returned := self._having("returned"):
            fields["returned"] = self._messages(returned)
        if self._situation.notes:
            fields["notes"] = self._situation.notes
        for at, (name, value) in enumerate(fields.items()):
            yield f'{", " if at else "{"}"{name}": '
            if isinstance(value, Iterator):
                yield "["
                yield from (
                    f"{', ' if number else ''}{json.dumps(each)}" for number, each in enumerate(value)
                )
                yield "]"
            else:
                yield json.dumps(value)
        yield "}\n"

    def as_markdown(self, after: int = 0) -> Iterator[str]:
        """With `after`, only what came after that event, for a session that knows the rest."""
        for at, part in enumerate(self._parts(after)):
            yield f"\n{part}\n" if at else f"{part}\n"

    def _parts(self, after: int) -> Iterator[str]:
        yield from self._opening(is_resumed=bool(after))
        reopened = self._having("reopened")
        yield from self._section("Just in: bring the work in line with this", self._having("new"))
        yield from self._section(
            "Why it came back: deal with this first", self._having("returned", after=after)
        )
        newest = [each for each in reopened[-1:] if each.event_id > after]
        yield from self._section("Newest instruction: it overrides what came before", newest)
        for task in self._messages(self._having("task", after=after)):
            yield "## Original task" if reopened else "## Task"
            yield _content(task)
        for result in self._messages(self._having("handed_in")):
            yield f"## The work under review, by {line(result['from_agent'])}"
            yield _content(result)
            if paths := (result.get("changes") or {}).get("paths"):
                yield f"Among the files that it changes: {line(', '.join(paths))}"
        yield from self._results(after)
        talk = [
            *self._having("talk", after=after),
            *(each for each in reopened[:-1] if each.event_id > after),
        ]
        if not after:
            talk += self._having("progress")[-_PROGRESS_NOTES if self._situation.is_agent else 0 :]
        yield from self._background("Conversation", sorted(talk, key=lambda each: each.event_id))
        yield from self._background("Why earlier attempts failed", self._having("failure", after=after))
        if self._situation.notes:
            yield "## Your worktree"
            yield "\n".join(f"- {line(each)}" for each in self._situation.notes)
        yield "## How to respond"
        yield from self._how_to(is_resumed=bool(after))

    def _opening(self, is_resumed: bool) -> Iterator[str]:
        thread = self._thread
        run = f" of the run {line(thread['run_id'])}" if thread["run_id"] else ""
        parties = line(f"from {thread['created_by']} to you, {thread['assigned_to']}")
        rounds = f", round {thread['round']} of {thread['max_rounds']}" if thread.get("round") else ""
        yield f"# {'Review: ' if self._is_review else ''}{line(thread['subject'])}"
        yield (
            f"Thread {thread_name(thread)}{run}, {parties}. "
            f"Attempt {thread['attempts']} of {thread['max_attempts']}{rounds}."
        )
        if is_resumed:
            yield "Carry on with this thread. Only what is new to you follows."
        if thread.get("paths") and not is_resumed:
            yield f"The work is to stay within these paths: {line(', '.join(thread['paths']))}"

    def _section(self, title: str, entries: list[BriefEntry], cut_after: int | None = None) -> Iterator[str]:
        if entries:
            yield f"## {title}"
        for entry, message in zip(entries, self._messages(entries, cut_after), strict=True):
            usual = "{kind} from {from_agent} to " + ("{to_agent}" if message["to_agent"] else "the pool")
            yield f"### {line(_HEADINGS.get(entry.type, usual).format_map(message))}\n\n{_content(message)}"

    def _background(self, title: str, entries: list[BriefEntry]) -> Iterator[str]:
        shown = entries[-_SECTION_ENTRIES:] if self._situation.is_agent else entries
        yield from self._section(title, shown, self._share(shown))
        if len(shown) < len(entries):
            yield f"For the earlier ones: `inbox show --thread {self._thread['thread_id']}`"

    def _results(self, after: int) -> Iterator[str]:
        needed = [each for each in self._outline.dependencies if not after or (each.event_id or 0) > after]
        shown = needed[:_SECTION_ENTRIES] if self._situation.is_agent else needed
        if needed:
            yield "## Results that this builds on"
        for each in self._dependencies(shown, self._share(shown)):
            result = _content(each["result"]) if each["result"] else "It has no result."
            yield f"### {thread_name(each)}: {line(each['subject'])}\n\n{result}"
        if rest := needed[len(shown) :]:
            ids = " ".join(each.thread_id for each in rest)
            yield f"See each of the others with `inbox show --thread ID --last 1`: {ids}"

    def _share(self, entries: Sequence[BriefEntry | Needed]) -> int | None:
        """The size to cut each message to. What the short ones leave goes to the long ones."""
        room = _SECTION_BYTES
        for done, size in enumerate(
            sorted(each.size for each in entries) if self._situation.is_agent else ()
        ):
            if size > (share := room // (len(entries) - done)):
                return share
            room -= size
        return None

    def _how_to(self, is_resumed: bool) -> Iterator[str]:
        situation, thread = self._situation, self._thread
        if self._is_review:
            if situation.in_worktree:
                yield f"Your folder is a checkout of the commit under review, {thread['commit'][:12]}."
            yield _VERDICT.format(id=thread["thread_id"])
            return
        result = "Your final message" if situation.is_agent else "What you print on stdout"
        ending = "ending your turn" if situation.is_agent else "exit 0"
        effect = "hands the work in" if thread.get("round") else "closes the thread"
        yield f"{result} is the result, and {ending} {effect}. You need no `inbox claim` or `done`."
        if situation.in_worktree and situation.can_commit:
            left = " Whatever you leave uncommitted is committed for you." if situation.runner_commits else ""
            yield f"You are in a git worktree of your own. Commit your work here, and do not push.{left}"
        elif situation.in_worktree:
            yield "You are in a git worktree of your own. Just edit the files: they are committed for you."
        if thread.get("land"):
            yield (
                f"The work will be merged into {line(thread['land'])} for you. If nothing needs to change, "
                'say so with `inbox done --no-changes --summary "why"`.'
            )
        if situation.check:
            yield f"Afterwards this check must pass: `{line(situation.check)}`"
        if not is_resumed:
            on_timeout = (
                "just stop: you are started again with the answer"
                if situation.waits_for_answers
                else "run it again rather than finish"
            )
            yield _COMMANDS.format(id=thread["thread_id"], on_timeout=on_timeout)


def _content(message: Data) -> str:
    """The message's text, fenced unless it is one plain line, so that none can pass for the brief's own."""
    body = own_body(message).strip("\n")
    summary = "" if body.lstrip().startswith(message["summary"]) else message["summary"]
    text = block("\n\n".join(part for part in (summary, body) if part), indent="")
    if "\n" in text or not text[:1].isalpha():
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        text = f"{fence}\n{text}\n{fence}"
    extras = "\n".join(f"- {each}" for each in message_extras(message))
    return f"{text}\n\n{extras}" if extras else text
